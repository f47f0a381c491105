import { resolve } from 'node:path'
import { createClient } from '@libsql/client'
import Database from 'better-sqlite3'
import pg from 'pg'
import postgres from 'postgres'
import { expect, it } from 'vitest'
import type { DatabaseSource } from '../database/sources.js'
import { databaseName } from './name.js'

const MALFORMED = 'a URL that is not well formed'

it.for<[DatabaseSource, string]>([
  ['app.db', resolve('app.db')],
  [':memory:', ':memory:'],
  ['file:app.db?key=hush', 'file:app.db'],
  ['postgres://me:hush@db:5432/app', 'postgres://me@db:5432/app'],
  ['postgresql://me:hu sh@h@db/app', 'postgresql://me@db/app'],
  ['postgres://db:5432/app?password=hu@sh&sslpassword=hush', 'postgres://db:5432/app'],
  ['postgres://db/app?pass%77ord=hush', 'postgres://db/app'],
  ['postgres://me:hush@/app?host=/run/pg', 'postgres://me@localhost/app?host=/run/pg'],
  ['postgres://me:hu/sh@db/app', MALFORMED],
  ['postgres://me:12/sh@db/app', MALFORMED],
  ['postgres://me:12#sh@db/app', MALFORMED],
  ['postgres://me:12?sh@db/app', MALFORMED],
  [new pg.Pool({ connectionString: 'postgres://me:hush@db/app' }), 'postgres://me@db/app'],
  [new pg.Pool({ host: 'db', database: 'app', password: 'hush' }), 'postgres://db/app'],
  [new pg.Client('postgres://me:hush@db/app'), 'postgres://db/app'],
  [postgres('postgres://me:hush@db/app'), 'postgres://db/app'],
  [new Database(':memory:'), ':memory:'],
  [createClient({ url: ':memory:' }), 'a libSQL database'],
])('names a database without its password: %#', ([source, name]) => {
  expect(databaseName(source)).toBe(name)
})
