import { groupBy, unique } from '../collections.js'
import { CONDITION, type Dataset, type Definition, FORMER_KEYS, isSystemObject, LABEL } from '../package/definition.js'
import { withExtensions } from '../package/extensions.js'
import { valueTypeOf } from '../package/field-types.js'
import { parentsOf } from '../package/modes.js'
import { looseName } from '../table/names.js'
import { type Column, type Table, UNKNOWN_STORAGE } from '../table/table.js'
import type { Tables } from './catalog.js'
import { columnsOf, describeDeclared, IDEAL_TYPES } from './declared-table.js'

/** Tables to check packages against when there is no database: the declared ones, and for the rest, ones that take anything. */
export function standInTables(definitions: readonly Definition[]): Tables {
  const tables = new Map<string, Table>()
  for (const [name, datasets] of groupBy(
    definitions.flatMap(({ datasets }) => datasets),
    ({ object }) => object,
  )) {
    // Whether its rows are skipped depends on the database.
    if (!isSystemObject(name)) tables.set(name, anythingTable(name, datasets))
  }
  for (const object of definitions.flatMap((definition) => [
    ...withExtensions(definition, definitions).objects.values(),
  ])) {
    tables.set(
      object.name,
      describeDeclared(
        object.name,
        { global: object.global, columns: columnsOf(object, IDEAL_TYPES), indexes: [] },
        IDEAL_TYPES,
      ),
    )
  }
  return { find: (name) => tables.get(name), changesSince: () => [], typeOf: valueTypeOf }
}

/** A part of a composite key that no record gives is taken for the tenant column. */
function anythingTable(name: string, datasets: readonly Dataset[]): Table {
  const given = new Set<string>()
  for (const { records } of datasets)
    for (const record of records) for (const field of Object.keys(record)) given.add(field)
  const loose = new Set([...given].map(looseName))
  const settings = datasets.flatMap(({ key, applyOn, merges, onRemove }) => [
    ...key,
    ...applyOn.keys(),
    ...[...merges].flatMap(([name, merge]) => [name, ...parentsOf(merge)]),
    ...(typeof onRemove === 'object' ? Object.keys(onRemove.set) : []),
  ])
  const tenant =
    datasets
      .flatMap(({ key }) => (key.length > 1 ? key : []))
      .find((field) => field !== LABEL && !loose.has(looseName(field))) ?? '\0tenant'
  const inOneRecord = (names: string[]): boolean =>
    datasets.some(({ records }) => records.some((record) => names.every((field) => field in record)))
  const spellings = groupBy(
    unique([tenant, ...given, ...settings]).filter((field) => ![LABEL, FORMER_KEYS, CONDITION].includes(field)),
    looseName,
  )
  const names = [...spellings.values()].flatMap((same) =>
    same.length > 1 && inOneRecord(same) ? same : same.slice(0, 1),
  )
  const columns = names.map(
    (name): Column => ({ name, type: { kind: 'text', holdsJson: true }, storage: UNKNOWN_STORAGE, nullable: true }),
  )
  const facts = {
    name,
    label: name,
    columns,
    primaryKey: [],
    uniqueKeys: [],
    foreignKeys: [],
    hasTriggers: false,
    reusesIds: false,
    hidesRows: false,
  }
  return { ...facts, declared: false, id: [], tenancy: { by: 'column', column: 0 }, references: [], secrets: [] }
}
