import { PGlite } from '@electric-sql/pglite'
import { createClient } from '@libsql/client'
import Database from 'better-sqlite3'
import mysqlCore from 'mysql2'
import mysql from 'mysql2/promise'
import pg from 'pg'
import postgres from 'postgres'
import postgres3 from 'postgres-3'
import { openSite, type Settings, type Transaction } from 'seedkeep'

const [sql, sql3, pglite, libsql] = [postgres(), postgres3(), new PGlite(), createClient({ url: ':memory:' })]
// The types of node:sqlite and bun:sqlite cannot be loaded beside Node 20's, so these have the members that count.
declare const nodeSqlite: { prepare(sql: string): object; readonly isTransaction: boolean }
declare const bunSqlite: { prepare(sql: string, params?: unknown): object; readonly inTransaction: boolean }

export const databases: Settings['database'][] = [
  new pg.Pool(),
  new pg.Client(),
  await new pg.Pool().connect(),
  mysql.createPool(''),
  mysqlCore.createPool(''),
  sql,
  sql3,
  pglite,
  await PGlite.create(),
  new Database(),
  nodeSqlite,
  bunSqlite,
  libsql,
]

export const transactions: Transaction[] = [
  new pg.Client(),
  await mysql.createPool('').getConnection(),
  mysqlCore.createConnection(''),
  await sql.reserve(),
  await sql3.reserve(),
  pglite,
  new Database(),
  nodeSqlite,
  bunSqlite,
  await libsql.transaction('write'),
]

const site = await openSite({ database: sql })
await sql.begin((transaction) => site.addTenant('a', { transaction }))
await sql3.begin((transaction) => site.addTenant('a', { transaction }))
await pglite.transaction((transaction) => site.addTenant('a', { transaction }))

// @ts-expect-error A client is not a transaction.
await site.addTenant('a', { transaction: libsql })
// @ts-expect-error Nor is a transaction a database.
await openSite({ database: await libsql.transaction('write') })
