import { isLink, type ShippedRecord } from '../../catalog/catalog.js'
import { type Key, keyLabel, keyOf } from '../../catalog/keys.js'
import { readableText } from '../../catalog/refs.js'
import type { Context } from '../../engine/context.js'
import { stampOf } from '../../engine/supervision.js'
import type { Problem } from '../../errors/problem.js'
import { type RowFacts, tableOf } from '../../merge/facts.js'
import { policiesFor } from '../../merge/policies.js'
import { columnAt, columnIndex, type Value } from '../../table/table.js'
import { select } from '../selection.js'
import { type ExplainedCell, type Explanation, explainRow, judgeRow } from './explain.js'
import { blindSpots, factsOf, type Inspected, type Inspection, inspect } from './inspect.js'
import { linkKeys } from './link-keys.js'
import type { Finding } from './reasons.js'

export const ROW_KINDS = ['conflict', 'edited', 'deleted', 'uncertain', 'held back', 'no longer shipped'] as const
export type RowKind = (typeof ROW_KINDS)[number]

export interface NotableCell extends ExplainedCell {
  /** For a link in conflict: the keys of the rows that its ancestor refers to. */
  ancestorKeys?: (string | null)[]
  /** For a value with a `ref()` inside: what is shipped, with keys in the place of ids. */
  written?: Value
}

/** A record whose row is not just as shipped, or that was asked for. */
export interface NotableRow extends Omit<Explanation, 'reasons'> {
  kinds: RowKind[]
  cells: NotableCell[]
  reasons: Finding[]
  hasRow: boolean
  /** The record is shipped to this scope now. */
  isShipped: boolean
  /** The columns in which the author's change has not arrived. */
  heldUp: string[]
  /** The columns in which each upgrade overwrites an edit. */
  enforced: string[]
  /** The columns with `merge: { one }`. */
  flags: string[]
}

export interface NotableRows {
  /** What is installed, by `stampOf`. */
  stamp: string
  /** Of all the records that were asked for. A row may be of several kinds. */
  counts: Record<RowKind, number>
  /** How many of them are listed, on all pages. */
  total: number
  /** How many come before this page. */
  offset: number
  rows: NotableRow[]
  blindSpots: Problem[]
}

export interface NotableQuery {
  /** Null for the global rows. */
  tenant: string | null
  /** One record, or those with this text in their object or key. They are listed even if they are just as shipped. */
  record?: { object: string; key: Key }
  search?: string
  kind?: RowKind
  /** One that is past the end gives the last page. */
  offset: number
  limit: number
}

/** What `explain` says of each row of one scope that is not just as shipped. */
export function notableRows(context: Context, query: NotableQuery): Promise<NotableRows> {
  const { tenant, record, search, kind, limit } = query
  return inspect(context, tenant === null ? [] : tenant, async (inspection) => {
    const scopes = tenant === null ? [inspection.global] : inspection.tenants
    const wanted = record ? select(inspection.target, record).includes : matching(search)
    const found: Judged[] = []
    for await (const inspected of factsOf(inspection, scopes, wanted))
      for (const one of inspected.rows) found.push(judge(inspection, inspected, one))
    const listed = found.filter(({ kinds }) => (kind ? kinds.includes(kind) : record || search || kinds.length > 0))
    const offset =
      query.offset < listed.length ? query.offset : Math.max(0, Math.ceil(listed.length / limit) - 1) * limit
    const rows: NotableRow[] = []
    for (const judged of listed.slice(offset, offset + limit)) rows.push(await told(inspection, judged))
    const counts = ROW_KINDS.map((name) => [name, found.filter(({ kinds }) => kinds.includes(name)).length])
    const stamp = stampOf(inspection.target.site.state)
    return {
      stamp,
      counts: Object.fromEntries(counts),
      total: listed.length,
      offset,
      rows,
      blindSpots: blindSpots(inspection.target),
    }
  })
}

async function told(inspection: Inspection, { inspected, one, ...verdict }: Judged): Promise<NotableRow> {
  const { dataset } = one.task.record
  const nameOf = (column: number): string => columnAt(dataset.table, column).name
  const policies = verdict.isShipped ? policiesFor(dataset, one.task.mode) : []
  const row: NotableRow = {
    ...(await explainRow(inspection, inspected, one)),
    ...verdict,
    enforced: policies.flatMap((policy, column) => (policy === 'overwrite' ? nameOf(column) : [])),
    flags: dataset.choices.map(({ column }) => nameOf(column)),
  }
  for (const cell of row.cells) {
    const column = columnIndex(tableOf(one), cell.column) as number
    const shipped = one.task.record.cells[column]
    if (isLink(shipped) && shipped.template && !tableOf(one).secrets.includes(column))
      cell.written = readableText(shipped)
    if (!cell.keys || !cell.ancestor) continue
    const before = { ...one, row: one.row?.with(column, cell.ancestor ?? null) }
    cell.ancestorKeys = (await linkKeys(inspection, inspected.facts, before, column))?.current
  }
  return row
}

function matching(search = ''): (record: ShippedRecord) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean)
  const nameOf = (record: ShippedRecord): string =>
    `${record.dataset.authored.object} ${keyLabel(keyOf(record))}`.toLowerCase()
  return (record) => words.every((word) => nameOf(record).includes(word))
}

type Judged = Pick<NotableRow, 'kinds' | 'hasRow' | 'isShipped' | 'heldUp'> & {
  inspected: Inspected
  one: RowFacts
}

function judge(inspection: Inspection, inspected: Inspected, one: RowFacts): Judged {
  const { cells: all = [], reasons } = judgeRow(inspection, inspected, one)
  const has = (...names: Finding['reason'][]): boolean => reasons.some(({ reason }) => names.includes(reason))
  const hasRow = one.presence === 'present'
  const isShipped = one.task.isActive && !has('purged')
  // A row that the customer made, and that a record once took for its own, is simply theirs again.
  const isLeftOver = hasRow && !isShipped && !has('purged') && one.entry?.status === 'seeded'
  const cells = hasRow && (isShipped || isLeftOver) ? all : []
  const heldUp = isShipped ? cells.filter(({ heldUpBy, isConflict }) => heldUpBy && !isConflict) : []
  const isMissing = isShipped && !hasRow && !has('deleted', 'uncertain')
  const applies: Record<RowKind, boolean> = {
    conflict: cells.some(({ isConflict }) => isConflict),
    edited: cells.some(({ edited, isConflict }) => edited && !isConflict),
    deleted: has('deleted'),
    uncertain: has('uncertain'),
    'held back': heldUp.length > 0 || isMissing || has('condition', 'withdrawn'),
    'no longer shipped': isLeftOver && !has('condition'),
  }
  return {
    inspected,
    one,
    kinds: ROW_KINDS.filter((name) => applies[name]),
    hasRow,
    isShipped,
    heldUp: heldUp.map(({ column }) => columnAt(tableOf(one), column).name),
  }
}
