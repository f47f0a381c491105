import { randomUUID } from 'node:crypto'
import type { ProblemCode } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { invalidSettings } from '../../settings.js'
import { matchColumn } from '../../table/names.js'
import {
  type Column,
  columnAt,
  columnIndex,
  isUniqueEverywhere,
  type Reference,
  type Table,
  type TableFacts,
  type TableName,
  type Tenancy,
  tenantColumn,
} from '../../table/table.js'
import { columnInSettings, configuredColumn, type NamedSettings } from './columns.js'

/** A foreign key, declared by the database or by the settings. */
type Key = Reference & { targetColumns: string[] }

export interface Conventions {
  settings: NamedSettings
  /** The site's tenant column, or null for the table of tenants itself. */
  tenantColumn: string | null
  /** The key of the first dataset for the table, which stands in for an id where the table has no unique key at all. */
  fallbackId: readonly string[]
  /** Undefined for a table that is being described itself, as in a cycle. */
  tableAt(label: string): Table | undefined
  /** The table that a name in the settings means. */
  outlineOf(name: string): TableFacts | undefined
  labelOf(name: TableName): string | undefined
}

/** Makes a `Table` from what introspection found, the conventional names of its columns, and the settings. */
export function describeExisting(facts: TableFacts, conventions: Conventions): Table {
  const { settings } = conventions
  const role = (
    setting: 'tenantColumn' | 'softDelete' | 'owner' | 'createdAt' | 'updatedAt',
    usual: string | null,
    suits = (_: Column): boolean => true,
  ): number | undefined => {
    const name = settings[setting]
    if (typeof name === 'string') return configuredColumn(facts, name, `tables.${settings.name}.${setting}`)
    const at = name === null || usual === null ? undefined : columnInSettings(facts, usual)
    return at !== undefined && !columnAt(facts, at).generated && suits(columnAt(facts, at)) ? at : undefined
  }
  // Where the settings map the tenant column to one that is missing, the table must not pass for a global one.
  for (const [name, { column = name }] of Object.entries(settings.columns ?? {}))
    if (settings.tenantColumn === undefined && name === conventions.tenantColumn)
      configuredColumn(facts, column, `tables.${settings.name}.columns.${name}`)
  const tenant = role('tenantColumn', conventions.tenantColumn)
  const isGlobal = settings.tenantColumn === null || conventions.tenantColumn === null
  const keys = [
    ...facts.foreignKeys.flatMap(({ target, ...key }) => {
      const object = conventions.labelOf(target)
      return object === undefined ? [] : [{ ...key, object, enforced: true }]
    }),
    ...configuredReferences(facts, conventions),
  ]
  const tenancy: Tenancy =
    tenant !== undefined
      ? { by: 'column', column: tenant }
      : isGlobal
        ? { by: 'nothing' }
        : tenancyByParent(facts, keys, conventions)
  return {
    ...facts,
    declared: false,
    alias: settings.table === undefined ? undefined : settings.name,
    id: idColumns(facts, tenant, conventions.fallbackId),
    makeId: settings.generator(),
    tenancy,
    references: keys.flatMap((key) => withoutTenant(key, tenant)),
    secrets: (settings.secret ?? []).map((name) => configuredColumn(facts, name, `tables.${settings.name}.secret`)),
    owner: role('owner', 'owner_id'),
    createdAt: role('createdAt', 'created_at', holdsTime),
    updatedAt: role('updatedAt', 'updated_at', holdsTime),
    softDelete: role('softDelete', 'deleted_at'),
  }
}

/**
 * Makes ids for a column: as the table says, or else UUIDs. A column such as Django's `char(32)` gets them without
 * dashes.
 */
export function idMaker(table: Table, { type }: Column): () => string {
  const isShort = type.kind === 'text' && (type.maxLength ?? 36) < 36
  return table.makeId ?? (isShort ? () => randomUUID().replaceAll('-', '') : randomUUID)
}

function holdsTime({ type }: Column): boolean {
  return type.kind === 'integer' ? type.epoch !== undefined : ['timestamp', 'date', 'text'].includes(type.kind)
}

function idColumns(facts: TableFacts, tenant: number | undefined, fallback: readonly string[]): number[] {
  if (facts.primaryKey.length > 0) return facts.primaryKey
  const whole = facts.uniqueKeys.filter((key) => !key.partial).map((key) => key.columns)
  const required = whole.find((columns) => columns.every((column) => !columnAt(facts, column).nullable))
  const named = fallback.flatMap((name) => matchColumn(name, facts.columns))
  const key = named.length > 0 && tenant !== undefined && !named.includes(tenant) ? [tenant, ...named] : named
  return (
    required ??
    whole.find(
      (columns) => columns.length > 1 && columns.every((column) => column === tenant || named.includes(column)),
    ) ??
    key
  )
}

