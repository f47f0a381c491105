import { randomUUID } from 'node:crypto'
import type { Dialect } from '../../database/dialect.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import { invalidSettings, type TableSettings } from '../../settings.js'
import { matchName } from '../../table/names.js'
import {
  type Column,
  columnAt,
  columnIndex,
  type ForeignKey,
  type Reference,
  type Table,
  type TableFacts,
  type TableName,
  type Tenancy,
  tenantColumn,
} from '../../table/table.js'

export interface Conventions {
  dialect: Dialect
  settings: Omit<TableSettings, 'id'> & { makeId?: () => string }
  /** The site's tenant column, or null for the table of tenants itself. */
  tenantColumn: string | null
  /** The key of the first dataset for the table, which stands in for an id where the table has no unique key at all. */
  fallbackId: readonly string[]
  /** Undefined for a table that is being described itself, as in a cycle. */
  tableAt(name: TableName): Table | undefined
  labelOf(name: TableName): string | undefined
}

/** Adds to what the database says of a table what its names and the settings say. */
export function describeExisting(found: TableFacts, conventions: Conventions): Table {
  const { settings, dialect } = conventions
  const format = settings.timestamps
  const facts = format
    ? { ...found, columns: found.columns.map((column) => dialect.withTimeFormat(column, format)) }
    : found
  const role = (
    setting: 'tenantColumn' | 'softDelete' | 'owner' | 'createdAt' | 'updatedAt',
    usual: string | null,
    suits = (_: Column): boolean => true,
  ): number | undefined => {
    const name = settings[setting]
    if (typeof name === 'string') return configuredColumn(facts, name, `tables.${facts.label}.${setting}`)
    const [match, ...others] =
      name === null || usual === null ? [] : matchName(usual, facts.columns, (column) => column.name)
    return match && others.length === 0 && !match.generated && suits(match) ? facts.columns.indexOf(match) : undefined
  }
  const tenant = role('tenantColumn', conventions.tenantColumn)
  const isGlobal = settings.tenantColumn === null || conventions.tenantColumn === null
  const tenancy: Tenancy =
    tenant !== undefined
      ? { by: 'column', column: tenant }
      : isGlobal
        ? { by: 'nothing' }
        : tenancyByParent(facts, conventions)
  return {
    ...facts,
    declared: false,
    id: idColumns(facts, tenant, conventions.fallbackId),
    makeId: settings.makeId,
    tenancy,
    references: facts.foreignKeys.flatMap((key) => toReference(key, tenant, conventions)),
    secrets: (settings.secret ?? []).map((name) => configuredColumn(facts, name, `tables.${facts.label}.secret`)),
    owner: role('owner', 'owner_id'),
    createdAt: role('createdAt', 'created_at', holdsTime),
    updatedAt: role('updatedAt', 'updated_at', holdsTime),
    softDelete: role('softDelete', 'deleted_at'),
  }
}

export function idMaker(table: Table): () => string {
  return table.makeId ?? randomUUID
}

export function configuredColumn(facts: TableFacts, name: string, path: string): number {
  const names = facts.columns.map((column) => column.name)
  const [match, ...others] = matchName(name, names, String)
  if (match !== undefined && others.length === 0) return names.indexOf(match)
  throw invalidSettings([
    {
      code: 'UNKNOWN_COLUMN',
      path,
      object: facts.label,
      message: `the table has no column ${quoted(name)}`,
      hint: didYouMean(name, names),
    },
  ])
}

function holdsTime({ type }: Column): boolean {
  return type.kind === 'integer' ? type.epoch !== undefined : ['timestamp', 'date', 'text'].includes(type.kind)
}

function idColumns(facts: TableFacts, tenant: number | undefined, fallback: readonly string[]): number[] {
  if (facts.primaryKey.length > 0) return facts.primaryKey
  const whole = facts.uniqueKeys.filter((key) => !key.partial).map((key) => key.columns)
  const required = whole.find((columns) => columns.every((column) => !columnAt(facts, column).nullable))
  const named = fallback
    .flatMap((name) => matchName(name, facts.columns, (column) => column.name))
    .map((column) => facts.columns.indexOf(column))
  const key = named.length > 0 && tenant !== undefined && !named.includes(tenant) ? [tenant, ...named] : named
  return (
    required ??
    whole.find(
      (columns) => columns.length > 1 && columns.every((column) => column === tenant || named.includes(column)),
    ) ??
    key
  )
}

/** A parent whose rows all have a tenant is a surer guide than one that also holds global rows. */
function tenancyByParent(facts: TableFacts, { tableAt }: Conventions): Tenancy {
  const options = facts.foreignKeys.flatMap(({ columns, target, targetColumns }) => {
    const parent = columns.every((column) => !columnAt(facts, column).nullable) ? tableAt(target) : undefined
    if (!parent || parent.tenancy.by === 'nothing') return []
    return [
      {
        by: 'parent' as const,
        columns,
        parent,
        parentColumns: targetColumns.flatMap((name) => columnIndex(parent, name) ?? []),
      },
    ]
  })
  return options.find(({ parent }) => !mayBeGlobal(parent)) ?? options[0] ?? { by: 'nothing' }
}

function mayBeGlobal(table: Table): boolean {
  if (table.tenancy.by === 'parent') return mayBeGlobal(table.tenancy.parent)
  const column = tenantColumn(table)
  return column === undefined || columnAt(table, column).nullable
}

/** Seedkeep fills in the tenant column, so a key on it and one more column is a reference in that one. */
function toReference(
  { columns, target, targetColumns, cascades }: ForeignKey,
  tenant: number | undefined,
  { labelOf }: Conventions,
): Reference[] {
  const object = labelOf(target)
  const own = [...columns.keys()].filter((at) => columns[at] !== tenant)
  if (object === undefined || own.length === 0) return []
  return [
    {
      columns: own.map((at) => columns[at] as number),
      object,
      targetColumns: own.map((at) => targetColumns[at] as string),
      enforced: true,
      cascades,
    },
  ]
}
