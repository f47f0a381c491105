import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { tryJson } from '../table/encode.js'
import { isJsonObject, type Json } from '../table/json.js'
import { isInteger } from '../table/numbers.js'
import { columnAt, tenantColumn } from '../table/table.js'
import { isNamedLikeReference, referenceHint } from './binding.js'
import { type BoundDataset, placeOf, type ShippedRecord } from './catalog.js'
import { unwrapReference } from './cells.js'

/** A record that a value seems to mean, by its key, or by a shipped id that most tenants don't get. */
interface Meant {
  record: ShippedRecord
  by: 'key' | 'id'
}

/** Advice on values that look like references, and are stored as they stand. It names the first in each column. */
export function undeclaredReferences(datasets: readonly BoundDataset[], all: readonly BoundDataset[]): Problem[] {
  const indexes = new Map<Meant['by'], Map<string, ShippedRecord>>()
  const find = (by: Meant['by'], value: string, own: ShippedRecord): Meant | undefined => {
    const record = getOrAdd(indexes, by, () => indexBy(all, by)).get(value)
    return record && record.identity !== own.identity ? { record, by } : undefined
  }
  return datasets.flatMap((dataset) => {
    const { table, records, dropped } = dataset
    const withJson = columnsWithJson(dataset)
    return [...table.columns.keys()].flatMap((column): Problem[] => {
      const { name, type } = columnAt(table, column)
      const holdsJson = withJson.has(column) && (type.kind === 'json' || (type.kind === 'text' && type.holdsJson))
      const isNamed = isNamedLikeReference(name) && String(table.id) !== String(column)
      if (dropped || (!holdsJson && !isNamed) || table.secrets.includes(column)) return []
      for (const record of records) {
        const value = record.cells[column]
        if (typeof value !== 'string') continue
        const json = holdsJson && looksLikeJson(value) ? tryJson(value) : undefined
        const isWrapped = json !== undefined && [json].flat().some((element) => unwrapReference(element) !== element)
        const meant =
          json === undefined
            ? isNamed && (find('id', value, record) ?? find('key', value, record))
            : textsIn(json)
                .map((text) => (isInteger(text) ? undefined : find('id', text, record)))
                .find(Boolean)
        if (!meant && !isWrapped) continue
        const target = meant ? meant.record.dataset.table.label : undefined
        const what = !meant
          ? '{ externalId } is stored as it stands, since the column is no reference'
          : meant.by === 'key'
            ? `${quoted(value)} is the key of a record of ${target}, and is stored as it stands`
            : `it holds the shipped id of a record of ${target}, whose row has another id in all tenants but one`
        const hint =
          meant && json !== undefined
            ? `Write ref('${target}', KEY) in its place.`
            : referenceHint(table, column, target)
        return [{ code: 'UNDECLARED_REFERENCE', ...placeOf(record), field: name, message: what, hint }]
      }
      return []
    })
  })
}

function looksLikeJson(value: string): boolean {
  const first = value[0]
  return first === '[' || first === '{' || first === '"'
}

/** One pass over the records finds them, where any text column may hold JSON and few do. */
function columnsWithJson({ records }: BoundDataset): Set<number> {
  const columns = new Set<number>()
  for (const { cells } of records)
    for (let column = 0; column < cells.length; column++) {
      const value = cells[column]
      if (typeof value === 'string' && looksLikeJson(value)) columns.add(column)
    }
  return columns
}

/**
 * The records by their key or their shipped id. It leaves out a key that is also the row's id, and an id that is the
 * same in every tenant, since storing those as they stand is right.
 */
function indexBy(datasets: readonly BoundDataset[], by: Meant['by']): Map<string, ShippedRecord> {
  const index = new Map<string, ShippedRecord>()
  for (const { table, key, global, dropped, records } of datasets) {
    const isShared = !global && table.id.length === 1 && table.id[0] !== tenantColumn(table)
    const columns = by === 'id' ? (isShared ? table.id : []) : key.filter((column) => !table.id.includes(column))
    for (const record of dropped || columns.length !== 1 || (by === 'key' && key.length > 1) ? [] : records) {
      const value = record.cells[columns[0] as number]
      if (typeof value === 'string' && !index.has(value)) index.set(value, record)
    }
  }
  return index
}

function textsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value]
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(textsIn) : []
}
