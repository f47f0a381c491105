import type { Query } from '../dialect.js'
import type { Access } from '../driver.js'
import { DatabaseFailure, isFailure, toFailure } from '../failure.js'
import { diagnose } from './diagnose.js'

export interface SqliteTransaction {
  query: Query
  commit(): Promise<unknown>
  /** Always called last. Rolls back whatever was not committed. */
  end(): Promise<unknown>
}

/** What an npm package for SQLite has to supply. One that has a single connection gets it from `connection.ts`. */
export interface SqliteClient {
  /** Does not wait for a busy database: it gives undefined, or fails with SQLITE_BUSY. */
  begin(access: Access): Promise<SqliteTransaction | undefined>
  close(): Promise<void>
}

/** Undefined while the database is busy. */
export function tryBegin(client: SqliteClient, access: Access): Promise<SqliteTransaction | undefined> {
  return unlessBusy(client.begin(access).catch((error: unknown) => Promise.reject(toFailure(error, diagnose))))
}

export const locked = (): DatabaseFailure => new DatabaseFailure('timeout', 'the database is locked')

export function unlessBusy<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (isFailure(error, 'timeout') ? undefined : Promise.reject(error)))
}
