import type { OpenAPIHono } from '@hono/zod-openapi'
import type { Fleet } from '../fleet/sites/fleet.js'
import type { Site } from '../site/site.js'
import type { Guard, Role, ServerContext, ServerEnv } from './access.js'
import { readBody } from './body.js'

/** What the API and the console are added to. */
export interface Door<Owner = Site> {
  app: OpenAPIHono<ServerEnv>
  /** The site or the fleet that a request is about. */
  ownerOf(c: ServerContext): Owner | Promise<Owner>
  /** In a fleet's server: whether this is the fleet's own door, or that of its sites, under `SITE_PATH`. */
  level?: 'fleet' | 'site'
  /** At the level of a site: the fleet that it is in. */
  fleet?: Fleet
  guard: Guard
  maxBodyBytes: number
}

export const SITE_PATH = '/sites'

/** For what anyone may send, before they have signed in. */
const OPEN_BODY_BYTES = 16 * 1024

export interface Endpoint {
  method: 'get' | 'post' | 'delete'
  path: string
  role: Role | 'anyone'
}

/** Every route of the API and the console goes through here, so that none reads a body before it knows who is asking. */
export function handle(
  { app, guard, maxBodyBytes }: Door<unknown>,
  { method, path, role }: Endpoint,
  answer: (c: ServerContext, body: Buffer) => Promise<Response>,
): void {
  app.on(method, path, async (c) => {
    if (role !== 'anyone') await guard.admit(c, role)
    return answer(c, await readBody(c.req.raw, role === 'anyone' ? OPEN_BODY_BYTES : maxBodyBytes))
  })
}
