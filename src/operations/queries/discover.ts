import { groupBy } from '../../collections.js'
import type { Context } from '../../engine/context.js'
import { LEDGER_TABLES } from '../../ledger/tables.js'
import { looseName } from '../../table/names.js'
import { columnAt, type TableFacts } from '../../table/table.js'

const TENANT_WORDS = /^(tenant|org|organi[sz]ation|workspace|team|account|company|site|shop|store|project)(s|ies)?$/

export interface Discovery {
  tables: string[]
  tenancy?: { column: string; table?: string; id?: string; usedBy: string[] }
  /** The ledger's tables, where they stand among the app's own. */
  ledgerTables: string[]
}

/** Guesses who the tenants are: the column, named like a tenant, that the most tables have. */
export function discover({ database }: Context): Promise<Discovery> {
  return database.read(async ({ dialect, query }) => {
    const tables = await dialect.describe(query, await dialect.tableNames(query))
    const holders = tables.flatMap((table) =>
      table.columns.flatMap(({ name }, at) => {
        const word = looseName(name).replace(/id$/, '')
        const isOwnId = String(table.primaryKey) === String(at)
        return word !== looseName(name) && TENANT_WORDS.test(word) && !isOwnId ? [{ table, name, word, at }] : []
      }),
    )
    const [best] = [...groupBy(holders, ({ word }) => word).values()].sort((one, other) => other.length - one.length)
    const ledgerTables = LEDGER_TABLES.map(dialect.ledgerTable).flatMap(({ schema, name }) =>
      schema === undefined ? [name] : [],
    )
    const labels = tables.map(({ label }) => label)
    if (!best?.[0]) return { tables: labels, ledgerTables }

    const [key] = best.flatMap(({ table, at }) =>
      table.foreignKeys.filter(({ columns }) => String(columns) === String(at)),
    )
    const { word, name } = best[0]
    const isSource = (table: TableFacts): boolean =>
      key
        ? table.name === key.target.name && table.schema === key.target.schema
        : [word, `${word}s`, word.replace(/y$/, 'ies')].includes(looseName(table.name))
    const source = tables.find(isSource)
    const id =
      key?.targetColumns[0] ??
      (source?.primaryKey.length === 1 ? columnAt(source, source.primaryKey[0] as number).name : undefined)
    return {
      tables: labels,
      ledgerTables,
      tenancy: { column: name, table: source?.label, id, usedBy: best.map(({ table }) => table.label) },
    }
  })
}
