import { isLink, type Link, labelColumn } from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quoted, quotedLabel } from '../errors/wording.js'
import { idValues, isLimited, isSoftDeleted, type Planned, type Table, textIn } from '../table/table.js'
import { baseOf } from './base.js'
import { type Entry, hasRow } from './entry.js'
import { type Presence, problemAt, type RowFacts, type TenantFacts, tableOf, unlessFailing, withRows } from './facts.js'
import { resolverFor, stateOf, targetRow } from './links.js'

// Whether the row that an entry names is still there, and still the same row.

/** The id to look for: the entry's, as ON UPDATE CASCADE has changed it. Undefined where the entry has no row. */
export function currentId(facts: TenantFacts, one: RowFacts): Planned[] | undefined {
  if (!hasRow(one.entry) || one.entry.former) return undefined
  const table = tableOf(one)
  return asCascaded(facts, one, table.id, idValues(table, one.entry.row))
}

/** What a row once held in some columns, as ON UPDATE CASCADE has changed it. */
export function asCascaded(
  facts: TenantFacts,
  one: RowFacts,
  columns: readonly number[],
  values: Planned[],
): Planned[] {
  if (!tableOf(one).references.some(({ cascades }) => cascades)) return values
  return values.map((value, at) => {
    const column = columns[at] as number
    const link = linkIn(one, column)
    return link ? resolverFor(facts).link(link, one.task.record, column).cascaded(value) : value
  })
}

/** The link that the row was last given in a column. */
function linkIn({ task, entry }: RowFacts, column: number): Link | undefined {
  const shipped = entry?.bases?.get(column)?.shipped ?? (task.previous ?? task.record).cells[column]
  return isLink(shipped) ? shipped : undefined
}

export function withFoundRow(one: RowFacts, row: readonly Planned[] | undefined): RowFacts {
  return { ...one, row, presence: presenceOf(tableOf(one), one.entry, row) }
}

export function presenceOf(table: Table, entry: Entry | undefined, row: readonly Planned[] | undefined): Presence {
  if (!row) return isLimited(table) ? 'hidden' : 'gone'
  return isSoftDeleted(table, unretired({ row, entry })) ? 'softDeleted' : 'present'
}

/** The row without what `onRemove` set, wherever the customer has left that as it was. */
export function unretired({ row = [], entry }: Pick<RowFacts, 'row' | 'entry'>): readonly Planned[] {
  const retired = entry?.retired
  if (!retired) return row
  return row.map((value, column) =>
    retired.get(column)?.set === value ? (retired.get(column)?.before ?? null) : value,
  )
}

/** Marks as uncertain the rows that may have taken a deleted row's id, and the rows whose own id holds such a one's. */
export function doubtReusedIds(found: TenantFacts): TenantFacts {
  const reusing = groupBy(
    found.rows.filter((one) => one.row && tableOf(one).reusesIds && !one.entry?.former),
    tableOf,
  )
  let doubtful = [...reusing.values()].flatMap((siblings) => unvouched(found, siblings))
  if (doubtful.length === 0 && !found.globals?.rows.some(({ presence }) => presence === 'uncertain')) return found
  let facts = found
  const hangsOnUncertain = (one: RowFacts): boolean =>
    tableOf(one).id.some((column) =>
      linkIn(one, column)?.targets.some((target) => targetRow(facts, target)?.presence === 'uncertain'),
    )
  do {
    facts = withRows(
      facts,
      doubtful.map((one) => ({ ...one, presence: 'uncertain' })),
    )
    doubtful = facts.rows.filter((one) => one.row && one.presence !== 'uncertain' && hangsOnUncertain(one))
  } while (doubtful.length > 0)
  return facts
}

/**
 * The rows that may be others which took a deleted row's id. SQLite gives a new row the highest id plus one, so an id
 * cannot have been reused while a row with a higher one has been there all along. Failing that, a row is trusted only
 * if its creation time or its key is unchanged.
 */
