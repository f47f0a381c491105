import { SeedkeepError } from '../../errors/error.js'
import type { ResultRow } from '../dialect.js'
import { type DriverPackage, notInTransaction } from '../driver.js'
import { type PostgresConnection, postgresDriver } from '../postgres/driver.js'
import { isScalar, PARSERS } from '../postgres/wire.js'

/** A type that leaves it to the server to infer one, and for which postgres.js has no serializer. */
const UNKNOWN = 705

type RawResult = (Buffer | null)[][] & { columns?: { name: string; type: number }[] | null }

interface Statement {
  raw(): Promise<RawResult>
  /** From version 4. */
  transform?(enabled: false): unknown
}

interface Sql {
  unsafe(sql: string, params: unknown[]): Statement
  typed(value: unknown, type: number): unknown
}

interface Pool extends Sql {
  options: { fetch_types: boolean }
  reserve(): Promise<Sql & { release(): void }>
}

interface Scope extends Sql {
  /** A reserved connection has none. */
  savepoint?(work: (scope: Sql) => unknown): Promise<unknown>
}

const isVersion3 = (pool: Pool): boolean => !('batch' in pool)

/** The pools that `checked` has passed. */
const readable = new WeakSet<Sql>()

/** Bun's own `sql` has `unsafe` too, but not `typed`. */
const isSql = (handle: object): boolean => typeof handle === 'function' && 'unsafe' in handle && 'typed' in handle

export const postgresJs: DriverPackage = {
  owns: (handle) => isSql(handle) && 'reserve' in handle,
  async open(source, settings) {
    const pool = source as Pool
    // Its `reserve` would never resolve when it has to open a connection.
    if (isVersion3(pool) && !pool.options.fetch_types)
      throw unsupported('postgres.js 3 cannot reserve a connection under fetch_types: false')
    return postgresDriver({ connect: () => connect(pool), close: async () => undefined }, settings)
  },
  adopt(transaction) {
    if (!isSql(transaction)) return undefined
    if ('reserve' in transaction) throw notInTransaction()
    let scope: Promise<Sql> | undefined
    return {
      async query(sql, params) {
        scope ??= forgiving(transaction as Scope).then(checked)
        return send(await scope, sql, params)
      },
    }
  },
}

async function connect(pool: Pool): Promise<PostgresConnection> {
  if (!readable.has(pool)) readable.add(await checked(pool))
  const reserved = await pool.reserve()
  let lost: unknown
  return {
    async query(sql, params) {
      if (lost) throw lost
      return send(reserved, sql, params).catch((error: unknown) => {
        if (endsConnection(error)) lost = error
        throw error
      })
    },
    // Version 3 has taken a lost connection back by itself. Released, it would be handed out as if it were open.
    release: () => (lost && isVersion3(pool) ? undefined : reserved.release()),
  }
}

function endsConnection(error: unknown): boolean {
  const { severity, code } = error as { severity?: string; code?: string }
  return severity === 'FATAL' || /^(CONNECTION_|E[A-Z]+$)/.test(code ?? '')
}

/**
 * `sql.begin` rolls back if any statement of its callback failed, even one that a savepoint has undone. A statement of
 * an inner scope counts against that scope alone, so Seedkeep's go through one whose callback has already returned.
 */
async function forgiving(transaction: Scope): Promise<Sql> {
  let inner: Sql = transaction
  await transaction.savepoint?.((scope) => {
    inner = scope
  })
  return inner
}

/**
 * Throws if the instance transforms results in a way that `send` cannot undo, which is any but a change of case in
 * column names. Version 3 cannot be told to leave its transforms out.
 */
async function checked(sql: Sql): Promise<Sql> {
  const result = await raw(sql, "select 'a' as name", [])
  const [row] = result
  if (result.columns?.[0]?.name.toLowerCase() === 'name' && Array.isArray(row) && row[0] instanceof Uint8Array)
    return sql
  throw unsupported('postgres.js 3 is set to transform rows or column names in a way that Seedkeep cannot undo')
}

function unsupported(reason: string): SeedkeepError {
  return new SeedkeepError('INVALID_SETTINGS', `${reason}. Use an instance without that option, or postgres.js 4.`)
}

/**
 * Lower-casing the names undoes any transform of their case, since each of Seedkeep's result columns is one lower-case
 * word.
 */
async function send(sql: Sql, text: string, params: readonly unknown[]): Promise<ResultRow[]> {
  const results = await raw(sql, text, params)
  // Several statements give a list of results, which has no columns.
  const result = results.columns ? results : ((results.at(-1) ?? results) as RawResult)
  const { columns } = result
  if (!columns) return []
  const readers = columns.map(({ name, type }) => ({ name: name.toLowerCase(), parse: PARSERS[type] ?? String }))
  return Array.from(result, (row) =>
    Object.fromEntries(readers.map(({ name, parse }, at) => [name, row[at] ? parse(row[at].toString()) : null])),
  )
}

/** Goes round the app's serializers and parsers. */
function raw(sql: Sql, text: string, params: readonly unknown[]): Promise<RawResult> {
  const statement = sql.unsafe(
    text,
    params.map((param) => (isScalar(param) ? sql.typed(param, UNKNOWN) : param)),
  )
  statement.transform?.(false)
  return statement.raw()
}
