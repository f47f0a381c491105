import { createHash } from 'node:crypto'
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely'
import { unique } from '../../collections.js'
import { formatArrayLiteral } from '../../table/array-literal.js'
import type { Column, TableFacts, TableName, Value } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import type { LedgerPlace, OtherLedger, Places } from '../ledger-dialect.js'
import { buildDialect } from '../shared/dialect.js'
import { ledgerBuilder, STANDARD_LEDGER, STANDARD_SETUP, storedValue } from '../shared/ledger.js'
import { countRows } from '../shared/lookup.js'
import { quote, quoteTable } from '../shared/quote.js'
import { applyStep, type ReplaceColumn } from '../shared/schema.js'
import { defaultSql, execute, STANDARD_SYNTAX, type Syntax } from '../shared/syntax.js'
import { areEqual } from './equality.js'
import { describe, referrers, type Sight, schemaStamp, tableNames, viewNames } from './introspect.js'
import { columnTypes, decoder, literal, readable, relation, textLiteral } from './values.js'

/** Keeps the text of a statement's parameters to a few megabytes. */
const VALUES_PER_STATEMENT = 50_000
/** A sequence is advanced up to this far with `nextval`, which unlike `setval` cannot race with the app's inserts. */
const LONGEST_DRAW = 100_000

/** The only unfinished transaction whose rows can be seen is this one, with its savepoints. `age` is negative for those. */
const IS_OWN_ROW = `case when age(t.xmin) <= 0 then txid_status(txid_current() - age(t.xmin)) = 'in progress' end`

const syntax: Syntax = {
  ...STANDARD_SYNTAX,
  columnTypes,
  quote,
  quoteTable,
  placeholder: (position) => `$${position}`,
  literal,
  relation,
  tuplesPerStatement: (columnCount) => Math.ceil(VALUES_PER_STATEMENT / columnCount),
  comparable: (expression, { type, storage }) => (type.kind === 'enum' ? `${expression}::${storage}` : expression),
  readable,
  exactly: (expression) => `(${expression}) collate "C"`,
  decoder,
  listElements: (list) =>
    `lateral jsonb_array_elements_text(case when jsonb_typeof(${list}) = 'array' then ${list} else '[]' end) as e(value)`,
  lockClause: { update: ' for no key update of t', delete: ' for update of t' },
  strictClause: () => '',
  // A rule that stands in for the write may allow no RETURNING.
  countingClause: ({ rewritesWrites }) => (rewritesWrites ? '' : ' returning 1'),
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
}

