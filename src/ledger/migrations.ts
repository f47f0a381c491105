import { sql } from 'kysely'
import type { Session } from '../database/dialect.js'
import { isFailure } from '../database/failure.js'
import { runBuilt } from '../database/run-built.js'
import { ledger } from './tables.js'

/**
 * A released migration never changes, and a new format is a new one at the end. Every format keeps `site.format`
 * readable by the query in site.ts, so that older code can refuse it by name.
 */
const MIGRATIONS: ((session: Session) => string[])[] = [
  (session) => {
    const { before, keyType: id, compactTable } = session.dialect.ledger.setup
    const create = (name: string, columns: string, options = ''): string => createTable(session, name, columns, options)
    const counts = ['inserted', 'updated', 'unchanged', 'kept', 'conflicts', 'overwritten', 'skipped', 'removed']
    return [
      ...before,
      create('site', 'format integer not null, revision text not null, state text not null'),
      create(
        'release',
        'id text not null primary key, installed integer not null, package text not null, version text not null, lineage text not null, body text not null',
      ),
      create('tenant', `id ${id} not null primary key, owner text, locale text`),
      create(
        'standing',
        `tenant ${id} not null, package ${id} not null, "release" text, inputs text, pending text, purged integer not null, failure text, primary key (tenant, package)`,
      ),
      create(
        'entry',
        `tenant ${id} not null, slot integer not null, object integer not null, "row" text, status text not null, run text not null, detail text, primary key (tenant, slot)`,
        compactTable,
      ),
      create(
        'run',
        `id ${id} not null primary key, "at" text not null, operation text not null, actor text, packages text not null, tenants integer not null, ${counts.map((name) => `${name} bigint not null`).join(', ')}`,
      ),
      create(
        'journal',
        `run ${id} not null, tenant ${id} not null, position integer not null, object text not null, "row" text not null, "change" text not null, primary key (run, tenant, position)`,
      ),
      create(
        'rollout',
        `id ${id} not null primary key, state text not null, terms text not null, progress text not null`,
      ),
      create(
        'batch',
        `rollout ${id} not null, position integer not null, canary integer not null, work text not null, primary key (rollout, position)`,
      ),
      create('worker', `id ${id} not null primary key, seen bigint not null`),
    ]
  },
  // Format 2 has the same tables. It keeps out older code, which would misread a package's new syntax or a rollback.
  () => [],
]

/** Names in double quotes in `columns` are quoted again in the database's own way. */
function createTable(session: Session, name: string, columns: string, options = '', verb = 'create table'): string {
  const own = { verb, columns, options, ...session.dialect.ledger.setup.adapt(name, columns) }
  const parts = own.columns.split('"').map((part, at) => (at % 2 === 1 ? sql.id(part) : sql.raw(part)))
  const statement = sql`${sql.raw(own.verb)} ${sql.table(name)} (${sql.join(parts, sql``)})${sql.raw(own.options)}`
  return statement.compile(ledger(session)).sql
}

export const FORMAT = MIGRATIONS.length

/** The oldest format that can hold a site's packages. A ledger moves on only when it must, since older code refuses it then. */
export function formatFor(
  packages: readonly Partial<Record<'refersTo' | 'hasNewSyntax' | 'rollbacks', unknown>>[],
): number {
  return packages.some(({ refersTo, hasNewSyntax, rollbacks }) => refersTo || hasNewSyntax || rollbacks) ? 2 : 1
}

/** Brings the ledger up to a format. Format 0 is no ledger at all. The caller holds the site's lock. */
export async function migrate(session: Session, from: number, to: number): Promise<void> {
  if (from >= to) return
  const statements = MIGRATIONS.slice(from, to).flatMap((migration) => migration(session))
  await session.dialect.ledger.setup.define(session.query, statements)
  const site = ledger(session)
  await (from === 0
    ? runBuilt(session, site.insertInto('site').values({ format: to, revision: '', state: '' }))
    : runBuilt(session, site.updateTable('site').set({ format: to })))
}

/**
 * Adds the tables that keep a site's past. Older code ignores them, so they need no new format, and each role gets
 * the rights that it has on the history. False where this role may not make them.
 */
export async function addPastTables(session: Session): Promise<boolean> {
  const { keyType: id, shareGrants, define } = session.dialect.ledger.setup
  const tables = {
    archive:
      'id text not null primary key, package text not null, version text not null, digest text not null, lineage text not null, body text not null, successor text, run text not null',
    trail: `tenant ${id} not null, "release" ${id} not null, id ${id} not null, slot integer not null, object text not null, "row" text not null, "change" text not null, primary key (tenant, "release", id)`,
    detail: `run ${id} not null, id ${id} not null, tenants text not null, undid text, facts text not null, primary key (run, id)`,
    action: `id ${id} not null primary key, run ${id} not null, seen bigint, body text not null`,
  }
  const statements = Object.entries(tables).flatMap(([name, columns]) => [
    createTable(session, name, columns, '', 'create table if not exists'),
    ...shareGrants('run', name),
  ])
  try {
    await define(session.query, statements)
    return true
  } catch (error) {
    if (isFailure(error, 'denied')) return false
    throw error
  }
}
