import { isNamedLikeReference } from '../../catalog/binding.js'
import { groupBy } from '../../collections.js'
import { DatabaseFailure } from '../../database/failure.js'
import { layoutFor } from '../../database/sources.js'
import type { Context } from '../../engine/context.js'
import { LEDGER_TABLES } from '../../ledger/tables.js'
import { outlineOf } from '../../schema/prisma/outline.js'
import type { PrismaSchema } from '../../schema/prisma/read.js'
import { DEFAULT_LEDGER } from '../../settings.js'
import { looseName } from '../../table/names.js'
import { columnAt, type TableFacts } from '../../table/table.js'

const TENANT_WORDS = /^(tenant|org|organi[sz]ation|workspace|team|account|company|site|shop|store|project)(s|ies)?$/

export interface Discovery {
  tables: string[]
  tenancy?: { column: string; table?: string; id?: string; usedBy: string[] }
  /** By table and column, the table that a column is named after and has no foreign key to. */
  references: Record<string, Record<string, string>>
  /** Whether the ledger has a schema to itself, and the names that its tables have where it has none. */
  ledger: { hasOwnSchema: boolean; tables: string[] }
  /** Whether any table but that of the tenants has a row. Undefined where that is not known. */
  hasRows?: boolean
}

/** Guesses the settings from the names of the tables and their columns. */
export async function discover({ database }: Context): Promise<Discovery> {
  const tables = await database.read(async ({ dialect, query }) =>
    dialect.describe(query, await dialect.tableNames(query)),
  )
  const tenancy = guessTenancy(tables)
  const others = tables.filter(({ label }) => label !== tenancy?.table)
  const hasRows = await database
    .read(async ({ dialect, query }) => (await dialect.nonEmpty(query, others)).size > 0)
    // The role may see a table and yet not read it.
    .catch((error: unknown) => (error instanceof DatabaseFailure ? undefined : Promise.reject(error)))
  const { place, ledgerTable, sharedTables = [] } = database.dialect
  return {
    tables: tables.map(({ label }) => label),
    tenancy,
    references: guessReferences(tables, tenancy?.column),
    ledger: {
      hasOwnSchema: place.schema === undefined && ledgerTable('site').schema === place.name,
      tables: [...LEDGER_TABLES.map((name) => `${place.name}_${name}`), ...sharedTables],
    },
    hasRows,
  }
}

/** The same from a Prisma schema, in its names. Its relations say what the references are. */
export function discoverInPrisma(schema: PrismaSchema): Discovery {
  const tables = outlineOf(schema)
  const { hasOwnSchema, sharedTables } = layoutFor(schema.provider)
  return {
    tables: tables.map(({ label }) => label),
    tenancy: guessTenancy(tables),
    references: {},
    ledger: {
      hasOwnSchema,
      tables: [...LEDGER_TABLES.map((name) => `${DEFAULT_LEDGER}_${name}`), ...sharedTables],
    },
  }
}

/** `role` for `role_id` and `roleId`. */
function stemOf(column: string): string {
  return looseName(column).replace(/id$/, '')
}

function isNamedAfter(word: string, { name }: TableFacts): boolean {
  return [word, `${word}s`, `${word}es`, word.replace(/y$/, 'ies')].includes(looseName(name))
}

/** The tenant column is the one, named like a tenant, that the most tables have. */
function guessTenancy(tables: readonly TableFacts[]): Discovery['tenancy'] {
  const holders = tables.flatMap((table) =>
    table.columns.flatMap(({ name }, at) => {
      const word = stemOf(name)
      const isOwnId = String(table.primaryKey) === String(at)
      return word !== looseName(name) && TENANT_WORDS.test(word) && !isOwnId ? [{ table, name, word, at }] : []
    }),
  )
  const [best] = [...groupBy(holders, ({ word }) => word).values()].sort((one, other) => other.length - one.length)
  if (!best?.[0]) return undefined
  const [key] = best.flatMap(({ table, at }) =>
    table.foreignKeys.filter(({ columns }) => String(columns) === String(at)),
  )
  const { word, name } = best[0]
  const source = tables.find((table) =>
    key ? table.name === key.target.name && table.schema === key.target.schema : isNamedAfter(word, table),
  )
  const id =
    key?.targetColumns[0] ??
    (source?.primaryKey.length === 1 ? columnAt(source, source.primaryKey[0] as number).name : undefined)
  return { column: name, table: source?.label, id, usedBy: best.map(({ table }) => table.label) }
}

function guessReferences(tables: readonly TableFacts[], tenantColumn: string | undefined): Discovery['references'] {
  const targetOf = (table: TableFacts, at: number): TableFacts | undefined => {
    const { name, type } = columnAt(table, at)
    const word = stemOf(name)
    // Beside `subject_type`, a `subject_id` may be a row of any table.
    const isPolymorphic = table.columns.some((other) => looseName(other.name) === `${word}type`)
    const isDeclared = table.foreignKeys.some(({ columns }) => columns.includes(at))
    if (!isNamedLikeReference(name) || name === tenantColumn || isPolymorphic || isDeclared) return undefined
    const fits = (other: TableFacts): boolean =>
      other.primaryKey.length === 1 &&
      !(other === table && other.primaryKey[0] === at) &&
      columnAt(other, other.primaryKey[0] as number).type.kind === type.kind
    const [target, ...others] = tables.filter((other) => isNamedAfter(word, other) && fits(other))
    return others.length === 0 ? target : undefined
  }
  return Object.fromEntries(
    tables.flatMap((table) => {
      const found = table.columns.flatMap(({ name }, at) =>
        [targetOf(table, at) ?? []].flat().map(({ label }) => [name, label]),
      )
      return found.length > 0 ? [[table.label, Object.fromEntries(found)]] : []
    }),
  )
}
