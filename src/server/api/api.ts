import { basePath } from 'hono/route'
import * as z from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { fleetRollbackOptions, rolloutOptions } from '../../fleet/start.js'
import type { ServerContext } from '../../http/access.js'
import { WINDOW_SECONDS } from '../../http/attempts.js'
import type { Door } from '../../http/door.js'
import { forCaller, STATUS } from '../../http/errors.js'
import { actorSchema, text } from '../../operations/options.js'
import { addFleetRoutes } from './fleet.js'
import { addPackageRoutes } from './packages.js'
import { addRolloutRoutes } from './rollouts.js'
import { route } from './route.js'
import { reportSchema, rolloutSchema } from './schemas.js'
import { addSupportRoutes } from './support.js'
import { addTenantRoutes } from './tenants.js'

export function addApi(door: Door): void {
  if (!door.level) addOpenRoutes(door, (site) => site.history({ limit: 1 }))
  addPackageRoutes(door)
  addTenantRoutes(door)
  addSupportRoutes(door)
  addRolloutRoutes(door, {
    unit: 'tenants',
    starting: rolloutOptions.omit({ actor: true }),
    rollingBack: fleetRollbackOptions.omit({ actor: true }),
    report: reportSchema,
    rollout: rolloutSchema,
  })
  addDocument(door)
}

export function addFleetApi(door: Door<Fleet>): void {
  // One site that is down must not take the server out of service.
  addOpenRoutes(door, (fleet) => fleet.sites())
  addFleetRoutes(door)
  addDocument(door)
}

function addDocument({ app }: Door<unknown>): void {
  app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' })
  let document: object | undefined
  app.get('/openapi.json', (c) => {
    document ??= app.getOpenAPI31Document({ openapi: '3.1.0', info: { title: 'Seedkeep', version: '1' } })
    return c.json({ ...document, servers: [{ url: basePath(c) }] })
  })
}

function addOpenRoutes<Owner>(door: Door<Owner>, check: (owner: Owner) => Promise<unknown>): void {
  const { guard } = door
  route(
    door,
    {
      method: 'get',
      path: '/health',
      summary: 'Check that the database answers',
      role: 'anyone',
      data: z.object({ status: z.literal('ok') }),
    },
    async (_, owner) => {
      // Anyone may ask, and the cause would name the database's host.
      await check(owner).catch(() => {
        throw new SeedkeepError('DATABASE_UNAVAILABLE', 'The database cannot be used.')
      })
      return { status: 'ok' as const }
    },
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/auth/sign-in/email',
      summary: 'Trade a token, as the password, for a session cookie; the e-mail only labels runs',
      role: 'anyone',
      body: z.object({ email: actorSchema, password: text }),
      data: z.object({ role: z.enum(['manage', 'read']), actor: z.string().optional() }),
    },
    ({ c, body }) => guard.signIn(c, body.email, body.password),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/auth/sign-out',
      summary: 'Clear the session cookie',
      role: 'anyone',
      data: z.object({}),
    },
    async ({ c }) => {
      guard.signOut(c)
      return {}
    },
  )
}

export function answerWithError(thrown: unknown, c: ServerContext): Response {
  const { code, message, problems, hazards, token } = forCaller(thrown)
  if (code === 'UNAUTHENTICATED') c.header('WWW-Authenticate', 'Bearer')
  if (code === 'RATE_LIMITED') c.header('Retry-After', String(WINDOW_SECONDS))
  return c.json({ success: false, error: { code, message, problems, hazards, token } }, STATUS[code])
}
