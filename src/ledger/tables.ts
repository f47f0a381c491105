import type { Compilable, Kysely } from 'kysely'
import type { Session } from '../database/dialect.js'
import { isFailure } from '../database/failure.js'
import { runBuilt } from '../database/run-built.js'
import { SeedkeepError } from '../errors/error.js'
import type { Counts } from '../merge/counts.js'
import type { Column, TableFacts, Value } from '../table/table.js'

/** Stands for the global rows wherever the ledger names a tenant. No tenant's id is empty. */
export const GLOBAL = ''

/** Every name is one lower-case word: an ORM may rename other columns in a result, and `_` marks a table's prefix. */
export interface LedgerTables {
  site: { format: number; revision: string; state: string }
  release: { id: string; installed: number; package: string; version: string; lineage: string; body: string }
  tenant: { id: string; owner: Value; locale: Value }
  standing: {
    tenant: string
    package: string
    release: Value
    inputs: Value
    pending: Value
    purged: number
    failure: Value
  }
  entry: { tenant: string; slot: number; object: number; row: Value; status: string; run: string; detail: Value }
  run: { id: string; at: string; operation: string; actor: Value; packages: string; tenants: number } & Counts
  journal: { run: string; tenant: string; position: number; object: string; row: string; change: string }
  rollout: { id: string; state: string; terms: string; progress: string }
  batch: { rollout: string; position: number; canary: number; work: string }
  worker: { id: string; seen: number }
  archive: Omit<LedgerTables['release'], 'installed'> & { digest: string; successor: Value; run: string }
  trail: { tenant: string; release: string; id: string; slot: number; object: string; row: string; change: string }
  detail: { run: string; id: string; tenants: string; undid: Value; facts: string }
  action: { id: string; run: string; seen: number | null; body: string }
}

export const LEDGER_TABLES = [
  'site',
  'release',
  'tenant',
  'standing',
  'entry',
  'run',
  'journal',
  'rollout',
  'batch',
  'worker',
  'archive',
  'trail',
  'detail',
  'action',
] satisfies (keyof LedgerTables)[]

export function ledger({ dialect }: Session): Kysely<LedgerTables> {
  return dialect.ledger.builder as Kysely<LedgerTables>
}

/** The tables that are written in bulk: their columns in order, and how many of the first make the primary key. */
const BULK = {
  tenant: { columns: ['id', 'owner', 'locale'], key: 1 },
  standing: { columns: ['tenant', 'package', 'release', 'inputs', 'pending', 'purged', 'failure'], key: 2 },
  entry: { columns: ['tenant', 'slot', 'object', 'row', 'status', 'run', 'detail'], key: 2 },
  journal: { columns: ['run', 'tenant', 'position', 'object', 'row', 'change'], key: 3 },
  trail: { columns: ['tenant', 'release', 'id', 'slot', 'object', 'row', 'change'], key: 3 },
  batch: { columns: ['rollout', 'position', 'canary', 'work'], key: 2 },
}
const INTEGERS = ['purged', 'slot', 'position', 'canary']

export function bulkTable({ dialect }: Session, name: keyof typeof BULK): TableFacts {
  const columns = BULK[name].columns.map((column): Column => {
    const isInteger = INTEGERS.includes(column) || (name === 'entry' && column === 'object')
    return {
      name: column,
      nullable: true,
      ...(isInteger ? { type: { kind: 'integer', bits: 32 }, storage: 'integer' } : dialect.columnTypes('text')),
    }
  })
  const primaryKey = [...columns.keys()].slice(0, BULK[name].key)
  return {
    ...dialect.ledgerTable(name),
    label: name,
    columns,
    primaryKey,
    uniqueKeys: [],
    foreignKeys: [],
    hasTriggers: false,
    reusesIds: false,
    hidesRows: false,
  }
}

/**
 * A session for writes to `table` whose results nobody reads. The driver may hold them back, and send those to several
 * tables in one statement.
 */
export function writing(session: Session, table: keyof LedgerTables): Session {
  return session.later ? { ...session, query: session.later(table) } : session
}

export async function putRows(session: Session, name: keyof typeof BULK, rows: readonly Value[][]): Promise<void> {
  if (rows.length > 0) await session.dialect.upsert(writing(session, name).query, bulkTable(session, name), rows)
}

/** Runs a select. If the database rejects it, the error is one that stops the whole run and is not blamed on a tenant. */
export async function readLedger<Result>(session: Session, query: Compilable<Result>): Promise<Result[]> {
  try {
    return await runBuilt(session, query)
  } catch (error) {
    throw isFailure(error, 'rejected') ? unreadableLedger(error.reason) : error
  }
}

export function unreadableLedger(reason: string): SeedkeepError {
  return new SeedkeepError('LEDGER_UNREADABLE', `The ledger cannot be read: ${reason}`)
}

export function parseSaved<T>(text: string, what: string): T {
  try {
    return JSON.parse(text) as T
  } catch {
    throw unreadableLedger(`${what} is damaged. Restore the ledger's tables from a backup.`)
  }
}
