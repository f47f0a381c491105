import { isLink, labelColumn } from '../../catalog/catalog.js'
import { groupBy } from '../../collections.js'
import { quoted } from '../../errors/wording.js'
import { readEntries, toEntry } from '../../ledger/entries.js'
import { hasRow } from '../../merge/entry.js'
import { baseOf } from '../../merge/row.js'
import { idValues, isHidden, type Row } from '../../table/table.js'
import { type Batch, type Landing, landingsOf, type Share, tableOf } from './batch.js'
import { problemAt, TenantFailure } from './failure.js'
import { cascadedId, foreseeCascade, inheritDoubt } from './moved.js'
import { stateOf } from './surroundings.js'

/** Reads the landings' entries and, through them, their rows. */
export async function locate(batch: Batch, shares: readonly Share[], lock: boolean): Promise<void> {
  const known = new Map(shares.filter(({ isNew }) => !isNew).map((share) => [share.member.id, share]))
  for (const stored of await readEntries(batch.session, [...known.keys()], [...(shares[0]?.landings.keys() ?? [])])) {
    const landing = known.get(stored.tenant)?.landings.get(Number(stored.slot))
    if (!landing) continue
    landing.stored = stored
    landing.entry = toEntry(stored, batch.prepared.tables.history(tableOf(landing)))
    landing.presence = 'gone'
  }
  const landed = landingsOf(shares, ({ entry }) => hasRow(entry))
  for (const [table, landings] of groupBy(landed, tableOf)) {
    const probes = landings.map(({ share, entry }) => ({
      among: share.among,
      values: idValues(table, entry?.row as string),
    }))
    for (const [at, rows] of await batch.rows.find(table, table.id, probes, lock)) see(landings[at] as Landing, rows)
    if (!batch.globals || shares.includes(batch.globals)) continue
    const moved = landings.flatMap((landing) =>
      [landing.row ? undefined : cascadedId(landing)].flatMap((values) =>
        values ? [{ landing, among: landing.share.among, values }] : [],
      ),
    )
    for (const [at, rows] of await batch.rows.find(table, table.id, moved, lock))
      see(moved[at]?.landing as Landing, rows)
    if (batch.dryRun) landings.forEach(foreseeCascade)
  }
  for (const [, landings] of groupBy(
    landed.filter((landing) => landing.row && tableOf(landing).reusesIds),
    ({ share }) => share,
  )) {
    for (const [, siblings] of groupBy(landings, tableOf)) doubtReusedIds(siblings)
  }
  if (
    landingsOf([...shares, ...(batch.globals ? [batch.globals] : [])], ({ presence }) => presence === 'uncertain')
      .length > 0
  )
    inheritDoubt(batch, landed)
}

function see(landing: Landing, [row, twin]: Row[]): void {
  const table = tableOf(landing)
  if (twin) {
    const message = 'two rows have its key, and the table has no primary key to tell them apart'
    landing.share.failure = problemAt(landing.task.record, landing.share, {
      code: 'AMBIGUOUS_MATCH',
      message,
      hint: 'Delete one of them.',
    })
  }
  landing.row = row
  landing.presence = isHidden(table, unretired(landing)) ? 'hidden' : 'present'
}

/** The row without what `onRemove` set, wherever the customer has left that as it was. */
export function unretired({ row = [], entry }: Landing): Row {
  const retired = entry?.retired
  return retired
    ? row.map((value, column) => (retired.get(column)?.set === value ? (retired.get(column)?.before ?? null) : value))
    : row
}

/**
 * SQLite gives a new row the highest id plus one. So an id cannot have been reused while a row with a higher one has
 * been there since the start; short of that, an unchanged creation time or key must vouch for the row.
 */
function doubtReusedIds(landings: Landing[]): void {
  const idOf = ({ entry }: Landing): bigint => BigInt(entry?.row ?? 0)
  let oldestAbove: string | undefined
  for (const landing of landings.toSorted((one, other) => (idOf(one) < idOf(other) ? 1 : -1))) {
    const { birth } = landing.entry ?? {}
    const { createdAt } = tableOf(landing)
    const sameBirth = createdAt === undefined || !birth?.at ? undefined : landing.row?.[createdAt] === birth.at
    const isWitnessed = birth !== undefined && oldestAbove !== undefined && oldestAbove <= birth.run
    if (!isWitnessed && !(sameBirth ?? hasItsKey(landing))) landing.presence = 'uncertain'
    else if (birth && (oldestAbove === undefined || birth.run < oldestAbove)) oldestAbove = birth.run
  }
}

/** Where the key is in no column but the id, the record's first text stands in for it. */
function hasItsKey(landing: Landing): boolean {
  const { record, previous = record } = landing.task
  const { table, key } = previous.feed
  const own = key.filter((column) => column !== labelColumn(table) && !table.id.includes(column))
  const shipped = [...table.columns.keys()].filter(
    (column) => previous.cells[column] !== undefined && !table.id.includes(column) && !table.secrets.includes(column),
  )
  const text = shipped.find((column) => table.columns[column]?.type.kind === 'text' && !isLink(previous.cells[column]))
  const row = unretired(landing)
  const columns = own.length > 0 ? own : text === undefined ? shipped : [text]
  try {
    return columns.every(
      (column) => row[column] === baseOf({ ...stateOf(landing), row }, column, landing.share.surroundings).seen,
    )
  } catch (error) {
    if (error instanceof TenantFailure) return false
    throw error
  }
}

export function warnIfUncertain({ presence, task, share, entry }: Landing): void {
  if (presence !== 'uncertain') return
  const message = `row ${quoted(entry?.row ?? '')} is left alone: it has changed, and the table reuses ids, so it may be the customer's own`
  share.warnings.push(
    problemAt(task.record, share, {
      code: 'ROW_UNCERTAIN',
      message,
      hint: 'AUTOINCREMENT or a created_at column removes the doubt for future rows.',
    }),
  )
}
