import { resolve } from 'node:path'
import { type DatabaseSource, isPlainPath } from './sources.js'

/** Of a URL's query, only what says where the database is. Anything else may be a secret. */
const PLACE_PARAMETERS = ['host', 'port', 'user']

interface Server {
  connectionString?: string
  /** postgres.js keeps a list. */
  host?: string | string[]
  database?: string
}

/** What the drivers' pools and connections tell of themselves. A `pg` Client is a `Server` itself. */
interface Handle extends Server {
  /** A `pg` Pool, postgres.js */
  options?: Server
  /** better-sqlite3 */
  name?: string
  /** bun:sqlite */
  filename?: string
  /** node:sqlite */
  location?(): string | null
  /** PGlite */
  dataDir?: string
  /** A mysql2 Pool. That of mysql2/promise wraps one, as `pool`. */
  config?: { connectionConfig: Server }
  pool?: Handle
}

/** Tells a person which database this is, and never its password. */
export function databaseName(source: DatabaseSource): string {
  if (typeof source !== 'string') return handleName(source as Handle)
  if (/^(postgres(ql)?|mysql|mariadb):/i.test(source)) return serverName(source)
  return isPlainPath(source) ? resolve(source) : source.replace(/\?.*/s, '')
}

function handleName(handle: Handle): string {
  if ('waitReady' in handle) return `PGlite (${handle.dataDir ?? 'in memory'})`
  // It keeps its URL to itself.
  if ('executeMultiple' in handle) return 'a libSQL database'
  if ('getConnection' in handle) {
    const { host = '', database = '' } = (handle.pool ?? handle).config?.connectionConfig ?? {}
    return `mysql://${host}/${database}`
  }
  if ('prepare' in handle) return databaseName(handle.name || handle.filename || handle.location?.() || ':memory:')
  const { connectionString, host = '', database = '' } = handle.options ?? handle
  return databaseName(connectionString || `postgres://${[host].flat()[0]}/${database}`)
}

function serverName(source: string): string {
  // A URL for a socket may have a user and no host, which only PostgreSQL's drivers accept.
  const url = URL.parse(source) ?? URL.parse(source.replace('@/', '@localhost/'))
  // A password with a bare /, ? or # in it spills into the later parts, and takes the @ along.
  if (!url || /@/.test(url.pathname + url.hash) || (!url.username && !url.pathname && url.search.includes('@')))
    return 'a URL that is not well formed'
  const query = [...url.searchParams].filter(([name]) => PLACE_PARAMETERS.includes(name)).map((pair) => pair.join('='))
  return `${url.protocol}//${url.username && `${url.username}@`}${url.host}${url.pathname}${query.length > 0 ? `?${query.join('&')}` : ''}`
}
