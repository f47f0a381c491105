import {
  DummyDriver,
  IdentifierNode,
  Kysely,
  type Dialect as KyselyDialect,
  OperationNodeTransformer,
  type SchemableIdentifierNode,
  sql,
} from 'kysely'
import type { Column, TableFacts, TableName } from '../../table/table.js'
import type { LedgerDialect, LedgerPlace, OtherLedger } from '../ledger-dialect.js'
import type { Query, ResultRow } from '../query.js'
import { underSavepoint } from '../savepoint.js'
import type { Syntax } from './syntax.js'

/** A Kysely that only compiles, and that puts every table it names where `locate` says. */
export function ledgerBuilder(
  dialect: Omit<KyselyDialect, 'createDriver'>,
  locate: (name: string) => TableName,
): Kysely<unknown> {
  const relocation = new (class extends OperationNodeTransformer {
    protected override transformSchemableIdentifier(node: SchemableIdentifierNode): SchemableIdentifierNode {
      // A subquery is transformed twice, alone and within its query. Only a name with its prefix has an underscore.
      if (node.identifier.name.includes('_')) return node
      const { schema, name } = locate(node.identifier.name)
      return {
        ...node,
        identifier: IdentifierNode.create(name),
        ...(schema && { schema: IdentifierNode.create(schema) }),
      }
    }
  })()
  return new Kysely({
    dialect: { ...dialect, createDriver: () => new DummyDriver() },
    plugins: [
      { transformQuery: ({ node }) => relocation.transformNode(node), transformResult: async ({ result }) => result },
    ],
  })
}

export function storedValue(
  syntax: Syntax,
  table: TableFacts,
  column: Column,
  value: string,
): ReturnType<LedgerDialect['storedValue']> {
  const stored = `t.${syntax.quote(column.name)}`
  const condition = `${syntax.comparable(stored, column)} = ${syntax.literal(column, value)}`
  return sql.raw(
    `(select ${syntax.readable(stored, column)} from ${syntax.quoteTable(table)} t where ${condition} limit 1)`,
  )
}

/** For a database whose ledgers are told apart by a prefix. `siteTables` has the `name` of each one's `<prefix>_site`. */
export async function prefixedLedgers(
  query: Query,
  quote: Syntax['quote'],
  siteTables: readonly ResultRow[],
  own: LedgerPlace,
): Promise<OtherLedger[]> {
  const ledgers: OtherLedger[] = []
  for (const table of siteTables.map(({ name }) => String(name)).filter((name) => name !== `${own.name}_site`))
    for (const { state } of await query(`select state from ${quote(table)}`))
      ledgers.push({ place: { name: table.replace(/_site$/, '') }, state: String(state) })
  return ledgers
}

/** For a database whose DDL is part of the transaction. */
export const STANDARD_SETUP = {
  adapt: () => ({}),
  define: (query, statements) =>
    underSavepoint({ query }, async () => {
      for (const statement of statements) await query(statement)
    }),
} satisfies Partial<LedgerDialect['setup']>

export const STANDARD_LEDGER = {
  longestList: Number.POSITIVE_INFINITY,
  groupKeys: (columns) => [...columns],
  upsert(insert, changes) {
    const set = changes((column) => sql`excluded.${sql.id(column)}`)
    // Kysely cannot check columns against a table that is not known here.
    return insert.onConflict((conflict) => conflict.column('id' as never).doUpdateSet(set as never))
  },
} satisfies Partial<LedgerDialect>
