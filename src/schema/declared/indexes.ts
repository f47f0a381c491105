import { createHash } from 'node:crypto'
import type { DeclaredIndex } from '../../catalog/declared-table.js'
import type { DeclaredObject, Definition } from '../../package/definition.js'
import { expressionSource } from '../../package/expression.js'
import { SYSTEM_COLUMNS } from '../../package/field-types.js'
import { isJsonObject, type JsonObject } from '../../table/json.js'
import { withSuffix } from './names.js'

/** The package's own indexes, and those for what the engine looks up: a tenant's rows, keys, and references. */
export function wantedIndexes(object: DeclaredObject, { datasets }: Definition): DeclaredIndex[] {
  const storageOf = (name: string): string | undefined => object.fields.get(name)?.storage ?? SYSTEM_COLUMNS.get(name)
  const isPlain = (name: string): boolean => !['json', 'list', undefined].includes(storageOf(name))
  const perTenant = (fields: string[]): string[] => [
    ...new Set(object.global ? fields : ['organization_id', ...fields]),
  ]
  const keys = datasets
    .filter(({ object: name, mode, key }) => name === object.name && mode !== 'insert' && !key.includes('id'))
    .map(({ key }) => key.filter(isPlain))
  const wanted = [
    ...object.indexes
      .filter(({ fields }) => fields.every(storageOf))
      .flatMap(({ fields, unique }) => [
        { columns: perTenant(fields), unique: Boolean(unique) },
        // The one per tenant stays beside it. That serves lookups, and holds where this one can't be built.
        ...(unique === 'global' && !fields.includes('organization_id') ? [{ columns: fields, unique: true }] : []),
      ]),
    ...[...keys, []].map((key) => ({ columns: perTenant(key), unique: false })),
    ...[...object.fields.values()]
      .filter(({ name, reference }) => reference && isPlain(name))
      .map(({ name }) => ({ columns: [name], unique: false })),
  ].toSorted((one, other) => Number(other.unique) - Number(one.unique) || other.columns.length - one.columns.length)

  const indexes: DeclaredIndex[] = []
  for (const { columns, unique } of wanted) {
    const isServed = indexes.some(
      (index) =>
        columns.every((name, at) => index.columns[at] === name) && (!unique || index.columns.length === columns.length),
    )
    if (columns.length === 0 || isServed) continue
    const digest = createHash('sha256')
      .update(JSON.stringify([object.name, columns, unique]))
      .digest('hex')
      .slice(0, 8)
    const stem = [object.name, ...columns.filter((name) => columns.length === 1 || name !== 'organization_id')].join(
      '_',
    )
    indexes.push({ name: withSuffix(stem, `_${digest}`), columns, unique })
  }
  return indexes
}

/** A unique index that compares one tenant's rows with another's. */
export function spansTenants({ global }: { global: boolean }, { unique, columns }: DeclaredIndex): boolean {
  return unique && !global && !columns.includes('organization_id')
}

/** Some record has the same values in these fields for every tenant that gets it. */
export function shipsAlike(object: DeclaredObject, { datasets }: Definition, names: readonly string[]): boolean {
  const isAlike = (record: JsonObject, name: string): boolean => {
    const field = object.fields.get(name)
    const value = record[name] === undefined ? field?.default : record[name]
    const isOwn =
      name === 'id' ||
      field?.reference !== undefined ||
      (isJsonObject(value) && value.dialect === 'ref') ||
      /\bos\.org\b/.test(expressionSource(value) ?? '')
    return value !== undefined && value !== null && !isOwn
  }
  return datasets
    .filter((dataset) => dataset.object === object.name && dataset.scope !== 'global')
    .some(({ records, spelled }) =>
      // A file's headers need not be the fields' own names, so its records are taken to give them all.
      spelled ? records.length > 0 : records.some((record) => names.every((name) => isAlike(record, name))),
    )
}
