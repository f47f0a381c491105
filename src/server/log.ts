import type { MiddlewareHandler } from 'hono'
import { messageOf, SeedkeepError } from '../errors/error.js'
import { printable, withoutPassword } from '../errors/wording.js'
import type { ServerEnv } from '../http/access.js'
import { forCaller } from '../http/errors.js'

/** One request. It holds no header, query or body, and so no token and no row. */
export interface LogEntry {
  time: string
  method: string
  path: string
  status: number
  ms: number
  role?: 'manage' | 'read'
  actor?: string
  code?: string
  /** Of an error that Seedkeep did not foresee. */
  cause?: string
}

export function logToStderr(entry: LogEntry): void {
  process.stderr.write(`${printable(JSON.stringify(entry))}\n`)
}

export function logging(log: (entry: LogEntry) => void): MiddlewareHandler<ServerEnv> {
  return async (c, next) => {
    const began = new Date()
    const note = (error: unknown): void =>
      log({
        time: began.toISOString(),
        method: c.req.method,
        path: c.req.path,
        status: c.res.status,
        ms: Date.now() - began.getTime(),
        role: c.var.access?.role,
        actor: c.var.access?.actor,
        ...(error !== undefined && { code: forCaller(error).code }),
        ...(error !== undefined && !(error instanceof SeedkeepError) && { cause: withoutPassword(messageOf(error)) }),
      })
    await next()
    if (c.var.background) c.var.background.then(() => note(undefined), note)
    else note(c.error)
  }
}
