import Sqlite from 'better-sqlite3'
import { expect, it } from 'vitest'
import { openDatabase } from '../database/open.js'
import { migrate } from './migrations.js'
import { readSite } from './site.js'
import { putTenants, readTenants } from './tenants.js'

it('keeps two ledgers in one SQLite database apart', async () => {
  const handle = new Sqlite(':memory:').exec('create table status (name text)')
  const usual = await openDatabase(handle, 1000)
  const other = await openDatabase(handle, 1000, { name: 'projects' })

  await other.write((session) => migrate(session, 0))
  expect(await usual.read(readSite)).toMatchObject({ format: 0 })
  expect(await other.read(readSite)).toMatchObject({ format: 1 })
  expect(await other.read(({ dialect, query }) => dialect.tableNames(query))).toEqual(['status'])

  await usual.write((session) => migrate(session, 0))
  await usual.write((session) => putTenants(session, [{ id: 'acme', owner: null, locale: null }]))
  await other.write((session) => putTenants(session, [{ id: 'apollo', owner: null, locale: null }]))
  expect([...(await usual.read(readTenants)).keys()]).toEqual(['acme'])
  expect([...(await other.read(readTenants)).keys()]).toEqual(['apollo'])
})
