import type { Compilable } from 'kysely'
import type { Column, TableName } from '../table/table.js'
import type { Dialect, ResultRow, Session, Sql } from './dialect.js'

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`
}

export function quoteTable({ schema, name }: TableName): string {
  return schema === undefined ? quote(name) : `${quote(schema)}.${quote(name)}`
}

export function execute({ dialect, query }: Session, sql: Sql): Promise<ResultRow[]> {
  return query(...bound(dialect, sql))
}

/** Each statement is built while the database works on the one before it. */
export async function executeAll({ dialect, query }: Session, statements: readonly Sql[]): Promise<void> {
  let sent: Promise<unknown> | undefined
  for (const statement of statements) {
    const [next] = await Promise.all([Promise.resolve().then(() => bound(dialect, statement)), sent])
    sent = query(...next)
  }
  await sent
}

function bound(dialect: Dialect, sql: Sql): [text: string, params: unknown[]] {
  const params: unknown[] = []
  return [sql((value) => dialect.placeholder(params.push(value))), params]
}

/** Runs a query that Kysely built. */
export function runBuilt<Result>({ query }: Session, built: Compilable<Result>): Promise<Result[]> {
  const { sql, parameters } = built.compile()
  return query(sql, parameters) as Promise<Result[]>
}

/** Runs `work` so that its failure undoes only its own writes. */
export async function underSavepoint<T>({ query }: Pick<Session, 'query'>, work: () => Promise<T>): Promise<T> {
  await query('savepoint seedkeep')
  try {
    const result = await work()
    await query('release savepoint seedkeep')
    return result
  } catch (error) {
    // The first failure is the one to report, even if it took the whole transaction with it.
    await query('rollback to savepoint seedkeep')
      .then(() => query('release savepoint seedkeep'))
      .catch(() => undefined)
    throw error
  }
}

export function defaultSql(dialect: Dialect, column: Column): string {
  if (!column.default) return 'null'
  return 'sql' in column.default ? `(${column.default.sql})` : dialect.literal(column, column.default.value)
}

export function columnSql(dialect: Dialect, column: Column): string {
  const fallback = defaultSql(dialect, column)
  const type = column.storage.split(':')[0]
  return `${quote(column.name)} ${type}${column.nullable ? '' : ' not null'}${fallback === 'null' ? '' : ` default ${fallback}`}`
}