export function postgresDialect({ ledger: place, ledgerTables, schema: home, fallsBack }: Places): Dialect {
  const [schema, prefix] = place.schema === undefined ? [place.name, ''] : [place.schema, `${place.name}_`]
  const path = place.schema === undefined ? [place.name] : [place.schema, place.name]
  const queueSchema = `${path.join('_')}_queue`
  const ledgerTable = (name: string): TableName => ({ schema, name: prefix + name })
  const lockKey = (name: string): string => hashed(`${path.join('.')} ${name}`)
  const inSchema = `n.nspname = ${textLiteral(schema)}`
  const ownNames = ledgerTables.map((name) => textLiteral(prefix + name)).join(', ')
  const sight: Sight = {
    isOurs: `(${inSchema} and c.relname in (${ownNames}) or n.nspname = ${textLiteral(queueSchema)})`,
    isUnqualified: home === undefined || fallsBack ? 'pg_table_is_visible(c.oid)' : `n.nspname = ${textLiteral(home)}`,
    own: place.schema,
  }
  // A declared table has no schema until it is made, nor has any in a schema that is the site's alone.
  const atHome = <T extends TableName>(table: T): T => ({ ...table, schema: table.schema ?? home })
  const located: Syntax = {
    ...syntax,
    quoteTable: (table) => quoteTable(atHome(table)),
  }
  const retype: ReplaceColumn = (query, table, ...rest) => replaceColumn(query, atHome(table), ...rest)
  // Not `if not exists`, which fails for a role that may not create schemas even where one was made for it.
  const createSchema = `begin if to_regnamespace(${textLiteral(quote(schema))}) is null then create schema ${quote(schema)}; end if; end`
  const dialect: Dialect = buildDialect(located, {
    columnTypes,
    applyStep: (...args) => applyStep(located, retype, dialect, ...args),
    areEqual,
    place,
    otherLedgers: (query, isLocal) => otherLedgers(query, place, isLocal),
    withTimeFormat: (column) => column,
    changesDefaults: true,
    ledger: {
      ...STANDARD_LEDGER,
      builder: ledgerBuilder(
        {
          createAdapter: () => new PostgresAdapter(),
          createIntrospector: (db) => new PostgresIntrospector(db),
          createQueryCompiler: () => new PostgresQueryCompiler(),
        },
        ledgerTable,
      ),
      setup: {
        ...STANDARD_SETUP,
        before: [`do ${textLiteral(createSchema)}`],
        keyType: 'text collate "C"',
        compactTable: '',
        shareGrants: (old, added) => [shareGrants(ledgerTable(old), ledgerTable(added))],
      },
      queueSchema,
      storedValue: (...args) => storedValue(located, ...args),
      schemaStamp: (tables) => sql.raw(schemaStamp(tables.map(located.quoteTable))),
      epochNow: sql`floor(extract(epoch from now()))`,
      oneOf: (column, values) => sql`${sql.ref(column)} = any(${formatArrayLiteral(values.map(String))})`,
      jsonList: (column) => sql`json_agg(${sql.ref(column)})::text`,
    },
    ledgerTable,
    async hasLedger(query) {
      const names = ['site', 'entry'].map((name) => textLiteral(prefix + name)).join(', ')
      const found = await query(
        `select 1 from pg_class c join pg_namespace n on n.oid = c.relnamespace where ${inSchema} and c.relname in (${names})`,
      )
      return found.length > 0
    },
    describe: (query, names) => describe(query, names, sight),
    tableNames: (query) => tableNames(query, sight),
    viewNames: (query) => viewNames(query, sight),
    referrers: (query, table) => referrers(query, atHome(table), sight),
    // The locks belong to the transaction, because a pooler may then hand the connection to someone else.
    async lockSite(query, mode, tenant) {
      const site = `select pg_advisory_xact_lock${mode === 'shared' ? '_shared' : ''}(${lockKey('site')})::text`
      const both = `select pg_advisory_xact_lock(${lockKey(`tenant ${tenant}`)})::text from (${site} offset 0) site`
      await query(tenant === undefined ? site : both)
    },
    async lockTenants(query, tenants) {
      const keys = unique(tenants.map((tenant) => lockKey(`tenant ${tenant}`))).sort()
      await query('select count(pg_advisory_xact_lock(key)) from unnest($1::bigint[]) as key', [
        formatArrayLiteral(keys),
      ])
    },
    lockIds: async (query, table) =>
      void (await query(`select pg_advisory_xact_lock(${hashed(`seedkeep ids ${located.quoteTable(table)}`)})::text`)),
    async lockClaims(query, tables) {
      for (const schema of unique(tables.map((table) => atHome(table).schema)).sort())
        await query(`select pg_advisory_xact_lock(${hashed(`seedkeep claims ${schema}`)})::text`)
    },
    limitLockWait: async (query, milliseconds) =>
      void (await query(`select set_config('lock_timeout', '${Math.ceil(milliseconds)}', true)`)),
    checkDeferred: async (query) => void (await query('set constraints all immediate')),
    async areOwnRows(query, table, ids) {
      const probes = ids.map((values) => ({ among: undefined, values }))
      return (await countRows(located, query, table, table.id, probes, IS_OWN_ROW)).map((count) => count > 0)
    },
    currentRole: async (query) => String((await query('select current_user::text as name'))[0]?.name),
    identity: async (query) =>
      JSON.stringify(
        await query(
          'select current_database()::text as name, extract(epoch from pg_postmaster_start_time())::text as since',
        ),
      ),
    nextValues,
    advanceSequence,
  })
  return dialect
}

function shareGrants(old: TableName, added: TableName): string {
  const body = `declare a record; begin
    for a in select grantee, privilege_type from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
      where oid = ${textLiteral(quoteTable(old))}::regclass loop
      execute format('grant %s on %s to %s', a.privilege_type, ${textLiteral(quoteTable(added))},
        case a.grantee when 0 then 'public' else a.grantee::regrole::text end);
    end loop; end`
  return `do ${textLiteral(body)}`
}

function hashed(name: string): string {
  return String(createHash('sha256').update(name).digest().readBigInt64BE())
}

async function otherLedgers(query: Query, own: LedgerPlace, isLocal: boolean): Promise<OtherLedger[]> {
  const prefixed = isLocal ? `and n.nspname = ${textLiteral(own.schema ?? '')}` : ''
  const tables = await query(
    `select n.nspname::text as schema, c.relname::text as name from pg_class c join pg_namespace n on n.oid = c.relnamespace
     where c.relkind = 'r' and (c.relname = 'site' or c.relname = 'seedkeep_site' ${prefixed})
       and has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select')
       and array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum) = '{format,revision,state}'`,
  )
  const ledgers: OtherLedger[] = []
  for (const table of tables.map(({ schema, name }) => ({ schema: String(schema), name: String(name) }))) {
    const place = table.name === 'site' ? { name: table.schema } : { name: 'seedkeep', schema: table.schema }
    if (place.name === own.name && place.schema === own.schema) continue
    for (const { state } of await query(`select state from ${quoteTable(table)}`))
      ledgers.push({ place, state: String(state) })
  }
  return ledgers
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
  // Mostly it is past the value already, and this tells so with no more than the right to use it.
  const [drawn] = await query('select pg_sequence_last_value($1::text::regclass)::text as last', [sequence])
  if (drawn?.last && BigInt(String(drawn.last)) >= value) return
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
