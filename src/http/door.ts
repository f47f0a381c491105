import type { OpenAPIHono } from '@hono/zod-openapi'
import type { Site } from '../site/site.js'
import type { Guard, Role, ServerContext, ServerEnv } from './access.js'
import { readBody } from './body.js'

/** What the API and the console are added to. */
export interface Door {
  app: OpenAPIHono<ServerEnv>
  site: Site
  guard: Guard
  maxBodyBytes: number
}

/** For what anyone may send, before they have signed in. */
const OPEN_BODY_BYTES = 16 * 1024

export interface Endpoint {
  method: 'get' | 'post' | 'delete'
  path: string
  role: Role | 'anyone'
}

/** Every route of the API and the console goes through here, so that none reads a body before it knows who is asking. */
export function handle(
  { app, guard, maxBodyBytes }: Door,
  { method, path, role }: Endpoint,
  answer: (c: ServerContext, body: Buffer) => Promise<Response>,
): void {
  app.on(method, path, async (c) => {
    if (role !== 'anyone') await guard.admit(c, role)
    return answer(c, await readBody(c.req.raw, role === 'anyone' ? OPEN_BODY_BYTES : maxBodyBytes))
  })
}
