import { ref } from 'seedkeep'
import { PARTS, textOf } from './parts.js'
import { linksOf, TABLES } from './schema.js'

const ON_REMOVE = { keep: 'keep', delete: 'delete', set: { set: { active: 0 } } }

/** A record's key as the library takes it. */
export function keyOf(record, records) {
  return record.table === 'grants' ? linksOf('grants').map((column) => records.get(record[column]).key) : record.key
}

export const isFor = (record, locale) => !record.isOnlyGerman || locale.startsWith('de')

/** What a tenant of this locale should hold for a record. A link is its target's tag. */
export function cellsOf(record, locale) {
  const { table, tag, key, label, german, position } = record
  return {
    ...(key && { [TABLES[table].key]: key }),
    tag,
    label: (locale.startsWith('de') && german) || label,
    ...(position && { position }),
    ...Object.fromEntries(linksOf(table).map((column) => [column, record[column]])),
  }
}

const MERGES = {
  ...Object.fromEntries(Object.entries(PARTS).map(([column, { merge }]) => [column, { merge }])),
  is_default: { merge: { one: true } },
}

/** Outside merge mode nothing keeps the flag on one row, so under a unique index the author leaves it out there. */
export function mergedCellsOf({ parts, isDefault = false }, { merging, modes }, write) {
  if (!parts) return {}
  const shipsFlag = (isDefault || merging.shipsFalse) && (modes.rules === 'merge' || !merging.hasIndex)
  const cells = Object.keys(PARTS).map((column) => [column, write(column, parts[column])])
  return { ...Object.fromEntries(cells), ...(shipsFlag && { is_default: isDefault }) }
}

const valueOfParts = (column, parts) => (column === 'body' ? textOf(column, parts) : JSON.parse(textOf(column, parts)))

function written(record, locale, records, draft, usesRefs) {
  const cells = { ...cellsOf(record, locale), ...mergedCellsOf(record, draft, valueOfParts) }
  for (const column of linksOf(record.table)) cells[column] &&= records.get(cells[column]).key
  if (usesRefs && record.table === 'rules')
    cells.options = { roles: cells.role_id ? [ref('roles', cells.role_id)] : [] }
  if (record.isPaid) cells.$when = "os.org.plan == 'paid'"
  const { was } = record
  return was.length > 0 ? { ...cells, $was: was.length > 1 ? was : was[0] } : cells
}

/** The package as its author would write it. A dataset stays when its records are dropped, to say `onRemove`. */
export function packageOf(id, version, records, draft, usesRefs) {
  const { modes, onRemove, merging } = draft
  const data = Object.keys(TABLES).flatMap((table) => {
    const own = [...records.values()].filter((record) => record.package === id && record.table === table)
    const dataset = (locale, members) => ({
      object: table,
      externalId: TABLES[table].key ?? linksOf(table),
      mode: modes[table],
      onRemove: ON_REMOVE[onRemove[table]],
      ...(merging && table === 'rules' && modes.rules === 'merge' && { columns: MERGES }),
      records: members
        .filter(({ dropped }) => !dropped)
        .map((record) => written(record, locale, records, draft, usesRefs)),
    })
    const [general, german] = [own.filter((record) => isFor(record, 'en')), own.filter((record) => record.german)]
    return [
      ...(general.length > 0 ? [dataset('en', general)] : []),
      ...(german.length > 0 ? [{ ...dataset('de', german), locale: 'de' }] : []),
    ]
  })
  return { manifest: { id, version: `${version}.0.0`, ...(id === 'extra' && { dependencies: { base: '*' } }) }, data }
}
