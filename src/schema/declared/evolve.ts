import { columnsOf, type DeclaredColumn, type DeclaredIndex } from '../../catalog/declared-table.js'
import {
  compareFields,
  type FieldComparison,
  type RenamedField,
  type RetypedField,
  retyping,
} from '../../compare/fields.js'
import { type Dialect, type SchemaStep, typesIn } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import type { DeclaredState } from '../../ledger/site.js'
import { type Conversion, convert } from '../../package/column-changes.js'
import type { DeclaredObject, Definition } from '../../package/definition.js'
import { SYSTEM_COLUMNS } from '../../package/field-types.js'
import { type Column, columnIndex, type Table, type TableFacts } from '../../table/table.js'
import { BACKUP_MARK, declaredTable } from '../site-tables.js'
import { shipsAlike, spansTenants, wantedIndexes } from './indexes.js'
import { withSuffix } from './names.js'

/** What it takes to bring one declared table from its installed shape to the incoming one. */
export interface Evolution {
  object: DeclaredObject
  /** The table as it is now, if it is there. */
  before: Table | undefined
  state: DeclaredState
  /** How many of `state.changes` the table has been through already. */
  changesBefore: number
  /** Without those that create unique indexes, which depend on the rows. */
  steps: SchemaStep[]
  newUniqueIndexes: DeclaredIndex[]
  fields: FieldComparison
  /** Fields that come back after their removal are here too. */
  retyped: Retyping[]
  warnings: Problem[]
}

export interface Retyping extends RetypedField {
  /** The column's name before the run. */
  column: string
  conversion?: Conversion
}

export interface Installed {
  state: DeclaredState | undefined
  facts: TableFacts | undefined
  /** The version of the package. */
  version: string | undefined
}

export function evolve(
  object: DeclaredObject,
  definition: Definition,
  { state, facts, version }: Installed,
  links: readonly RenamedField[],
  dialect: Dialect,
): Evolution {
  const known = state?.columns.filter(({ name }) => !facts || columnIndex(facts, name) !== undefined) ?? []
  const installed = [...(state?.columns.filter(({ retired }) => !retired) ?? []), ...(state?.computed ?? [])]
  const next: DeclaredState = {
    name: object.name,
    package: definition.id,
    global: object.global,
    tenantField: object.tenantField,
    columns: known.map((column) => ({ ...column, retired: true })),
    computed: [...object.fields.values()]
      .filter(({ storage }) => !storage)
      .map(({ name, type, multiple }) => ({ name, type, multiple }))
      .sort(byName),
    indexes: [],
    changes: [...(state?.changes ?? [])],
  }
  const evolution: Evolution = {
    object,
    before: state && facts && declaredTable({ ...state, columns: known }, facts, dialect),
    state: next,
    changesBefore: next.changes.length,
    steps: [],
    newUniqueIndexes: [],
    fields: compareFields(installed, object, links),
    retyped: [],
    warnings: [],
  }
  const taken = new Set(facts?.columns.map(({ name }) => name))
  for (const { from, to } of evolution.fields.renamed)
    if (object.fields.get(to)?.storage) renameColumn(evolution, from, to, taken)
  for (const column of columnsOf(object, dialect.columnTypes)) placeColumn(evolution, column, taken, dialect)
  for (const change of evolution.fields.retyped) {
    if (change.category === 'destructive')
      evolution.retyped.push({ ...change, column: formerName(evolution, change.field) })
  }
  if (object.tenantField && object.tenantField !== state?.tenantField)
    evolution.steps.push({ step: 'fillColumn', name: object.tenantField, from: 'organization_id' })
  // An index that could not be built is tried again with each version.
  const indexes = facts
    ? (state?.indexes ?? []).filter(({ unbuilt }) => !unbuilt || version === definition.version)
    : []
  placeIndexes(evolution, wantedIndexes(object, definition), indexes)
  holdBackIndexes(evolution, definition)
  if (!facts)
    evolution.steps = [createTable(next, dialect), ...evolution.steps.filter(({ step }) => step === 'createIndex')]
  return evolution
}

/** The order of an object's fields is no part of a package's content, so it must not show in the state. */
function byName(one: { name: string }, other: { name: string }): number {
  return one.name < other.name ? -1 : 1
}

function formerName({ fields }: Evolution, name: string): string {
  return fields.renamed.find(({ to }) => to === name)?.from ?? name
}

