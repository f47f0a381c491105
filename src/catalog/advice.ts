import type { Problem } from '../errors/problem.js'
import { quoted, suggestOrList } from '../errors/wording.js'
import type { DeclaredObject, Field } from '../package/definition.js'
import { SYSTEM_COLUMNS } from '../package/field-types.js'
import { tryJson } from '../table/encode.js'
import { columnIndex } from '../table/table.js'
import { type BoundDataset, placeOf, shippedOrDefault } from './catalog.js'

/**
 * Warnings about records that are seeded all the same. Each kind of fault in a field is reported once, at its first
 * record.
 */
export function adviseOn(dataset: BoundDataset, declared: DeclaredObject): Problem[] {
  return [...declared.fields.values()].flatMap((field) => {
    const column = columnIndex(dataset.table, field.name)
    if (column === undefined || !field.storage) return []
    return [...missingValues(dataset, field, column), ...unknownOptions(dataset, field, column)]
  })
}

function missingValues(dataset: BoundDataset, field: Field, column: number): Problem[] {
  const isFilledIn = field.type === 'autonumber' || SYSTEM_COLUMNS.has(field.name) || dataset.authored.mode === 'update'
  if (!field.required || isFilledIn) return []
  const [first, ...others] = dataset.records.filter((record) => shippedOrDefault(record, column) === null)
  if (!first) return []
  return [
    {
      code: 'MISSING_REQUIRED',
      ...placeOf(first),
      field: field.name,
      message: `a required value is missing${also(others.length)}`,
    },
  ]
}

function unknownOptions(dataset: BoundDataset, { name, options, storage }: Field, column: number): Problem[] {
  if (!options) return []
  const strays = new Map<string, { at: number; others: number }>()
  for (const { cells, index } of dataset.records) {
    const shipped = cells[column]
    if (typeof shipped !== 'string') continue
    for (const value of storage === 'list' ? [tryJson(shipped)].flat().map(String) : [shipped]) {
      const stray = strays.get(value)
      if (stray) stray.others++
      else if (!options.includes(value)) strays.set(value, { at: index, others: 0 })
    }
  }
  return [...strays].map(([value, { at, others }]) => ({
    code: 'UNKNOWN_OPTION',
    ...placeOf(dataset.records[at] as BoundDataset['records'][number]),
    field: name,
    message: `${quoted(value)} is not one of the options${also(others)}`,
    hint: suggestOrList(value, options),
  }))
}

function also(others: number): string {
  return others === 0 ? '' : ` (and in ${others} more ${others === 1 ? 'record' : 'records'})`
}
