import { createHash } from 'node:crypto'
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely'
import { unique } from '../../collections.js'
import { formatArrayLiteral } from '../../table/array-literal.js'
import type { Column, TableFacts, TableName } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import { ledgerBuilder } from '../ledger-builder.js'
import { defaultSql, execute, quote, quoteTable } from '../sql.js'
import { describe, referrers, tableNames } from './introspect.js'
import { columnTypes, decoder, literal, readable, relation } from './values.js'

/** Keeps the text of a statement's parameters to a few megabytes. */
const VALUES_PER_STATEMENT = 50_000
/** Up to this far a sequence is moved by drawing from it, which cannot race with the app's own draws. */
const LONGEST_DRAW = 100_000

const ledgerTable = (name: string): TableName => ({ schema: 'seedkeep', name })
const lockKey = (name: string): string =>
  String(createHash('sha256').update(`seedkeep ${name}`).digest().readBigInt64BE())

export const postgres: Dialect = {
  columnTypes,
  ledger: ledgerBuilder(
    {
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    },
    ledgerTable,
  ),
  ledgerTable,
  ledgerSetup: {
    // A role that may not create schemas can still use one that was made for it.
    before: ["do $$ begin if to_regnamespace('seedkeep') is null then create schema seedkeep; end if; end $$"],
    compactText: 'text collate "C"',
    compactTable: '',
  },
  async hasLedger(query) {
    const found = await query(
      `select 1 from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = 'seedkeep' and c.relname in ('site', 'entry')`,
    )
    return found.length > 0
  },

  describe,
  tableNames,
  referrers,
  withTimeFormat: (column) => column,

  // Transaction-scoped, because a pooler may hand the connection to someone else.
  async lockSite(query, mode) {
    await query(`select pg_advisory_xact_lock${mode === 'shared' ? '_shared' : ''}(${lockKey('site')})::text`)
  },
  async lockTenants(query, tenants) {
    const keys = unique(tenants.map((tenant) => lockKey(`tenant ${tenant}`))).sort()
    await query('select count(pg_advisory_xact_lock(key)) from unnest($1::bigint[]) as key', [formatArrayLiteral(keys)])
  },
  lockClause: ' for update of t',

  relation,
  tuplesPerStatement: (columnCount) => Math.ceil(VALUES_PER_STATEMENT / columnCount),
  oneOf: (column, values) => sql`${sql.ref(column)} = any(${formatArrayLiteral(values.map(String))})`,
  jsonList: (column) => sql`json_agg(${sql.ref(column)})::text`,
  comparable: (expression, { type, storage }) => (type.kind === 'enum' ? `${expression}::${storage}` : expression),
  readable,
  decoder,
  listElements: (list) =>
    `lateral jsonb_array_elements_text(case when jsonb_typeof(${list}) = 'array' then ${list} else '[]' end) as e(value)`,
  literal,
  insertClause: ' overriding system value',
  // Foreign keys are checked when a statement ends, so one statement can close a cycle that is NOT NULL all round.
  async writeTogether(session, writes) {
    await execute(
      session,
      (bind) => `with ${writes.map((write, at) => `w${at} as (${write(bind)})`).join(', ')} select 1`,
    )
  },
  placeholder: (position) => `$${position}`,
  async nextValues(query, _table, column, count) {
    const next =
      column.sequence === undefined
        ? defaultSql(postgres, column)
        : `nextval(${literal({ ...column, storage: 'regclass' }, column.sequence)})`
    const results = await query(
      `select ${readable(`(${next})::${column.storage}`, column)} as v from generate_series(1, ${count})`,
    )
    return results.map(({ v }) => decoder(column)(v))
  },
  advanceSequence,

  currentTimeDefault: 'now()',
  replaceColumn,
  changesDefaults: true,
}

async function advanceSequence(query: Query, { sequence }: Column, value: bigint): Promise<void> {
  const [state] = await query(
    `select (case when is_called then last_value else last_value - 1 end)::text as last, seqincrement::text as step
     from ${sequence}, pg_sequence where seqrelid = $1::text::regclass`,
    [sequence],
  )
  const [last, step] = [BigInt(String(state?.last)), BigInt(String(state?.step))]
  if (step < 0n || last >= value) return
  if (step === 1n && value - last <= LONGEST_DRAW)
    await query(`select count(nextval($1::text::regclass)) from generate_series(1, ${value - last})`, [sequence])
  else
    await query(`select setval($1::text::regclass, greatest(${value}, last_value))::text from ${sequence}`, [sequence])
}

/** The column is retyped in place, so that indexes and triggers stay with it and not with the backup. */
async function replaceColumn(
  query: Query,
  table: TableFacts,
  column: Column,
  backup: Column,
  fill: () => Promise<void>,
): Promise<void> {
  const alter = (change: string): Promise<unknown> => query(`alter table ${quoteTable(table)} ${change}`)
  const triggers = await query(
    `select tgname::text as name from pg_trigger where tgrelid = to_regclass($1) and not tgisinternal and tgenabled = 'O'`,
    [quoteTable(table)],
  )
  const name = quote(column.name)
  for (const trigger of triggers) await alter(`disable trigger ${quote(String(trigger.name))}`)
  await alter(`add column ${quote(backup.name)} ${backup.storage}`)
  await query(`update ${quoteTable(table)} set ${quote(backup.name)} = ${name} where ${name} is not null`)
  await alter(`alter column ${name} drop default, alter column ${name} type ${column.storage} using null`)
  await alter(`alter column ${name} set default ${defaultSql(postgres, column)}`)
  await fill()
  for (const trigger of triggers) await alter(`enable trigger ${quote(String(trigger.name))}`)
}