function unvouched(facts: TenantFacts, siblings: readonly RowFacts[]): RowFacts[] {
  const idOf = ({ entry }: RowFacts): bigint => BigInt(entry?.row ?? 0)
  let oldestAbove: string | undefined
  return siblings
    .toSorted((one, other) => (idOf(one) < idOf(other) ? 1 : -1))
    .filter((one) => {
      const { birth } = one.entry ?? {}
      const { createdAt } = tableOf(one)
      const isAsLinked = (birth?.at && birth.at === keyTextOf(one)) || undefined
      const sameBirth =
        isAsLinked ?? (createdAt === undefined || !birth?.at ? undefined : one.row?.[createdAt] === birth.at)
      const isCovered = birth !== undefined && oldestAbove !== undefined && oldestAbove <= birth.run
      if (!isCovered && !(sameBirth ?? hasItsKey(facts, one))) return true
      if (birth && (oldestAbove === undefined || birth.run < oldestAbove)) oldestAbove = birth.run
      return false
    })
}

/** What the row holds in its record's key. */
export function keyTextOf({ task: { record }, row = [] }: RowFacts): string {
  return textIn(record.dataset.table, record.dataset.key, row)
}

/**
 * The row still holds its record's key. Where only the id holds the key, it is enough that the record's first text is
 * unedited, or at least half of its values. A value that any new row gets by default proves nothing.
 */
function hasItsKey(facts: TenantFacts, one: RowFacts): boolean {
  const previous = one.task.previous ?? one.task.record
  const { table, key } = previous.dataset
  const own = key.filter((column) => column !== labelColumn(table) && !table.id.includes(column))
  const shipped = [...table.columns.keys()].filter(
    (column) => previous.cells[column] !== undefined && !table.id.includes(column) && !table.secrets.includes(column),
  )
  const text = shipped.find((column) => table.columns[column]?.type.kind === 'text' && !isLink(previous.cells[column]))
  const state = { ...stateOf(one), previous, row: unretired(one) }
  const columns = own.length > 0 ? own : text === undefined ? shipped : [text]
  const isUnedited = (column: number): boolean => state.row[column] === baseOf(state, column, resolverFor(facts)).seen
  const isAlike = (): boolean => {
    const telling = shipped.filter(
      (column) => isUnedited(column) && previous.cells[column] !== previous.dataset.defaults[column],
    )
    return own.length === 0 && telling.length >= shipped.filter((column) => !isUnedited(column)).length
  }
  return unlessFailing(facts, () => columns.every(isUnedited) || isAlike()) ?? false
}

/** The uncertain rows that the run has work for, or that a record with work links to. */
export function uncertainRowsInUse(facts: TenantFacts): Set<RowFacts | undefined> {
  if (!facts.rows.some(({ presence }) => presence === 'uncertain')) return new Set()
  const working = facts.rows.filter(({ task }) => task.goal === 'follow' || task.goal === 'drop')
  const targets = working.flatMap(({ task }) => task.record.cells.filter(isLink).flatMap((link) => link.targets))
  return new Set(
    [...working, ...targets.map((target) => targetRow(facts, target))].filter((one) => one?.presence === 'uncertain'),
  )
}

export function uncertaintyWarning(facts: TenantFacts, { presence, task, entry }: RowFacts): Problem | undefined {
  if (presence === 'hidden')
    return problemAt(task.record, facts, {
      code: 'ROW_HIDDEN',
      message: 'its row cannot be seen, so it is left alone: either it was deleted, or a policy hides it',
      hint: 'The next apply looks for it again.',
    })
  if (presence === 'gone' && hasRow(entry) && entry.former && !entry.former.isWhole)
    return problemAt(task.record, facts, {
      code: 'ROW_UNCERTAIN',
      message: `it counts as deleted: a migration has changed its id, ${quotedLabel(entry.former.row)}, and no one row has its key`,
      hint: 'If the customer only renamed the row, give it its key again, and reseed the record.',
    })
  if (presence !== 'uncertain') return undefined
  return problemAt(task.record, facts, {
    code: 'ROW_UNCERTAIN',
    message: `row ${quoted(String(entry?.row))} is left alone: it has changed, and the table reuses ids, so it may be the customer's own`,
    hint: 'AUTOINCREMENT or a created_at column removes the doubt for future rows.',
  })
}
