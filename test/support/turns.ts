import { createHash } from 'node:crypto'
import { basename } from 'node:path'
import { inject } from 'vitest'
import { dialect, isExhaustive, isSqlite } from './databases.js'

const SERVERS = ['postgres', 'mysql']

/** The files about what databases do differently. */
const ON_BOTH_SERVERS = [
  'concurrency',
  'existing-keys',
  'existing-values',
  'ledger-formats',
  'places',
  'together',
  'transactions',
  'triggers',
  'wide-model',
  'wide-model-second-half',
]

/** Of the other tests that are for all databases, one in this many runs on a server too. */
const ONE_IN = 4

/** So that `npm test` is quick, the test's name decides whether it runs on a server, and on which. All run on SQLite. */
export function sitsOut({ name, file }): boolean {
  if (isSqlite || isExhaustive || ON_BOTH_SERVERS.includes(basename(file.filepath, '.test.ts'))) return false
  const server = SERVERS[createHash('sha256').update(name).digest()[0] % (SERVERS.length * ONE_IN)]
  return server === undefined || (server !== dialect && inject(`${server}Url`) !== '')
}
