import { looseName } from '../../../table/names.js'
import {
  columnAt,
  isComputedOnInsert,
  pick,
  type Row,
  type Table,
  tenantColumn,
  tupleText,
} from '../../../table/table.js'

export const KEY_NAMES = ['name', 'code', 'slug', 'key', 'email', 'title', 'sku']
const AUDIT = /^(created|updated|modified|deleted|inserted|last(update|modified)d?)(at|on|by|byid|date|time)?$/
const SECRET = /passw(or)?d|secret|token|apikey|privatekey/

/** An id that means nothing outside this database. */
function hasSurrogateId(table: Table): boolean {
  const own = table.id.filter((column) => column !== tenantColumn(table))
  if (own.length !== 1 || table.references.some(({ columns }) => columns.includes(own[0] as number))) return false
  const column = columnAt(table, own[0] as number)
  return (
    isComputedOnInsert(column) ||
    column.type.kind === 'uuid' ||
    (column.type.kind === 'text' && looseName(column.name) === 'id')
  )
}

export function isSecret(table: Table, column: number): boolean {
  const { name, type } = columnAt(table, column)
  return (
    table.secrets.includes(column) || ((type.kind === 'text' || type.kind === 'bytes') && SECRET.test(looseName(name)))
  )
}

/** The columns that an author would write. One that looks like an audit column stays if the database could not fill it in. */
export function authoredColumns(table: Table): number[] {
  const filledIn = [
    tenantColumn(table),
    table.createdAt,
    table.updatedAt,
    table.softDelete,
    ...(hasSurrogateId(table) ? table.id : []),
  ]
  return [...table.columns.keys()].filter((at) => {
    const column = columnAt(table, at)
    const isAudit =
      (at === table.owner || AUDIT.test(looseName(column.name))) && (column.nullable || column.default !== undefined)
    return !filledIn.includes(at) && !column.generated && !isAudit && !isSecret(table, at)
  })
}

/**
 * The columns that tell these rows apart: the table's own keys first, then a column that is named like one.
 * Undefined if there are none, so that the records need labels. A table that others refer to gets a plain single column.
 */
export function chooseKey(table: Table, rows: readonly Row[], isReferredTo: boolean): number[] | undefined {
  const authored = authoredColumns(table)
  const linking = table.references.flatMap(({ columns }) => columns)
  const withoutTenant = (columns: readonly number[]): number[] =>
    columns.filter((column) => column !== tenantColumn(table))
  const named = KEY_NAMES.flatMap((word) =>
    authored.filter((column) => looseName(columnAt(table, column).name) === word),
  ).map((column) => [column])
  const isUsable = (key: number[]): boolean =>
    key.length > 0 &&
    key.every((column) => authored.includes(column) && columnAt(table, column).type.kind !== 'json') &&
    !table.references.some(
      ({ object, columns }) => object === table.label && columns.some((column) => key.includes(column)),
    ) &&
    (!isReferredTo || (key.length === 1 && !linking.includes(key[0] as number))) &&
    rows.every((row) => key.every((column) => row[column])) &&
    new Set(rows.map((row) => tupleText(table, key, pick(row, key)))).size === rows.length
  const uniques = table.uniqueKeys.map(({ columns }) => withoutTenant(columns))
  const texts = (key: number[]): boolean => key.every((column) => columnAt(table, column).type.kind === 'text')
  return [withoutTenant(table.id), ...uniques.filter(texts), ...named, ...uniques].find(isUsable)
}
