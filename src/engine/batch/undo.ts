import { savedColumn } from '../../catalog/saved-cells.js'
import { groupBy } from '../../collections.js'
import { writtenColumns } from '../../database/row-writes.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { toEntry } from '../../ledger/entries.js'
import { type JournalItem, readJournal } from '../../ledger/runs.js'
import { hasRow } from '../../merge/entry.js'
import { baseOf, decideRow, isUntracked, type Writes } from '../../merge/row.js'
import { policiesFor } from '../../merge/tasks.js'
import { MODES } from '../../package/modes.js'
import { columnAt, isHidden, pick, rowId, type Table, type Value } from '../../table/table.js'
import { type Batch, type Landing, liveShares, type Share } from './batch.js'
import { birthOf, timeFor } from './decide.js'
import { forEachSurviving } from './failure.js'
import { stateOf } from './surroundings.js'

/** A journal item, in today's columns. */
interface Loss {
  item: JournalItem
  share: Share
  table: Table
  landing: Landing | undefined
  before: Writes
}

/** Puts back the values and rows that `run` took from the batch's tenants, where nobody has changed them since. */
export async function undoRows(batch: Batch, run: string): Promise<void> {
  const shares = new Map(liveShares(batch).map((share) => [share.member.id, share]))
  const losses = (await readJournal(batch.session, run, [...shares.keys()])).flatMap(
    (item) => toLoss(batch, item, shares.get(item.tenant) as Share) ?? [],
  )
  const deleted: Loss[] = []
  forEachSurviving(losses, (loss) => {
    const { item, landing } = loss
    const wasLastToTouch = !landing || (!hasRow(landing.entry) && landing.entry?.run === run)
    if (landing?.presence === 'present') restoreCells(batch, loss, landing)
    else if (!item.change.after && wasLastToTouch) deleted.push(loss)
    else skip(loss, landing ? 'the row has been deleted since' : 'its package is no longer installed')
  })
  const blocked = await blockedRows(batch, deleted)
  blockDependents(losses, deleted, blocked)
  forEachSurviving(deleted, (loss) =>
    blocked.has(loss) ? skip(loss, blocked.get(loss) as string) : restoreRow(batch, loss),
  )
}

/** The deleted rows whose id or key another row has now, with the reason. */
async function blockedRows({ rows }: Batch, deleted: readonly Loss[]): Promise<Map<Loss, string>> {
  const blocked = new Map<Loss, string>()
  for (const own of groupBy(deleted, ({ table, landing }) => landing?.task.record.feed ?? table).values()) {
    const { table, landing } = own[0] as Loss
    const key = landing?.task.record.feed.key.filter((column) => column < table.columns.length) ?? []
    const sameKey =
      key.length === 0
        ? []
        : await rows.find(
            table,
            key,
            own.map(({ before, share }) => ({ among: share.among, values: pick(before, key) })),
          )
    for (const [at, found] of sameKey)
      if (found.some((row) => !isHidden(table, row))) blocked.set(own[at] as Loss, 'another row has its key now')
    const sameId = await rows.find(
      table,
      table.id,
      own.map(({ before }) => ({ among: undefined, values: pick(before, table.id) })),
    )
    for (const at of sameId.keys()) blocked.set(own[at] as Loss, 'another row has its id now')
  }
  return blocked
}

/** A row must not come back pointing at an id that is no longer its parent's. */
function blockDependents(losses: readonly Loss[], deleted: readonly Loss[], blocked: Map<Loss, string>): void {
  const returning = new Set(deleted)
  const isBack = (loss: Loss): boolean =>
    returning.has(loss)
      ? !blocked.has(loss)
      : loss.landing?.presence === 'present' && loss.landing.entry?.row === loss.item.row
  for (let known = -1; known < blocked.size; ) {
    known = blocked.size
    const lost = new Set(
      losses
        .filter((loss) => !loss.item.change.after && !isBack(loss))
        .map(({ table, item }) => `${table.label} ${item.row}`),
    )
    for (const loss of deleted) {
      const isOrphan = loss.table.references.some(({ object, columns }) =>
        lost.has(`${object} ${loss.before[columns[0] as number]}`),
      )
      if (isOrphan && !blocked.has(loss)) blocked.set(loss, 'a row that it refers to cannot be put back')
    }
  }
}

