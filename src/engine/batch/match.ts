import { type Feed, isExpression, isLink, type ShippedRecord } from '../../catalog/catalog.js'
import { unique } from '../../collections.js'
import type { Probe } from '../../database/dialect.js'
import { count, quoted } from '../../errors/wording.js'
import { entriesOnRows } from '../../ledger/entries.js'
import { hasRow } from '../../merge/entry.js'
import { isHidden, type Row, rowId, type Table, type Value } from '../../table/table.js'
import { type Batch, type Landing, landingsOf, type Share, tableOf } from './batch.js'
import { forEachSurviving, problemAt, TenantFailure } from './failure.js'
import { targetLanding } from './surroundings.js'

export interface Seeker {
  landing: Landing
  share: Share
  /** The version of the record whose key to look for. */
  record: ShippedRecord
}

export interface Candidates {
  free: Row[]
  /** The rows with the key that serve another record, and that record's landing if the batch has it. */
  held: { row: Row; holder: Landing | undefined }[]
}

export async function matchByKey(
  batch: Batch,
  table: Table,
  key: readonly number[],
  seekers: readonly Seeker[],
  settle: (landing: Landing, candidates: Candidates) => void,
): Promise<void> {
  const asking: Seeker[] = []
  const probes: Probe[] = []
  forEachSurviving(seekers, (seeker) => {
    const values = keyInRow(batch, seeker, key)
    if (!values) return
    asking.push(seeker)
    probes.push({ among: seeker.share.among, values })
  })
  const found = await batch.rows.find(
    table,
    key,
    probes,
    seekers.some(({ share }) => share !== batch.globals),
  )
  if (found.size === 0) return
  const matches = [...found].sort(([a], [b]) => a - b).map(([at, rows]) => ({ ...(asking[at] as Seeker), rows }))
  const holders = await holdersOf(
    batch,
    table,
    unique(matches.map(({ share }) => share)),
    matches.flatMap(({ rows }) => rows),
    seekers[0]?.landing.task.record.feed,
  )
  forEachSurviving(matches, ({ landing, share, rows }) => {
    const held = holders.get(share) as Map<string, Landing | undefined>
    const others = rows.filter((row) => held.get(rowId(table, row)) !== landing || landing.presence === 'uncertain')
    const isHeld = (row: Row): boolean => held.has(rowId(table, row))
    settle(landing, {
      free: others.filter((row) => !isHeld(row)),
      held: others.filter(isHeld).map((row) => ({ row, holder: held.get(rowId(table, row)) })),
    })
    if (landing.isMatch && landing.row) held.set(rowId(table, landing.row), landing)
  })
}

/** Undefined where the key refers to a row that is not there yet, so that no row can have it. */
function keyInRow(batch: Batch, { record, share }: Seeker, key: readonly number[]): Value[] | undefined {
  const values: Value[] = []
  for (const column of key) {
    const shipped = record.cells[column]
    if (shipped === undefined) return undefined
    if (isLink(shipped)) {
      if (shipped.targets.some((target) => targetLanding(batch, share, shipped, target)?.action === 'insert'))
        return undefined
      const { after } = share.surroundings.link(shipped, record, column)
      if (after === undefined) return undefined
      values.push(after)
    } else values.push(isExpression(shipped) ? share.surroundings.evaluate(shipped, record, column) : shipped)
  }
  return values
}

/** By tenant, the ids of those of `rows` that serve a record already. No row serves two. */
export async function holdersOf(
  batch: Batch,
  table: Table,
  shares: readonly Share[],
  rows: readonly Row[],
  seeker?: Feed,
): Promise<Map<Share, Map<string, Landing | undefined>>> {
  const { assignment, prepared } = batch
  // Another package may take up a row whose record its own has dropped.
  const isGivenUp = (feed: Feed | undefined): boolean =>
    Boolean(seeker && feed?.dropped && assignment.courseOf(feed) !== assignment.courseOf(seeker))
  const holders = new Map(shares.map((share) => [share, new Map<string, Landing | undefined>()]))
  const known = new Map(shares.filter(({ isNew }) => !isNew).map((share) => [share.member.id, share]))
  const isFollowed = (id: string): boolean =>
    prepared.state.packages.some((installed) => installed.id === id && !installed.uninstalled)
  const objects = prepared.state.objects.flatMap((object, id) =>
    prepared.tables.find(object.name)?.label === table.label && isFollowed(object.package) ? [id] : [],
  )
  for (const { tenant, slot, row } of await entriesOnRows(
    batch.session,
    [...known.keys()],
    objects,
    unique(rows.map((row) => rowId(table, row))),
  )) {
    const share = known.get(tenant) as Share
    if (!share.landings.has(Number(slot)) && !isGivenUp(assignment.recordAt(Number(slot))?.feed))
      holders.get(share)?.set(row as string, undefined)
  }
  for (const landing of landingsOf(
    shares,
    (landing) => tableOf(landing) === table && (hasRow(landing.entry) || landing.isMatch),
  )) {
    if (landing.row && landing.presence !== 'uncertain' && !isGivenUp(landing.task.record.feed))
      holders.get(landing.share)?.set(rowId(table, landing.row), landing)
  }
  return holders
}

/** A live row comes before a soft-deleted one. */
export function onlyCandidate({ task, share }: Landing, free: readonly Row[]): Row | undefined {
  const { table } = task.record.feed
  const live = free.filter((row) => !isHidden(table, row))
  if (live.length <= 1) return live[0] ?? free[0]
  const message = `${count(live.length, 'row')} have its key: ${live
    .slice(0, 5)
    .map((row) => quoted(rowId(table, row)))
    .join(', ')}`
  throw new TenantFailure(
    problemAt(task.record, share, {
      code: 'AMBIGUOUS_MATCH',
      message,
      hint: 'Rename or delete all but one, and apply again.',
    }),
  )
}