/** If a removed field's column still has the new name, that column is first renamed to a backup, and keeps its data. */
function renameColumn({ state, steps }: Evolution, from: string, to: string, taken: Set<string>): void {
  const move = (column: DeclaredColumn, name: string): void => {
    steps.push({ step: 'renameColumn', from: column.name, to: name })
    state.changes.push({ column: column.name, renamedTo: name })
    column.name = name
  }
  const [column, squatter] = [from, to].map((name) => state.columns.find((column) => column.name === name))
  if (column && squatter) move(squatter, backupName(to, 'removed', taken))
  if (column) move(column, to)
}

function placeColumn(evolution: Evolution, wanted: DeclaredColumn, taken: Set<string>, dialect: Dialect): void {
  const { state, steps, object } = evolution
  const physical = ({ name, storage, default: value }: DeclaredColumn): Column => ({
    name,
    ...dialect.columnTypes(storage),
    nullable: true,
    default: { value },
  })
  const existing = state.columns.find(({ name }) => name === wanted.name)
  if (!existing) {
    state.columns.push(wanted)
    if (!SYSTEM_COLUMNS.has(wanted.name)) steps.push({ step: 'addColumn', column: physical(wanted) })
    return
  }
  const conversion = existing.storage === wanted.storage ? undefined : { from: existing.storage, to: wanted.storage }
  const retyped = retyping(object.name, existing, wanted)
  if (retyped) evolution.retyped.push({ ...retyped, column: formerName(evolution, wanted.name), conversion })
  if (conversion) {
    const backup = physical({ ...existing, name: backupName(wanted.name, existing.type, taken) })
    steps.push({ step: 'convertColumn', column: physical(wanted), backup, conversion })
    state.changes.push({ column: wanted.name, ...conversion })
  } else if (existing.default !== wanted.default) {
    if (dialect.changesDefaults) steps.push({ step: 'setDefault', column: physical(wanted) })
    else {
      const message =
        "this database cannot change a column's default: seeded rows get the new one, but the app's own inserts still get the old"
      evolution.warnings.push({
        code: 'STALE_DEFAULT',
        object: object.name,
        field: wanted.name,
        message,
        hint: `Have the app give ${quoted(wanted.name)} a value.`,
      })
    }
  }
  const initial = convert(existing.initial, conversion ? [conversion] : [], typesIn(dialect))
  state.columns[state.columns.indexOf(existing)] = { ...wanted, initial }
}

function backupName(name: string, was: string, taken: Set<string>): string {
  for (let copy = 1; ; copy++) {
    const suffix = `${BACKUP_MARK}${was}${copy === 1 ? '' : `_${copy}`}`
    const backup = withSuffix(name, suffix)
    if (taken.has(backup)) continue
    taken.add(backup)
    return backup
  }
}

function createTable(state: DeclaredState, dialect: Dialect): SchemaStep {
  for (const column of state.columns) column.initial = column.default
  return { step: 'createTable', columns: declaredTable(state, undefined, dialect).columns }
}

function placeIndexes(evolution: Evolution, wanted: DeclaredIndex[], installed: readonly DeclaredIndex[]): void {
  const moved = new Set(evolution.state.changes.slice(evolution.changesBefore).map(({ column }) => column))
  const filled = new Set(
    evolution.steps.flatMap((step) =>
      step.step === 'addColumn' ? [step.column.name] : step.step === 'fillColumn' ? [step.name] : [],
    ),
  )
  const kept = installed.filter(
    (index) =>
      wanted.some(({ name }) => name === index.name) &&
      !index.columns.some((name) => moved.has(name) || filled.has(name)),
  )
  const created = wanted.filter((index) => !kept.some(({ name }) => name === index.name))
  const needsRows = (index: DeclaredIndex): boolean => index.unique && evolution.before !== undefined
  evolution.state.indexes = wanted.map((index) => kept.find(({ name }) => name === index.name) ?? index).sort(byName)
  evolution.newUniqueIndexes = created.filter(needsRows)
  evolution.steps = [
    ...installed.filter((index) => !kept.includes(index)).map(({ name }): SchemaStep => ({ step: 'dropIndex', name })),
    ...evolution.steps,
    ...created.filter((index) => !needsRows(index)).map((index): SchemaStep => ({ step: 'createIndex', index })),
  ]
}

/**
 * A table that is in use gets a unique index across tenants only where that fails nobody. So the index starts unbuilt,
 * and is not even tried if the package's own records would break it at the next sign-up.
 */
function holdBackIndexes(evolution: Evolution, definition: Definition): void {
  const { object, state } = evolution
  for (const index of evolution.newUniqueIndexes) if (spansTenants(state, index)) index.unbuilt = true
  evolution.newUniqueIndexes = evolution.newUniqueIndexes.filter(
    ({ unbuilt, columns }) => !unbuilt || !shipsAlike(object, definition, columns),
  )
}
