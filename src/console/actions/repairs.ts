import * as z from 'zod'
import { type Key, keyLabel } from '../../catalog/keys.js'
import type { EditReport, Report } from '../../engine/report/report.js'
import { keySchema, text } from '../../operations/options.js'
import type { NotableRow } from '../../operations/queries/notable-rows.js'
import type { Site } from '../../site/site.js'
import { type Deed, gistOf } from './deed.js'

export const REPAIRS = ['revert', 'resolve', 'reseed', 'sync'] as const
export type RepairName = (typeof REPAIRS)[number]

/** What a repair is about. It is sent as JSON, since a form would change the line breaks in a key. */
export const subjectSchema = z.object({
  /** Null for the global rows. */
  tenant: text.nullable(),
  package: text,
  /** Without it, a reseed is of the whole package. A sync has none. */
  record: z.object({ object: text, key: keySchema }).optional(),
  columns: z.array(text).min(1).optional(),
  /** Names the row as the page showed it, by `seenOf`. A button for the row that a link misses has none. */
  seen: text.optional(),
})
export type Subject = z.output<typeof subjectSchema>

/** What a page showed of a row's `columns`. */
export function seenOf(stamp: string, { id, hasRow, cells }: NotableRow, columns: readonly string[] = []): string {
  return gistOf([stamp, id, hasRow, heldIn(cells, columns)])
}

function heldIn(cells: NotableRow['cells'], columns: readonly string[]): Record<string, string | null> {
  return Object.fromEntries(
    cells.flatMap(({ column, current }) => (columns.includes(column) ? [[column, current]] : [])),
  )
}

/** `row` is the record's as it stands now. The run checks once more, under its lock, that it still does. */
export function repairOf(name: RepairName, subject: Subject, row: NotableRow | undefined): Deed<Site> {
  const { tenant, package: id, record, columns } = subject
  const tenants = tenant === null ? undefined : [tenant]
  return {
    operation: name,
    terms: [name, subject],
    isExact: true,
    perform(site, options) {
      if (name === 'sync') return site.sync(tenant ?? '', options)
      if (name === 'reseed') return site.reseed(id, { ...options, ...record, tenants })
      // By its id, a global row is changed alone. By its key, every tenant would be upgraded too.
      const which = tenant === null ? { row: row?.id ?? undefined } : { key: record?.key, tenants }
      const expect = heldIn(row?.cells ?? [], columns ?? [])
      return site[name](id, { ...options, ...which, object: record?.object ?? '', columns, expect })
    },
  }
}

/** The run would do all that the button says, and nothing else. */
export function doesJust(name: RepairName, { columns = [] }: Subject, row: NotableRow, report: Report): boolean {
  const { ok, changed, token, totals, datasets } = report
  const isOwn = datasets.every(({ object, keys }) =>
    [...keys.inserted, ...keys.updated].every((key) => isRow(row, object, key)),
  )
  const isWithin = editedIn(report, row, ['overwritten']).every((one) => name === 'revert' && columns.includes(one))
  const isSingle = totals.inserted + totals.updated <= 1 && totals.removed === 0
  const isWhole = name !== 'revert' || editedIn(report, row, LEFT).every((one) => !columns.includes(one))
  return ok && changed && !token && isOwn && isSingle && isWithin && isWhole && !isFutile(name, columns, row, report)
}

/** The run would do nothing of what the button says, whatever else it would do. */
export function isFutile(
  name: RepairName,
  columns: readonly string[],
  row: NotableRow | undefined,
  report: Report,
): boolean {
  const { ok, changed, totals } = report
  if (!ok || !changed) return ok
  if (!row || name === 'resolve') return false
  const left = editedIn(report, row, LEFT)
  return totals.inserted + totals.updated === 0 || (name === 'revert' && columns.every((one) => left.includes(one)))
}

/** The outcomes in which an edit stays. */
const LEFT: EditReport['outcome'][] = ['kept', 'conflict']

/** The row's edited columns that have one of these outcomes. */
function editedIn({ datasets }: Report, row: NotableRow, outcomes: readonly EditReport['outcome'][]): string[] {
  return datasets.flatMap(({ object, edits }) =>
    edits.flatMap(({ key, outcome, columns }) =>
      isRow(row, object, key) && outcomes.includes(outcome) ? columns : [],
    ),
  )
}

function isRow(row: NotableRow, object: string, key: Key): boolean {
  return object === row.object && keyLabel(key) === keyLabel(row.key)
}

/** What a repair's button and its run are called. */
export function verbOf(name: RepairName, row: NotableRow | undefined, columns: readonly string[] = []): string {
  if (name !== 'revert') return { resolve: 'Keep theirs', reseed: 'Reseed', sync: 'Sync' }[name]
  if (columns.length > 1) return 'Revert all'
  const cell = row?.cells.find(({ column }) => column === columns[0])
  return cell?.conflict ? 'Take shipped' : cell?.edited ? 'Revert' : 'Deliver'
}
