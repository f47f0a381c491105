import { randomBytes } from 'node:crypto'
import { OpenAPIHono } from '@hono/zod-openapi'
import { Hono } from 'hono'
import { basePath } from 'hono/route'
import { secureHeaders } from 'hono/secure-headers'
import * as z from 'zod'
import type { Memory } from '../console/actions/actions.js'
import { addConsole, addFleetConsole } from '../console/console.js'
import { showError } from '../console/pages/error.js'
import { SeedkeepError } from '../errors/error.js'
import { Fleet } from '../fleet/sites/fleet.js'
import { type Authorize, Guard, type ServerEnv } from '../http/access.js'
import { type Door, SITE_PATH } from '../http/door.js'
import { callback, checked } from '../operations/options.js'
import { Site } from '../site/site.js'
import { addApi, addFleetApi, answerWithError } from './api/api.js'
import { type LogEntry, logging, logToStderr } from './log.js'

export interface AppOptions {
  /** May manage. Default: `SEEDKEEP_TOKEN` or, with no token at all, a new one that is printed on stderr. */
  token?: string
  /** May read and plan. Default: `SEEDKEEP_READ_TOKEN`. */
  readToken?: string
  /** The app's own check, in the place of tokens. It returns nothing for a stranger. */
  authorize?: Authorize
  /** Where it is mounted, such as `/admin/seeds`, in a server that passes whole paths on. */
  basePath?: string
  /** Default: 32 MiB. */
  maxBodyBytes?: number
  /** Default: a line of JSON on stderr for each request. */
  log?: (entry: LogEntry) => void
}

const appOptions = z.strictObject({
  token: z.string().optional(),
  readToken: z.string().optional(),
  authorize: callback<Authorize>().optional(),
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'expected a path such as /admin')
    .default('/'),
  maxBodyBytes: z
    .number()
    .int()
    .min(1)
    .default(32 * 2 ** 20),
  log: callback<(entry: LogEntry) => void>().optional(),
})

const OWN = ["'self'"]
const NONE = ["'none'"]

/** The HTTP API and the console, as a Hono app. What it must remember is in the database, so any number of replicas can run. */
export function createApp(site: Site | Fleet, given: AppOptions = {}): Hono {
  const { authorize, maxBodyBytes, log = logToStderr, ...options } = checked(appOptions, given, 'options')
  if (!(site instanceof Fleet))
    checked(z.instanceof(Site, { error: 'expected a site, as openSite gives it' }), site, 'site')
  const app = new OpenAPIHono<ServerEnv>()
  const guard = new Guard(authorize ? {} : tokensFrom(options), authorize)
  const frame = { app, maxBodyBytes, guard }
  app.use(
    logging(log),
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: NONE,
        styleSrc: OWN,
        imgSrc: OWN,
        scriptSrc: OWN,
        connectSrc: OWN,
        formAction: OWN,
        baseUri: NONE,
        frameAncestors: NONE,
      },
      // With no referrer at all, a browser also hides the origin of the console's own forms.
      referrerPolicy: 'same-origin',
      strictTransportSecurity: false,
      xFrameOptions: 'DENY',
    }),
    (c, next) => {
      c.header('Cache-Control', 'no-store')
      return next()
    },
  )
  const memory: Memory = new Map()
  if (site instanceof Fleet) addFleet({ ...frame, level: 'fleet', ownerOf: () => site }, site, memory)
  else addSite({ ...frame, ownerOf: () => site }, memory)
  return new Hono({ strict: false }).route(options.basePath, app)
}

function addSite(door: Door, memory: Memory): void {
  addApi(door)
  addConsole(door, memory)
  addEnd(door, '')
}

/** Each site has all the routes and pages of a server of its own, under its path. */
function addFleet(door: Door<Fleet>, fleet: Fleet, memory: Memory): void {
  const app = new OpenAPIHono<ServerEnv>()
  addFleetApi(door)
  addFleetConsole(door, memory)
  addSite({ ...door, app, level: 'site', fleet, ownerOf: (c) => fleet.site(c.req.param('site') ?? '') }, memory)
  // As a plain Hono app, so that its routes stay out of the fleet's OpenAPI document.
  door.app.route(`${SITE_PATH}/:site`, new Hono<ServerEnv>().route('/', app))
  addEnd(door, ` What concerns one site is under ${SITE_PATH}/ID.`)
}

function addEnd(door: Door<unknown>, hint: string): void {
  door.app.all('*', () => {
    throw new SeedkeepError('NOT_FOUND', `There is nothing at this address.${hint}`)
  })
  door.app.onError((error, c) => {
    const isApi = /^\/?(api\/|health$|openapi\.json$)/.test(c.req.path.slice(basePath(c).length))
    return isApi ? answerWithError(error, c) : showError(door, error, c)
  })
}

/**
 * The tokens from the options or the environment. With none, it makes one up and prints it, so that no server is open
 * to all.
 */
function tokensFrom({
  token = process.env.SEEDKEEP_TOKEN,
  readToken = process.env.SEEDKEEP_READ_TOKEN,
}: AppOptions): ConstructorParameters<typeof Guard>[0] {
  if (token || readToken) return { manage: token, read: readToken }
  const made = randomBytes(24).toString('base64url')
  console.warn(`seedkeep: SEEDKEEP_TOKEN is not set, so this one holds until the server stops: ${made}`)
  return { manage: made }
}
