import { basePath } from 'hono/route'
import type { ServerContext } from '../http/access.js'

export type Query = Record<string, string | null | undefined>

/** The address of one of the console's pages, wherever the console is mounted. */
export function linkTo(c: ServerContext, path: string, query: Query = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]))),
  )
  const whole = `${basePath(c).replace(/\/$/, '')}${path === '/' ? '' : path}` || '/'
  return search ? `${whole}?${search}` : whole
}
