import { isLink } from '../../../catalog/catalog.js'
import { unique } from '../../../collections.js'
import type { Session } from '../../../database/dialect.js'
import type { Context } from '../../../engine/context.js'
import { resolveTarget } from '../../../engine/plan/target.js'
import { readTenantSet, refuseUnknown } from '../../../engine/plan/tenants.js'
import { SeedkeepError } from '../../../errors/error.js'
import { didYouMean, quoted } from '../../../errors/wording.js'
import { type DeclaredState, readSite } from '../../../ledger/site.js'
import { LABEL } from '../../../package/definition.js'
import { assertVisible, SiteTables, tablesInSettings } from '../../../schema/site-tables.js'
import { tryJson } from '../../../table/encode.js'
import type { JsonObject } from '../../../table/json.js'
import {
  type Column,
  columnAt,
  columnIndex,
  isSoftDeleted,
  type Row,
  rowId,
  type Table,
  type Value,
} from '../../../table/table.js'
import { notFound } from '../../selection.js'
import { authoredColumns, chooseKey, isSecret } from './keys.js'

/** One table's rows as records, in canonical text. */
export interface ExportedDataset {
  object: string
  key: string[]
  /** A reference is a text column of keys, or a JSON one of lists of them. */
  columns: Pick<Column, 'name' | 'type' | 'default'>[]
  records: Row[]
  references: ExportedReference[]
  secrets: string[]
  /** The columns that a package fills with `ref()`. Their ids are this tenant's, and mean nothing in another. */
  refs: string[]
  /** The object's definition, if a package declared it. */
  declaration?: JsonObject
}

export interface ExportedReference {
  column: string
  object: string
  /** It holds one key, and not a list of them. */
  isSingle: boolean
  /** A row can't be without it. */
  isRequired: boolean
  /** The row that it refers to is the tenant's own, and no global one. */
  isWithinTenant: boolean
}

interface Source {
  table: Table
  rows: Row[]
  key: number[] | undefined
}

export function exportTables(
  context: Context,
  names: readonly string[],
  tenant: string | undefined,
): Promise<ExportedDataset[]> {
  return context.database.read(async (session) => {
    const { state, format } = await readSite(session)
    const { tenantSource } = context.settings
    const facts = await session.dialect.describe(session.query, [
      ...names,
      ...tablesInSettings(context.settings),
      ...state.declared.map(({ name }) => name),
      ...(tenantSource ? [tenantSource.table] : []),
    ])
    const tables = new SiteTables(context, session.dialect, facts, state, new Map())
    const wanted: Table[] = []
    for (const name of names) {
      const table = tables.find(name)
      if (!table)
        throw notFound(
          `There is no table ${quoted(name)}.`,
          didYouMean(name, await session.dialect.tableNames(session.query)),
        )
      wanted.push(table)
    }
    const referred = wanted.flatMap(({ references }) => references.flatMap(({ object }) => tables.find(object) ?? []))
    const among = wanted.some(({ tenancy }) => tenancy.by !== 'nothing')
      ? await whichTenant(session, tables, format > 0, tenant)
      : null
    const sources = new Map<string, Source>()
    for (const table of unique([...wanted, ...referred])) {
      const rows = await rowsOf(session, table, among)
      const key = chooseKey(table, rows, referred.includes(table))
      // A table that is not exported is looked up by a text that names its rows, or else by id.
      const isFindable =
        wanted.includes(table) ||
        (key &&
          (columnAt(table, key[0] as number).name.toLowerCase() === 'name' ||
            table.uniqueKeys.some(({ columns }) => columns.includes(key[0] as number))))
      if (isFindable) sources.set(table.label, { table, rows, key })
    }
    const refs = state.packages.some(({ refersTo }) => refersTo)
      ? await columnsWithRefs(session, context)
      : new Map<string, string[]>()
    return unique(wanted).map((table) => ({
      refs: refs.get(table.label) ?? [],
      ...toDataset(
        sources.get(table.label) as Source,
        (name) => sources.get(tables.find(name)?.label ?? ''),
        state.declared.find(({ name }) => name === table.label),
      ),
    }))
  })
}

/** By table, the columns that hold links and are no references. */
async function columnsWithRefs(session: Session, context: Context): Promise<Map<string, string[]>> {
  const { packages } = await resolveTarget(session, context, { incoming: [] })
  const found = new Map<string, string[]>()
  for (const { table, records } of packages.flatMap(({ release }) => release.catalog.datasets))
    for (const [at, { name }] of table.columns.entries())
      if (
        !table.references.some(({ columns }) => columns.includes(at)) &&
        records.some(({ cells }) => isLink(cells[at]))
      )
        found.set(table.label, unique([...(found.get(table.label) ?? []), name]))
  return found
}

