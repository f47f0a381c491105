import { resolve } from 'node:path'
import { type DatabaseSource, isPlainPath } from './sources.js'

/** Of a URL's query, only what says where the database is. Anything else may be a secret. */
const PLACE_PARAMETERS = ['host', 'port', 'user']

/** What a better-sqlite3 Database and a `pg` Pool tell of themselves. */
interface Handle {
  name?: string
  options?: { connectionString?: string; host?: string; database?: string }
}

/** Tells a person which database this is, and never its password. */
export function databaseName(source: DatabaseSource): string {
  if (typeof source !== 'string') {
    const { name, options: { connectionString, host = '', database = '' } = {} } = source as Handle
    return databaseName(name || connectionString || `postgres://${host}/${database}`)
  }
  if (/^(postgres(ql)?|mysql|mariadb):/i.test(source)) return serverName(source)
  return isPlainPath(source) ? resolve(source) : source.replace(/\?.*/s, '')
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
