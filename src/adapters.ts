import { CompiledQuery } from 'kysely'
import type { Queryable } from './database/driver.js'
import { pgClient } from './database/drivers/pg-client.js'
import { type PrismaTransaction, queryPrisma } from './database/drivers/prisma.js'
import { adopt, type Transaction } from './database/sources.js'
import { SeedkeepError } from './errors/error.js'

export { tablesFromPrisma } from './schema/prisma/tables.js'

// Each adapter goes round its library's placeholders, type mapping and renaming of result keys, as far as it can.

type Query = (sql: string, params: readonly unknown[]) => Promise<unknown>

interface DrizzleSession {
  client?: object
  /** On libSQL, where `client` stays the whole client. */
  tx?: object
  prepareQuery(
    query: { sql: string; params: readonly unknown[] },
    fields: undefined,
    name: undefined,
    arrayMode: false,
  ): { execute(): Promise<unknown> }
}

/** One adapter per transaction, so that calls which share it take turns. */
const adapters = new WeakMap<object, Transaction>()

function adapted(transaction: object, query: Query): Transaction {
  if (!adapters.has(transaction)) adapters.set(transaction, { query })
  return adapters.get(transaction) as Transaction
}

function refuse(library: string, opener: string): never {
  throw new SeedkeepError('INVALID_REQUEST', `from${library} takes the transaction that ${opener} gives its callback.`)
}

/** On better-sqlite3 and bun:sqlite, whose Drizzle transactions cannot wait, pass the database itself between `begin` and `commit`. */
export function fromDrizzle(transaction: object): Transaction {
  const { session } = transaction as { session?: DrizzleSession }
  if (session?.client && 'inTransaction' in session.client) return session.client as Transaction
  if (!session || !('rollback' in transaction)) refuse('Drizzle', 'db.transaction()')
  const connection = session.tx ?? session.client
  // A `pg` client stays behind Drizzle, whose logger then sees the statements.
  if (connection && !pgClient.owns(connection) && adopt(connection)) return connection as Transaction
  return adapted(transaction, (sql, params) =>
    session.prepareQuery({ sql, params }, undefined, undefined, false).execute(),
  )
}

export function fromKnex(transaction: {
  isTransaction?: boolean
  client: { acquireConnection(): unknown }
}): Transaction {
  if (!transaction.isTransaction) refuse('Knex', 'knex.transaction()')
  return adapted(transaction, async (sql, params) => {
    const connection = (await transaction.client.acquireConnection()) as Queryable
    return (adopt(connection) ?? connection).query(sql, params)
  })
}

export function fromKysely(transaction: {
  isTransaction: boolean
  withoutPlugins(): { executeQuery(query: never): Promise<unknown> }
}): Transaction {
  if (!transaction.isTransaction) refuse('Kysely', 'db.transaction().execute()')
  const plain = transaction.withoutPlugins()
  return adapted(transaction, (sql, params) => plain.executeQuery(CompiledQuery.raw(sql, [...params]) as never))
}

export function fromPrisma(transaction: PrismaTransaction): Transaction {
  // Prisma takes $connect off the client that it gives a transaction.
  if (typeof transaction?.$queryRawUnsafe !== 'function' || '$connect' in transaction)
    refuse('Prisma', 'prisma.$transaction()')
  return adapted(transaction, (sql, params) => queryPrisma(transaction, sql, params))
}