async function whichTenant(
  session: Session,
  tables: SiteTables,
  hasLedger: boolean,
  named: string | undefined,
): Promise<string> {
  const found = await readTenantSet(session, tables, hasLedger, named === undefined ? undefined : [named])
  // With Seedkeep's own list, a tenant may have rows long before it is listed.
  if (named !== undefined && found.unknown.length > 0 && tables.context.settings.tenantSource)
    await refuseUnknown(session, tables, hasLedger, [named])
  const id = found.tenants.length === 1 ? found.tenants[0]?.id : named
  if (id === undefined)
    throw new SeedkeepError('INVALID_REQUEST', 'These rows belong to tenants: name one with --tenant.')
  return id
}

async function rowsOf(session: Session, table: Table, among: string | null): Promise<Row[]> {
  assertVisible(table)
  const rows = (await session.dialect.findRows(session.query, table, [], [{ among, values: [] }])).get(0) ?? []
  const order =
    table.declared && table.createdAt !== undefined
      ? [table.createdAt, ...table.columns.keys()].filter((column) => !table.id.includes(column))
      : table.id
  const { compare } = new Intl.Collator('en', { numeric: true })
  return rows
    .filter((row) => !isSoftDeleted(table, row))
    .sort((one, other) =>
      order.reduce((verdict, column) => verdict || compare(one[column] ?? '', other[column] ?? ''), 0),
    )
}

function keyOfRow({ table, key }: Source, row: Row): Value {
  return key ? (row[key[0] as number] ?? null) : `${table.name}-${rowId(table, row)}`
}

function toDataset(
  source: Source,
  sourceOf: (object: string) => Source | undefined,
  declared: DeclaredState | undefined,
): Omit<ExportedDataset, 'refs'> {
  const { table, rows, key } = source
  const fields = declared?.columns.filter(({ retired }) => !retired)
  const columns = authoredColumns(table).filter(
    (column) => fields?.some(({ name }) => name === columnAt(table, column).name) ?? true,
  )
  const readers = columns.map((column) => columnReader(table, column, sourceOf))
  const label = key ? [] : [{ name: LABEL, type: { kind: 'text' } as const }]
  const definitions = fields?.map(({ name, type, multiple, reference }) => [
    name,
    { type, multiple: multiple || undefined, reference },
  ])
  return {
    object: table.label,
    key: key?.map((column) => columnAt(table, column).name) ?? [LABEL],
    columns: [...label, ...readers.map(({ column }) => column)],
    records: rows.map((row) => [
      ...label.map(() => keyOfRow(source, row)),
      ...readers.map(({ read }, at) => read(row[columns[at] as number] ?? null)),
    ]),
    references: table.references.flatMap((reference) => {
      const [first, target] = [reference.columns[0] as number, sourceOf(reference.object)]
      const { name, nullable } = columnAt(table, first)
      // A composite foreign key is written as values, and a column that is left out refers to nothing.
      if (!target || reference.columns.length > 1 || !columns.includes(first)) return []
      return {
        column: name,
        object: target.table.label,
        isSingle: !reference.many,
        isRequired: !nullable || fields?.find((field) => field.name === name)?.type === 'master_detail',
        isWithinTenant: table.tenancy.by !== 'nothing' && target.table.tenancy.by !== 'nothing',
      }
    }),
    secrets: table.columns.filter((_, column) => isSecret(table, column)).map(({ name }) => name),
    declaration: definitions && {
      name: table.label,
      fields: Object.fromEntries(definitions),
      tenancy: declared?.global ? { enabled: false } : undefined,
    },
  }
}

/** An id that names no row that can be found by key stays an id. */
function columnReader(
  table: Table,
  at: number,
  sourceOf: (object: string) => Source | undefined,
): { column: ExportedDataset['columns'][number]; read(value: Value): Value } {
  const column = columnAt(table, at)
  const reference = table.references.find(({ columns }) => String(columns) === String(at))
  const target = reference && sourceOf(reference.object)
  if (!reference || !target) return { column, read: (value) => value }
  const referenced = columnIndex(target.table, reference.targetColumns?.[0] ?? '') ?? (target.table.id[0] as number)
  const keys = new Map(target.rows.map((row) => [row[referenced], keyOfRow(target, row)]))
  const keyOf = (id: string): Value =>
    keys.get(id) ?? (reference.enforced || target.table.tenancy.by === 'nothing' ? id : null)
  if (!reference.many)
    return { column: { ...column, type: { kind: 'text' } }, read: (id) => (id === null ? null : keyOf(id)) }
  return {
    column,
    read: (ids) =>
      ids === null ? null : JSON.stringify([tryJson(ids)].flat().flatMap((id) => keyOf(String(id)) ?? [])),
  }
}
