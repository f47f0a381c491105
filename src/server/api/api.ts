import { basePath } from 'hono/route'
import { z } from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import type { ServerContext } from '../../http/access.js'
import { WINDOW_SECONDS } from '../../http/attempts.js'
import type { Door } from '../../http/door.js'
import { forCaller, STATUS } from '../../http/errors.js'
import { actorSchema, text } from '../../operations/options.js'
import { addPackageRoutes } from './packages.js'
import { addRolloutRoutes } from './rollouts.js'
import { route } from './route.js'
import { addSupportRoutes } from './support.js'
import { addTenantRoutes } from './tenants.js'

export function addApi(door: Door): void {
  addOpenRoutes(door)
  addPackageRoutes(door)
  addTenantRoutes(door)
  addSupportRoutes(door)
  addRolloutRoutes(door)
  const { app } = door
  app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' })
  let document: object | undefined
  app.get('/openapi.json', (c) => {
    document ??= app.getOpenAPI31Document({ openapi: '3.1.0', info: { title: 'Seedkeep', version: '1' } })
    return c.json({ ...document, servers: [{ url: basePath(c) }] })
  })
}

function addOpenRoutes(door: Door): void {
  const { site, guard } = door
  route(
    door,
    {
      method: 'get',
      path: '/health',
      summary: 'Check that the database answers',
      role: 'anyone',
      data: z.object({ status: z.literal('ok') }),
    },
    async () => {
      // Anyone may ask, and the cause would name the database's host.
      await site.history({ limit: 1 }).catch(() => {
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
