import { createHash } from 'node:crypto'
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely'
import { unique } from '../../collections.js'
import { formatArrayLiteral } from '../../table/array-literal.js'
import type { Column, TableFacts, TableName, Value } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import type { LedgerPlace } from '../ledger-dialect.js'
import { buildDialect } from '../shared/dialect.js'
import { ledgerBuilder, upsertOnConflict } from '../shared/ledger.js'
import { quote, quoteTable } from '../shared/quote.js'
import { defaultSql, execute, type Syntax } from '../shared/syntax.js'
import { describe, referrers, tableNames } from './introspect.js'
import { columnTypes, decoder, literal, readable, relation, textLiteral } from './values.js'

/** Keeps the text of a statement's parameters to a few megabytes. */
const VALUES_PER_STATEMENT = 50_000
/** A sequence is advanced up to this far with `nextval`, which unlike `setval` cannot race with the app's inserts. */
const LONGEST_DRAW = 100_000

const syntax: Syntax = {
  columnTypes,
  quote,
  quoteTable,
  placeholder: (position) => `$${position}`,
  literal,
  relation,
  tuplesPerStatement: (columnCount) => Math.ceil(VALUES_PER_STATEMENT / columnCount),
  comparable: (expression, { type, storage }) => (type.kind === 'enum' ? `${expression}::${storage}` : expression),
  readable,
  decoder,
  listElements: (list) =>
    `lateral jsonb_array_elements_text(case when jsonb_typeof(${list}) = 'array' then ${list} else '[]' end) as e(value)`,
  lockClause: ' for update of t',
  insertClause: ' overriding system value',
  currentTimeDefault: 'now()',
  // Foreign keys are checked when a statement ends, so one statement can write even a cycle of NOT NULL references.
  async writeTogether(query, writes) {
    await execute(
      syntax,
      query,
      (bind) => `with ${writes.map((write, at) => `w${at} as (${write(bind)})`).join(', ')} select 1`,
    )
  },
  replaceColumn,
}

export function postgresDialect(place: LedgerPlace): Dialect {
  const [schema, prefix] = place.schema === undefined ? [place.name, ''] : [place.schema, `${place.name}_`]
  const path = place.schema === undefined ? [place.name] : [place.schema, place.name]
  const queueSchema = `${path.join('_')}_queue`
  const ledgerTable = (name: string): TableName => ({ schema, name: prefix + name })
  const lockKey = (name: string): string =>
    String(
      createHash('sha256')
        .update(`${path.join('.')} ${name}`)
        .digest()
        .readBigInt64BE(),
    )
  const inSchema = `n.nspname = ${textLiteral(schema)}`
  const isOurs = `(${inSchema} and starts_with(c.relname, ${textLiteral(prefix)}) or n.nspname = ${textLiteral(queueSchema)})`
  // Not `if not exists`, which fails for a role that may not create schemas even where one was made for it.
  const createSchema = `begin if to_regnamespace(${textLiteral(quote(schema))}) is null then create schema ${quote(schema)}; end if; end`
  return buildDialect(syntax, {
    columnTypes,
    withTimeFormat: (column) => column,
    changesDefaults: true,
    ledger: {
      builder: ledgerBuilder(
        {
          createAdapter: () => new PostgresAdapter(),
          createIntrospector: (db) => new PostgresIntrospector(db),
          createQueryCompiler: () => new PostgresQueryCompiler(),
        },
        ledgerTable,
      ),
      setup: { before: [`do ${textLiteral(createSchema)}`], keyType: 'text collate "C"', compactTable: '' },
      queueSchema,
      oneOf: (column, values) => sql`${sql.ref(column)} = any(${formatArrayLiteral(values.map(String))})`,
      jsonList: (column) => sql`json_agg(${sql.ref(column)})::text`,
      upsert: upsertOnConflict,
    },
    ledgerTable,
    async hasLedger(query) {
      const names = ['site', 'entry'].map((name) => textLiteral(prefix + name)).join(', ')
      const found = await query(
        `select 1 from pg_class c join pg_namespace n on n.oid = c.relnamespace where ${inSchema} and c.relname in (${names})`,
      )
      return found.length > 0
    },
    describe: (query, names) => describe(query, names, isOurs),
    tableNames: (query) => tableNames(query, isOurs),
    referrers,
    // The locks belong to the transaction, because a pooler may then hand the connection to someone else.
    async lockSite(query, mode) {
      await query(`select pg_advisory_xact_lock${mode === 'shared' ? '_shared' : ''}(${lockKey('site')})::text`)
    },
    async lockTenants(query, tenants) {
      const keys = unique(tenants.map((tenant) => lockKey(`tenant ${tenant}`))).sort()
      await query('select count(pg_advisory_xact_lock(key)) from unnest($1::bigint[]) as key', [
        formatArrayLiteral(keys),
      ])
    },
    nextValues,
    advanceSequence,
  })
}

async function nextValues(query: Query, _table: TableFacts, column: Column, count: number): Promise<Value[]> {
  const next =
    column.sequence === undefined ? defaultSql(syntax, column) : `nextval(${textLiteral(column.sequence)}::regclass)`
  const results = await query(
    `select ${readable(`(${next})::${column.storage}`, column)} as v from generate_series(1, ${count})`,
  )
  return results.map(({ v }) => decoder(column)(v))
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
  await alter(`alter column ${name} set default ${defaultSql(syntax, column)}`)
  await fill()
  for (const trigger of triggers) await alter(`enable trigger ${quote(String(trigger.name))}`)
}