/**
 * For a table with no tenant column: the parent that its rows get their tenant from, if any. A parent whose rows all
 * have a tenant is preferred to one that also holds global rows.
 */
function tenancyByParent(facts: TableFacts, keys: readonly Key[], { settings, tableAt }: Conventions): Tenancy {
  const options = keys.flatMap(({ columns, object, targetColumns, enforced }) => {
    const parent = columns.every((column) => !columnAt(facts, column).nullable) ? tableAt(object) : undefined
    if (!parent || parent.tenancy.by === 'nothing') return []
    return [
      {
        by: 'parent' as const,
        enforced,
        columns,
        parent,
        parentColumns: targetColumns.flatMap((name) => columnIndex(parent, name) ?? []),
      },
    ]
  })
  const telling = options.filter(
    ({ enforced, parent, parentColumns }) => enforced || isUniqueEverywhere(parent, parentColumns),
  )
  const [vague] = telling.length === 0 ? options : []
  if (vague) {
    const message = `each tenant's ${vague.parent.label} may have the same value, so nothing tells whose a row of ${facts.label} is`
    const hint =
      'Refer to a column that is unique across tenants or, if the table is global, set its tenantColumn to null.'
    throw invalidSettings([{ code: 'INVALID_SETTINGS', path: `tables.${settings.name}.references`, message, hint }])
  }
  return telling.find(({ parent }) => !mayBeGlobal(parent)) ?? telling[0] ?? { by: 'nothing' }
}

function mayBeGlobal(table: Table): boolean {
  if (table.tenancy.by === 'parent') return mayBeGlobal(table.tenancy.parent)
  const column = tenantColumn(table)
  return column === undefined || columnAt(table, column).nullable
}

/** Seedkeep fills in the tenant column, so a key on it and one more column is a reference in that one. */
function withoutTenant(key: Key, tenant: number | undefined): Reference[] {
  const isOwn = (_: unknown, at: number): boolean => key.columns[at] !== tenant
  const columns = key.columns.filter(isOwn)
  return columns.length === 0 ? [] : [{ ...key, columns, targetColumns: key.targetColumns.filter(isOwn) }]
}

/** `roles.id` may be a table and its column, or a schema and its table. This gives the first reading. */
export function splitTarget(target: string): { table: string; column?: string } {
  const dot = target.lastIndexOf('.')
  return dot < 0 ? { table: target } : { table: target.slice(0, dot), column: target.slice(dot + 1) }
}

/** One column's name, or several with commas between them. */
function columnList(table: TableFacts, names: string, path: string): number[] {
  const parts = matchColumn(names, table.columns).length > 0 ? [names] : names.split(',')
  return parts.map((name) => configuredColumn(table, parts.length > 1 ? name.trim() : name, path))
}

/** The `references` setting as foreign keys. One that the database declares too is left to the database's. */
function configuredReferences(facts: TableFacts, { settings, outlineOf, tenantColumn }: Conventions): Key[] {
  return Object.entries(settings.references ?? {}).flatMap(([name, written]) => {
    const path = `tables.${settings.name}.references.${name}`
    const columns = columnList(facts, name, path)
    const named = outlineOf(written) ? { table: written, column: undefined } : splitTarget(written)
    const target = outlineOf(named.table)
    const refuse = (code: ProblemCode, message: string): Error => invalidSettings([{ code, path, message }])
    if (!target) throw refuse('UNKNOWN_OBJECT', `the database has no table ${quoted(named.table)}`)
    const isTenants = (at: number): boolean => matchColumn(tenantColumn ?? '', target.columns).includes(at)
    const id = target.primaryKey.length === 1 ? target.primaryKey : target.primaryKey.filter((at) => !isTenants(at))
    const at = named.column === undefined ? id : columnList(target, named.column, path)
    const size = columns.length === 1 ? 'one column' : `${columns.length} columns`
    if (at.length !== columns.length)
      throw refuse(
        'INVALID_SETTINGS',
        `${target.label} has no primary key of ${size}: write ${target.label}.${columns.map(() => 'COLUMN')}`,
      )
    if (facts.foreignKeys.some((key) => String(key.columns) === String(columns))) return []
    return [
      {
        columns,
        object: target.label,
        targetColumns: at.map((one) => columnAt(target, one).name),
        enforced: false,
      },
    ]
  })
}
