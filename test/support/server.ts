import { once } from 'node:events'
import { serve } from '@hono/node-server'
import Ajv from 'ajv/dist/2020.js'
import { createApp } from 'seedkeep/server'
import { expect, onTestFinished } from 'vitest'

export const TOKENS = { token: 'manage-0123456789', readToken: 'read-0123456789' }
export const INSTALL = '/api/v1/marketplace/install-local'

/** The document with no room for a field that it does not name. */
function closed(schema) {
  if (typeof schema !== 'object' || schema === null) return schema
  if (Array.isArray(schema)) return schema.map(closed)
  const copy = Object.fromEntries(Object.entries(schema).map(([name, value]) => [name, closed(value)]))
  const { allOf } = copy
  if (allOf?.length === 2)
    return { allOf: [{ $ref: allOf[0].$ref.replace('#/', '#/open/') }, schema.allOf[1]], unevaluatedProperties: false }
  return copy.type === 'object' && copy.properties ? { additionalProperties: false, ...copy } : copy
}

/** By what is served, since a site's routes differ from a fleet's. */
const validators: Record<string, Promise<{ ajv: Ajv; paths: string[] }>> = {}

/** Every answer in every test is held to the OpenAPI document. */
async function assertDocumented(kind, app, method, path, status, answer) {
  validators[kind] ??= Promise.resolve(app.request('/openapi.json')).then(async (response) => {
    const document = await response.json()
    const ajv = new Ajv({ strict: false }).addSchema(
      { ...closed(document), open: { components: document.components } },
      'api',
    )
    return { ajv, paths: Object.keys(document.paths) }
  })
  const { ajv, paths } = await validators[kind]
  const route = paths.find((known) => new RegExp(`^${known.replace('{id}', '[^/]+')}(\\?|$)`).test(path))
  const place = [
    'paths',
    route,
    method.toLowerCase(),
    'responses',
    status === 200 ? 200 : 'default',
    'content',
    'application/json',
    'schema',
  ]
  const pointer = route
    ? place.map((step) => encodeURIComponent(String(step).replaceAll('/', '~1'))).join('/')
    : 'components/schemas/Failure'
  const validate = ajv.getSchema(`api#/${pointer}`)
  expect(validate(answer) ? [] : validate.errors).toEqual([])
}

/** A server on a free port of loopback. `call` gives the answer with its status. */
export async function startServer(site, options = {}) {
  const logs = []
  const app = createApp(site, { ...TOKENS, log: (entry) => logs.push(entry), ...options })
  const server = serve({ fetch: app.fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false })
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const url = `http://127.0.0.1:${server.address().port}`
  const call = async (method, path, body, headers = { authorization: `Bearer ${TOKENS.token}` }) => {
    const response = await fetch(url + path, {
      method,
      headers,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    })
    const answer = await response.json()
    await assertDocumented(site.constructor.name, app, method, path, response.status, answer)
    return { ...answer, status: response.status, headers: response.headers }
  }
  return {
    url,
    logs,
    call,
    get: (path, headers) => call('GET', path, undefined, headers),
    post: (...args) => call('POST', ...args),
  }
}
