import { createHash } from 'node:crypto'
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, sql } from 'kysely'
import { unique } from '../../collections.js'
import { formatArrayLiteral } from '../../table/array-literal.js'
import type { TableName } from '../../table/table.js'
import type { Dialect } from '../dialect.js'
import type { Places } from '../ledger-dialect.js'
import { buildDialect } from '../shared/dialect.js'
import { ledgerBuilder, STANDARD_LEDGER, STANDARD_SETUP, storedValue } from '../shared/ledger.js'
import { countRows } from '../shared/lookup.js'
import { quote, quoteTable } from '../shared/quote.js'
import { applyStep, type ReplaceColumn } from '../shared/schema.js'
import type { Syntax } from '../shared/syntax.js'
import { areEqual } from './equality.js'
import { describe, referrers, type Sight, schemaStamp, tableNames, viewNames } from './introspect.js'
import { otherLedgers, shareGrants } from './ledger.js'
import { replaceColumn } from './replace-column.js'
import { advanceSequence, nextValues } from './sequences.js'
import { syntax } from './syntax.js'
import { columnTypes, textLiteral } from './values.js'

/** The only unfinished transaction whose rows can be seen is this one, with its savepoints. `age` is negative for those. */
const IS_OWN_ROW = `case when age(t.xmin) <= 0 then txid_status(txid_current() - age(t.xmin)) = 'in progress' end`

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

function hashed(name: string): string {
  return String(createHash('sha256').update(name).digest().readBigInt64BE())
}
