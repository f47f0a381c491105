import * as z from 'zod'
import type { ServerContext } from '../../http/access.js'
import { parseSent, withAdvice } from '../../http/body.js'
import { type Door, type Endpoint, handle } from '../../http/door.js'
import { checked } from '../../operations/options.js'
import { failureSchema } from './schemas.js'

interface Route<Query extends z.ZodObject, Body extends z.ZodObject, Data extends z.ZodType> extends Endpoint {
  summary: string
  query?: Query
  body?: Body
  data: Data
}

interface Call<Query, Body> {
  c: ServerContext
  /** The path's `{id}`. */
  id: string
  query: Query
  /** As it was sent, for the site to read with its own defaults. */
  body: Body
  actor: string | undefined
}

const NOTHING = z.strictObject({})

/** Adds a route and its place in the OpenAPI document. Whatever the route does not name, in the query or the body, is refused. */
export function route<
  Owner,
  Data extends z.ZodType,
  Query extends z.ZodObject = typeof NOTHING,
  Body extends z.ZodObject = typeof NOTHING,
>(
  door: Door<Owner>,
  { method, path, summary, role, query, body, data }: Route<Query, Body, Data>,
  answer: (call: Call<z.output<Query>, z.input<Body>>, owner: Owner) => Promise<z.output<Data>>,
): void {
  const json = (schema: z.ZodType) => ({ 'application/json': { schema } })
  door.app.openAPIRegistry.registerPath({
    method,
    path,
    summary,
    ...(role !== 'anyone' && { description: `Needs the role \`${role}\`.`, security: [{ token: [] }] }),
    request: {
      query,
      params: path.includes('{id}') ? z.object({ id: z.string() }) : undefined,
      body: body && { content: json(body) },
    },
    responses: {
      200: { description: 'Done.', content: json(z.object({ success: z.literal(true), data })) },
      default: { description: 'Refused or failed.', content: json(failureSchema) },
    },
  })
  handle(door, { method, path: path.replace('{id}', ':id'), role }, async (c, bytes) => {
    const { value: sent, advice } = bytes.length === 0 ? { value: {}, advice: [] } : parseSent('body', bytes)
    checked(body ?? NOTHING, sent, 'body')
    const call = {
      c,
      id: c.req.param('id') ?? '',
      query: queryOf(c, query ?? NOTHING) as z.output<Query>,
      body: sent as z.input<Body>,
      actor: c.var.access?.actor,
    }
    return c.json({ success: true, data: withAdvice(await answer(call, await door.ownerOf(c)), advice) } as object)
  })
}

/** The checked query string. A repeated parameter becomes a list, which only some routes accept. */
function queryOf(c: ServerContext, schema: z.ZodObject): unknown {
  const given = Object.entries(c.req.queries()).map(([name, values]) => [
    name,
    values.length === 1 ? values[0] : values,
  ])
  return checked(schema, Object.fromEntries(given), 'query')
}
