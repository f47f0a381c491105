import { isLink } from '../../catalog/catalog.js'
import { getOrAdd, groupBy } from '../../collections.js'
import { deleteRows, insertRows, type RowUpdate, sendPlainly, updateRows } from '../../database/row-writes.js'
import { quoted } from '../../errors/wording.js'
import { layersOfMoves } from '../../merge/order.js'
import {
  columnAt,
  columnIndex,
  pick,
  type Row,
  rowId,
  type Table,
  tenantColumn,
  type Value,
} from '../../table/table.js'
import { type Batch, type Landing, landingsOf, liveShares, type Removal, type Share, tableOf } from './batch.js'
import { sendWithBlame } from './blame.js'
import { problemAtRow, TenantFailure } from './failure.js'
import { park } from './parking.js'
import { targetLanding, valueAfter } from './surroundings.js'
import type { Handover } from './uniques.js'

interface Change extends RowUpdate {
  share: Share
  landing: Landing | undefined
  row: Row
  /** It waits for the inserts, or for a change to the row that it links to. */
  isLate: boolean
}

/**
 * Writes the rows in an order that suits every unique key and foreign key: what gives values up comes first, then new
 * rows, then what depends on those.
 */
export async function writeRows(batch: Batch, handovers: readonly Handover[], blames: boolean): Promise<void> {
  const { session } = batch
  const sender = blames ? sendWithBlame(session, rejection) : sendPlainly
  const written = groupBy(
    landingsOf(batch.shares, ({ writes }) => writes !== undefined),
    ({ action }) => action === 'insert',
  )
  const inserts = (written.get(true) ?? []).map((landing) => ({
    table: tableOf(landing),
    values: landing.writes ?? [],
    landing,
    share: landing.share,
  }))
  const updates = new Map<Landing | Removal, Change>(
    (written.get(false) ?? []).map((landing) => [landing, toUpdate(batch, landing)]),
  )
  const deletes = new Map<Landing | Removal, Change>(
    liveShares(batch)
      .flatMap(({ removals }) => removals)
      .map((removal) => [removal, toDelete(removal)]),
  )
  const changeOf = (item: Landing | Removal): Change | undefined => updates.get(item) ?? deletes.get(item)
  const phase = (changes: Map<unknown, Change>, isLate: boolean): Change[] =>
    [...changes.values()].filter((change) => change.isLate === isLate)

  const live = handovers.filter(({ giver, taker }) => changeOf(giver) && !taker.share.failure)
  const waitsFor = new Map<Change, Change[]>()
  for (const { taker, giver } of live) {
    const [waiting, awaited] = [updates.get(taker), updates.get(giver)]
    if (waiting && awaited) getOrAdd(waitsFor, waiting, () => []).push(awaited)
  }
  const { layers, parked } = layersOfMoves(phase(updates, false), waitsFor)

  await deleteRows(session, phase(deletes, false), sender)
  const inUse = valuesInUse([...inserts, ...updates.values(), ...deletes.values()])
  for (const { giver, key } of live) {
    const change = changeOf(giver) as Change
    if (change.isLate || parked.has(change)) await stepAside(batch, change, key.columns, deletes.has(giver), inUse)
  }
  for (const layer of layers) await updateRows(session, layer, sender)
  const returning = liveShares(batch).flatMap((share) =>
    share.returning.map((row) => ({ ...row, share, landing: undefined })),
  )
  await insertRows(session, [...inserts, ...returning], sender)
  await updateRows(session, phase(updates, true), sender)
  await deleteRows(session, phase(deletes, true), sender)
}

function toDelete({ table, row, share, landing, isLate }: Removal): Change {
  return { table, row, share, landing, isLate, id: pick(row, table.id), values: [] }
}

/** Where a foreign key's target changes its id, the database's ON UPDATE rule has carried this row along by then. */
function toUpdate(batch: Batch, landing: Landing): Change {
  const { task, share, row = [], writes = [] } = landing
  const table = tableOf(landing)
  const change: Change = { table, row, share, landing, isLate: false, id: pick(row, table.id), values: writes }
  for (const column of table.references.filter(({ enforced }) => enforced).flatMap(({ columns }) => columns)) {
    const link = task.record.cells[column]
    const target =
      writes[column] !== undefined && isLink(link) && link.targets[0]
        ? targetLanding(batch, share, link, link.targets[0])
        : undefined
    if (!target || !isLink(link)) continue
    const referenced = columnIndex(tableOf(target), link.column) ?? 0
    const moves = target.action !== 'insert' && target.row?.[referenced] !== valueAfter(target, referenced)
    change.isLate ||= moves || target.action === 'insert'
    if (moves && row[column] === target.row?.[referenced] && table.id.includes(column))
      change.id[table.id.indexOf(column)] = writes[column] ?? null
  }
  return change
}

type InUse = (share: Share, table: Table, column: number) => Set<Value | undefined>

function valuesInUse(
  changes: readonly { share: Share; table: Table; values: readonly (Value | undefined)[]; row?: Row }[],
): InUse {
  let byShare: Map<Share, (typeof changes)[number][]> | undefined
  return (share, table, column) => {
    byShare ??= groupBy(changes, (change) => change.share)
    return new Set(
      byShare
        .get(share)
        ?.flatMap((change) => (change.table === table ? [change.values[column], change.row?.[column]] : [])),
    )
  }
}

async function stepAside(
  { session }: Batch,
  change: Change,
  key: readonly number[],
  isDeleted: boolean,
  inUse: InUse,
): Promise<void> {
  const { table, share, row } = change
  const columns = key.filter((column) =>
    isDeleted ? column !== tenantColumn(table) : change.values[column] !== undefined,
  )
  const id = await park(session, { table, id: change.id, row, columns, inUse: (column) => inUse(share, table, column) })
  if (id) change.id = id
  else
    throw rejection(
      change,
      `it must give up its ${columns.map((column) => columnAt(table, column).name).join(', ')} to another row, and the table allows no value to hold meanwhile. Make the unique constraint DEFERRABLE, or leave one value free`,
    )
}

/** The database's reason may quote a value, so secrets are blanked. */
function rejection(
  { table, share, landing, values, row }: Pick<Change, 'table' | 'share' | 'landing' | 'values'> & { row?: Row },
  reason: string,
): TenantFailure {
  const secrets = table.secrets
    .flatMap((column) => [values[column], row?.[column]])
    .filter((secret) => secret) as string[]
  const problem = {
    code: 'ROW_REJECTED',
    message: `the database rejects ${row ? `the change to row ${quoted(rowId(table, row))}` : 'the row'}: ${secrets.reduce((text, secret) => text.replaceAll(secret, '***'), reason)}`,
  } as const
  return new TenantFailure(problemAtRow({ table, share, landing }, problem))
}
