import { createHash } from 'node:crypto'
import type { DeclaredIndex } from '../../catalog/declared-table.js'
import type { DeclaredObject, Definition } from '../../package/definition.js'
import { SYSTEM_COLUMNS } from '../../package/field-types.js'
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
      .map(({ fields, unique }) => ({ columns: perTenant(fields), unique })),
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