function toLoss({ prepared: { tables } }: Batch, item: JournalItem, share: Share): Loss | undefined {
  const table = tables.find(item.object)
  if (!table) {
    skip({ item, share }, 'its table is gone')
    return undefined
  }
  const changes = tables.history(table).changes.slice(item.change.changes)
  const before: Writes = table.columns.map(() => undefined)
  for (const [name, value] of Object.entries(item.change.before)) {
    const saved = savedColumn(name, table, changes, tables.typeOf)
    if (saved) before[saved.column] = saved.value(value)
  }
  return {
    item,
    share,
    table,
    before,
    landing: item.change.slot === undefined ? undefined : share.landings.get(item.change.slot),
  }
}

function warn({ item, share }: Pick<Loss, 'item' | 'share'>, problem: Problem): void {
  share.warnings.push({
    object: item.object,
    key: item.change.key,
    ...(share.among && { tenant: share.among }),
    ...problem,
  })
}

function skip(loss: Pick<Loss, 'item' | 'share'>, reason: string, field?: string): void {
  warn(loss, {
    code: 'UNDO_SKIPPED',
    field,
    message: `${quoted(loss.item.change.key ?? loss.item.row)} is not put back: ${reason}`,
  })
}

/** Of a row that was deleted and has been reseeded, the cells that the customer had edited come back. */
function restoreCells(batch: Batch, loss: Loss, landing: Landing): void {
  const { item, table, before, share } = loss
  const oldBases = item.change.entry && toEntry(item.change.entry, batch.prepared.tables.history(table)).bases
  const writes: Writes = before.map((value, column): Value | undefined => {
    const wasCustomers = oldBases
      ? oldBases.has(column) && oldBases.get(column)?.stored !== value && column !== table.owner
      : !isUntracked(table, column, true)
    if (value === undefined || !wasCustomers || value === landing.row?.[column]) return undefined
    if (landing.row?.[column] === baseOf(stateOf(landing), column, share.surroundings).seen) return value
    skip(loss, 'someone has changed it since', columnAt(table, column).name)
    return undefined
  })
  const columns = writtenColumns(writes)
  if (columns.length === 0 || !landing.entry) return
  const policies = policiesFor(landing.task.record.feed, landing.task.mode)
  if (columns.some((column) => policies[column] === 'overwrite' && landing.task.record.cells[column] !== undefined))
    warnOfRepeat(loss, 'overwrite it')
  if (table.updatedAt !== undefined)
    writes[table.updatedAt] = timeFor(columnAt(table, table.updatedAt), batch.run.clock, false)
  landing.writes = writes
  landing.next = {
    ...landing.entry,
    run: batch.run.id,
    row: rowId(
      table,
      table.columns.map((_, column) => writes[column] ?? landing.row?.[column]),
    ),
  }
  landing.isUndone = true
}

function restoreRow(batch: Batch, loss: Loss): void {
  const { item, table, before, share, landing } = loss
  const isExclusive = batch.assignment.courses.some(({ to }) =>
    [...to.active].some((feed) => feed.table === table && MODES[to.modeOf(feed)].exclusive),
  )
  if (isExclusive && (!landing || landing.task.record.feed.dropped)) warnOfRepeat(loss, 'delete it')
  if (!landing || !item.change.entry) {
    share.returning.push({ table, values: before })
    return
  }
  const entry = toEntry(item.change.entry, batch.prepared.tables.history(table))
  const row = before.map((value) => value ?? null)
  const { bases } = decideRow(
    { record: landing.task.record, previous: landing.task.record, bases: entry.bases, row },
    undefined,
    share.surroundings,
  )
  Object.assign(landing, {
    action: 'insert',
    writes: before,
    isUndone: true,
    next: { ...entry, run: batch.run.id, bases, birth: birthOf(batch, table, row) },
  })
}

function warnOfRepeat(loss: Loss, what: string): void {
  const hint = "To keep it, change the dataset's mode to merge (for upsert and update: apply --mode merge)."
  warn(loss, {
    code: 'WILL_OVERWRITE',
    message: `${quoted(loss.item.change.key ?? loss.item.row)} is put back, but the next apply will ${what} again`,
    hint,
  })
}
