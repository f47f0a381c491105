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

/** So that `npm test` is quick, any other test that is for all databases runs on SQLite and on one server, picked by its name. */
export function isLeftToOtherServer({ name, file }): boolean {
  if (isSqlite || isExhaustive || ON_BOTH_SERVERS.includes(basename(file.filepath, '.test.ts'))) return false
  const server = SERVERS[createHash('sha256').update(name).digest()[0] % SERVERS.length]
  return server !== dialect && inject(`${server}Url`) !== ''
}
