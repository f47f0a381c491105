import { isExpression, isLink, labelColumn, type ShippedRecord, shippedOrDefault } from '../../catalog/catalog.js'
import { keyWaves } from '../../catalog/waves.js'
import { groupBy } from '../../collections.js'
import type { Base } from '../../merge/entry.js'
import { decideRow, type KnownBase } from '../../merge/row.js'
import { isHidden, rowId } from '../../table/table.js'
import type { Heading, Tally } from '../report/tally.js'
import { type Batch, type Landing, landingsOf, liveShares, tableOf } from './batch.js'
import { birthOf } from './decide.js'
import { forEachSurviving } from './failure.js'
import { type Candidates, matchByKey, onlyCandidate } from './match.js'

/** What earlier scripts may have seeded. */
export interface Past {
  /** By slot, the record in each version that shipped it, the newest first. */
  versions: Map<number, ShippedRecord[]>
  isInEveryVersion(record: ShippedRecord): boolean
  missing: 'insert' | 'deleted'
}

/** Gives entries to the rows that are there, and writes no row. A tenant that holds none of them leaves the batch. */
export async function adoptRows(batch: Batch, past: Past, tally: Tally): Promise<void> {
  const versionsOf = ({ task }: Landing): ShippedRecord[] => past.versions.get(task.record.identity.slot) ?? []
  const landings = landingsOf(batch.shares, (landing) => versionsOf(landing).length > 0)
  for (const wave of keyWaves(landings, ({ task }) => task.record).waves) {
    for (
      let age = 0, left = wave;
      left.length > 0;
      age++, left = left.filter((landing) => !landing.row && versionsOf(landing).length > age)
    ) {
      const seekers = left.map((landing) => ({
        landing,
        share: landing.share,
        record: versionsOf(landing)[age] as ShippedRecord,
      }))
      for (const same of groupBy(
        seekers,
        ({ record }) => `${record.feed.table.label} ${searchColumns(record)}`,
      ).values()) {
        const { record } = same[0] as (typeof same)[number]
        if (searchColumns(record).length > 0)
          await matchByKey(batch, record.feed.table, searchColumns(record), same, settle)
      }
    }
  }
  batch.shares = batch.shares.filter(
    (share) => share.failure || landingsOf([share], ({ isMatch }) => isMatch).length > 0,
  )
  const adopted = new Set(liveShares(batch))
  forEachSurviving(
    landings.filter(({ share }) => adopted.has(share)),
    (landing) => {
      const { feed } = landing.task.record
      const finding = landing.row ? adoptRow(batch, landing, versionsOf(landing)) : 'missing'
      const wasShipped = past.isInEveryVersion(landing.task.record) || past.missing === 'deleted'
      if (!landing.row && wasShipped && (feed.dropped || batch.assignment.isActive(feed)))
        landing.next = { row: null, status: 'deleted', run: batch.run.id }
      if (finding === 'missing' && !batch.assignment.isActive(feed)) return
      const dataset = tally.dataset(batch.assignment.headingOf(feed) as Heading)
      dataset.adopted ??= { unedited: 0, edited: 0, missing: 0 }
      dataset.adopted[finding]++
    },
  )
}

/** A record whose key is in no column is known by all its plain values. */
function searchColumns({ feed: { key, table }, cells }: ShippedRecord): number[] {
  if (key.length > 0 && !key.includes(labelColumn(table))) return key
  return [...table.columns.keys()].filter(
    (column) =>
      cells[column] !== undefined &&
      !isExpression(cells[column]) &&
      !table.secrets.includes(column) &&
      table.columns[column]?.type.kind !== 'json',
  )
}

function settle(landing: Landing, { free }: Candidates): void {
  const row = landing.task.record.feed.key.length === 0 ? free[0] : onlyCandidate(landing, free)
  if (row)
    Object.assign(landing, { row, isMatch: true, presence: isHidden(tableOf(landing), row) ? 'hidden' : 'present' })
}

/** A cell's base is the newest version's value that it equals or, if it is edited, the newest version's. */
function adoptRow(
  batch: Batch,
  landing: Landing,
  versions: readonly ShippedRecord[],
): 'unedited' | 'edited' | 'missing' {
  const {
    task: { record },
    share: { surroundings },
    row = [],
  } = landing
  const bases = new Map<number, Base>()
  for (const [column, current] of row.entries()) {
    const options = versions.map((version) => {
      const shipped = shippedOrDefault(version, column)
      // What an expression gave back then cannot be known, so the row's value is taken for it.
      return {
        shipped,
        stored: isLink(shipped)
          ? (surroundings.link(shipped, version, column).after ?? null)
          : isExpression(shipped)
            ? current
            : shipped,
      }
    })
    const base = options.find(({ stored }) => stored === current) ?? (options[0] as KnownBase)
    const isOwnId = record.feed.table.id.includes(column) && typeof base.shipped === 'string'
    if (
      versions.some(({ cells }) => cells[column] !== undefined) ||
      record.cells[column] !== undefined ||
      isExpression(base.shipped)
    )
      bases.set(column, isOwnId ? { ...base, stored: current } : base)
  }
  const decision = decideRow({ record, previous: record, bases, row }, undefined, surroundings)
  const table = tableOf(landing)
  landing.next = {
    row: rowId(table, row),
    status: 'seeded',
    run: batch.run.id,
    bases: decision.bases,
    birth: birthOf(batch, table, row),
  }
  if (landing.presence === 'hidden') return 'missing'
  return decision.cells.some(({ column, edited }) => edited && bases.has(column)) ? 'edited' : 'unedited'
}
