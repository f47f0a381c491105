import type { Compilable } from 'kysely'
import type { Session } from './dialect.js'

/** Runs a query that Kysely built. */
export function runBuilt<Result>({ query }: Session, built: Compilable<Result>): Promise<Result[]> {
  const { sql, parameters } = built.compile()
  return query(sql, parameters) as Promise<Result[]>
}
