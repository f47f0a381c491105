import { labelColumn } from '../../catalog/catalog.js'
import { keyWaves } from '../../catalog/waves.js'
import { groupBy, unique } from '../../collections.js'
import { quoted } from '../../errors/wording.js'
import { MODES } from '../../package/modes.js'
import { columnAt, isHidden, pick, rowId, type Table, tenantColumn, tupleText } from '../../table/table.js'
import { type Batch, hasRowAfter, type Landing, landingsOf, type Share, tableOf } from './batch.js'
import { problemAt } from './failure.js'
import { type Candidates, matchByKey, onlyCandidate } from './match.js'
import { valueAfter } from './surroundings.js'
import { returnsWithTarget, withdrawOrphans } from './withdraw.js'

/** Past this many keys it pays to ask first which tenants have any row at all, as on a first load none has. */
const MANY_KEYS = 200

/** Gives each record that needs a row its fate: an existing row with its key, a new one, or none. */
export async function place(batch: Batch, shares: readonly Share[]): Promise<void> {
  const homeless = landingsOf(shares, needsRow)
  const followers = new Set(
    landingsOf(
      shares,
      (landing) => landing.task.goal === 'follow' && landing.presence === 'gone' && !needsRow(landing),
    ),
  )
  // Each row that returns may bring others with it.
  for (let known = -1; known < homeless.length; ) {
    known = homeless.length
    for (const landing of followers) {
      if (!returnsWithTarget(batch, landing)) continue
      landing.action = 'insert'
      homeless.push(landing)
      followers.delete(landing)
    }
  }
  for (const wave of keyWaves(homeless, ({ task }) => task.record).waves) {
    for (const landing of wave)
      if (landing.task.goal === 'follow')
        landing.action = mayInsert(landing) ? (landing.presence === 'hidden' ? 'restore' : 'insert') : 'skip'
    for (const [feed, landings] of groupBy(wave, ({ task }) => task.record.feed)) {
      const matchable = await amongInhabited(
        batch,
        feed.table,
        landings.filter((landing) => isMatchable(batch, landing)),
      )
      await matchByKey(
        batch,
        feed.table,
        feed.key,
        matchable.map((landing) => ({ landing, share: landing.share, record: landing.task.record })),
        settleMatch,
      )
    }
  }
  withdrawOrphans(batch, homeless)
}

async function amongInhabited({ rows }: Batch, table: Table, landings: Landing[]): Promise<Landing[]> {
  const tenants = unique(landings.map(({ share }) => share.among))
  if (landings.length <= MANY_KEYS || tenants.length === landings.length) return landings
  const inhabited = await rows.inhabited(table, tenants)
  return landings.filter(({ share }) => inhabited.has(share.among))
}

function needsRow({ task, presence, entry }: Landing): boolean {
  if (task.goal === 'look') return presence === 'none'
  if (task.goal !== 'follow' || presence === 'present') return false
  return presence === 'none' || task.restore || entry?.status === 'removed'
}

function mayInsert({ task, presence }: Landing): boolean {
  return MODES[task.mode].inserts || presence === 'hidden'
}

/** A generated id that a row took after the first install says nothing of what that row is. */
function isMatchable({ assignment }: Batch, { task }: Landing): boolean {
  const { feed } = task.record
  if (feed.key.length === 0 || feed.key.includes(labelColumn(feed.table))) return false
  const isGenerated = feed.key.some(
    (column) => feed.table.id.includes(column) && columnAt(feed.table, column).sequence !== undefined,
  )
  return !isGenerated || !MODES[task.mode].inserts || assignment.courseOf(feed)?.from === undefined
}

function settleMatch(landing: Landing, { free, held }: Candidates): void {
  const { task, share } = landing
  const table = tableOf(landing)
  if (task.goal === 'look' && free.length > 1) return
  const row = onlyCandidate(landing, free)
  if (row && !(isHidden(table, row) && landing.presence === 'hidden')) {
    landing.row = row
    landing.isMatch = true
    landing.presence = isHidden(table, row) ? 'hidden' : 'present'
    if (task.goal === 'follow')
      landing.action = landing.presence === 'present' ? 'none' : task.restore ? 'restore' : 'skip'
    return
  }
  const blocker =
    landing.action === 'skip' || task.goal === 'look' ? undefined : held.find((one) => blocksKey(landing, one))
  if (!blocker) return
  landing.action = 'skip'
  share.pending.push(landing)
  const message = `skipped: the customer gave its key to row ${quoted(rowId(table, blocker.row))}, and a unique index allows no second`
  share.warnings.push(
    problemAt(task.record, share, {
      code: 'KEY_TAKEN',
      message,
      hint: 'It lands with the next upgrade or reseed after that row is renamed.',
    }),
  )
}

function blocksKey(landing: Landing, { row, holder }: Candidates['held'][number]): boolean {
  const { table, key } = landing.task.record.feed
  const isWithinKey = (columns: readonly number[]): boolean =>
    columns.length > 0 && columns.every((column) => key.includes(column) || column === tenantColumn(table))
  const forbidden =
    isWithinKey(table.primaryKey) ||
    table.uniqueKeys.some(({ columns, partial }) => isWithinKey(columns) && !(partial && isHidden(table, row)))
  if (!forbidden || !holder || !hasRowAfter(holder)) return forbidden
  return (
    tupleText(
      table,
      key,
      key.map((column) => valueAfter(holder, column) ?? null),
    ) === tupleText(table, key, pick(row, key))
  )
}
