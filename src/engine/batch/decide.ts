import { isExpression, isLink, type Shipped } from '../../catalog/catalog.js'
import { type Entry, type EntryStatus, hasRow } from '../../merge/entry.js'
import { baseOf, decideInsert, decideRow, isUnowned, type Writes } from '../../merge/row.js'
import { policiesFor } from '../../merge/tasks.js'
import { encodeStored } from '../../table/encode.js'
import {
  type Column,
  columnAt,
  constantDefault,
  type Row,
  rowId,
  type Table,
  tenantColumn,
  type Value,
} from '../../table/table.js'
import { type Batch, type Landing, landingsOf, rowAfter, tableOf } from './batch.js'
import { forEachSurviving, problemAt, TenantFailure } from './failure.js'
import { unretired, warnIfUncertain } from './locate.js'
import { stateOf, targetLanding } from './surroundings.js'
import { linksToHidden, wentWithTarget } from './withdraw.js'

/** Works out each landing's writes and its next entry. It reads nothing, and writes nothing. */
export function decide(batch: Batch, claimant: string | undefined): void {
  const stamps = new Map<Column, string>()
  const stamp: Stamp = (table, column) => {
    const facts = columnAt(table, column)
    if (!stamps.has(facts))
      stamps.set(facts, timeFor(facts, batch.run.clock, table.reusesIds && column === table.createdAt))
    return stamps.get(facts) as string
  }
  const landings = landingsOf(batch.shares, () => true)
  const anyHidden = [...landings, ...(batch.globals?.landings.values() ?? [])].some(
    ({ presence }) => presence === 'hidden',
  )
  const arriving = new Set(
    landings.filter((landing) => landing.isMatch && landing.row).map((landing) => claimOn(landing, landing.row as Row)),
  )
  forEachSurviving(landings, (landing) => {
    if (landing.action === 'insert') insert(batch, landing, stamp)
    else if (
      (landing.presence === 'uncertain' || (landing.task.goal === 'drop' && landing.row)) &&
      arriving.has(claimOn(landing, landing.row as Row))
    )
      noteDeletion(batch, landing)
    else if (landing.row) keepInStep(batch, landing, stamp)
    else noteDeletion(batch, landing)
    if (claimant !== undefined) claim(landing, claimant)
    if (anyHidden && landing.task.goal === 'follow' && landing.presence !== 'gone' && linksToHidden(batch, landing))
      landing.share.pending.push(landing)
  })
}

type Stamp = (table: Table, column: number) => string

function claimOn(landing: Landing, row: Row): string {
  return JSON.stringify([landing.share.member.id, tableOf(landing).label, rowId(tableOf(landing), row)])
}

/** Where the creation time vouches for a row, it is set a second back, so that no later row can share it. */
export function timeFor({ type, default: fallback }: Column, clock: Date, vouches: boolean): string {
  const iso = new Date(clock.getTime() - (vouches ? 1000 : 0)).toISOString()
  const isSqlTime =
    type.kind === 'text' && fallback && 'sql' in fallback && /current_timestamp|datetime\(/i.test(fallback.sql)
  return isSqlTime ? iso.slice(0, 19).replace('T', ' ') : encodeStored(type, iso)
}

function insert(batch: Batch, landing: Landing, stamp: Stamp): void {
  const { task, share } = landing
  const { record } = task
  const { table } = record.feed
  const decision = decideInsert(record, share.surroundings)
  const { writes } = decision
  for (const [column, id] of landing.writes?.entries() ?? []) {
    if (id === undefined) continue
    if (record.cells[column] !== undefined && id !== writes[column])
      decision.bases = (decision.bases ?? new Map()).set(column, { stored: id })
    writes[column] = id
  }
  const tenant = tenantColumn(table)
  if (tenant !== undefined) writes[tenant] = share.among ?? null
  for (const column of [table.createdAt, table.updatedAt]) {
    const isOurs =
      column !== undefined && (!columnAt(table, column).default || (table.reusesIds && column === table.createdAt))
    if (isOurs) writes[column] ??= stamp(table, column)
  }
  assertInTenant(batch, landing)
  landing.writes = writes
  landing.next = {
    row: rowId(table, writes),
    status: 'seeded',
    run: batch.run.id,
    bases: decision.bases,
    birth: birthOf(batch, table, writes),
  }
}

export function birthOf({ run }: Batch, { reusesIds, createdAt }: Table, row: Writes): Entry['birth'] {
  return reusesIds ? { run: run.id, at: createdAt === undefined ? null : (row[createdAt] ?? null) } : undefined
}

/** A link table's row has its parent's tenant, so one that hangs on a global row would be no tenant's. */
function assertInTenant(batch: Batch, { task: { record }, share }: Landing): void {
  const { tenancy } = record.feed.table
  const link =
    tenancy.by === 'parent' && !record.feed.global ? record.cells[tenancy.columns.at(-1) as number] : undefined
  if (
    !isLink(link) ||
    !link.targets.some((target) => targetLanding(batch, share, link, target)?.share === batch.globals && batch.globals)
  )
    return
  const message = `it hangs on a global ${link.object}, so its row would belong to no tenant`
  throw new TenantFailure(
    problemAt(record, share, { code: 'INVALID_VALUE', message, hint: "Move it to a dataset with scope: 'global'." }),
  )
}

function noteDeletion(batch: Batch, landing: Landing): void {
  const { entry, task } = landing
  if (task.goal === 'follow') landing.action = 'skip'
  if (!hasRow(entry)) return
  landing.next = buried(entry, task.goal !== 'purge' && wentWithTarget(batch, landing) ? 'withdrawn' : 'deleted')
}

export function buried({ row, run }: Entry, status: EntryStatus): Entry {
  return { row, run, status }
}

function keepInStep(batch: Batch, landing: Landing, stamp: Stamp): void {
  const { task, share, entry, isMatch } = landing
  if (task.goal === 'look') return
  const table = tableOf(landing)
  const isLive = landing.presence === 'present' || landing.action === 'restore'
  const follows = task.goal === 'follow' && isLive
  const row = isMatch ? (landing.row as Row) : unretired(landing)
  const policies = landing.action === 'restore' ? policiesFor(task.record.feed, task.mode) : task.policies
  const decision = decideRow({ ...stateOf(landing), row }, follows ? policies : undefined, share.surroundings)
  const writes = decision.writes
  const base: Entry =
    isMatch || !entry ? { row: null, status: 'matched', run: batch.run.id, birth: birthOf(batch, table, row) } : entry
  landing.cells = decision.cells
  landing.next = { ...base, bases: decision.bases, retired: follows ? undefined : base.retired }

  if (follows)
    for (const [column, value] of row.entries())
      if (writes[column] === undefined && value !== landing.row?.[column]) writes[column] = value
  if (landing.action === 'restore' && table.softDelete !== undefined)
    writes[table.softDelete] = constantDefault(columnAt(table, table.softDelete))
  if (task.goal === 'follow' && !isLive) {
    landing.action = 'skip'
    // The app may take the row out of its trash, and what it has missed must still reach it.
    const hasMissed = [...(decision.bases ?? [])].some(
      ([column, { shipped }]) => shipped !== undefined && policies[column] === 'merge',
    )
    if (hasMissed && landing.presence === 'hidden') share.pending.push(landing)
  }
  if (task.goal === 'drop' && isLive && base.status === 'seeded') retire(landing, row, writes)
  if (task.goal !== 'hold') warnIfUncertain(landing)

  for (const [column, value] of writes.entries()) if (value === landing.row?.[column]) writes[column] = undefined
  if (writes.some((value) => value !== undefined)) {
    if (table.updatedAt !== undefined) writes[table.updatedAt] = stamp(table, table.updatedAt)
    landing.writes = writes
    landing.next.run = batch.run.id
  }
  landing.next.row = rowId(table, rowAfter(landing))
}

/** Carries out `onRemove: { set }` once, in the cells that the customer has left alone. */
function retire(landing: Landing, row: Row, writes: Writes): void {
  const { task, share, next } = landing
  const { record, previous } = task
  const isJustAdopted = [...share.member.standings.values()].some(({ pending }) => pending === 'all')
  if (typeof record.feed.onRemove !== 'object' || (previous?.feed.dropped && !isJustAdopted) || !next) return
  const resolved = (shipped: Shipped, column: number): Value | undefined => {
    if (isExpression(shipped)) return share.surroundings.evaluate(shipped, record, column)
    return isLink(shipped) ? share.surroundings.link(shipped, record, column).after : shipped
  }
  for (const [column, shipped] of record.feed.onRemove.set.entries()) {
    const [before = null, set] = [
      row[column],
      shipped === undefined || column >= row.length ? undefined : resolved(shipped, column),
    ]
    if (set === undefined || set === before) continue
    const base = baseOf({ ...stateOf(landing), row }, column, share.surroundings).seen
    if (before === base || !landing.cells?.some((cell) => cell.column === column && cell.edited)) {
      writes[column] = set
      next.retired = new Map(next.retired).set(column, { before, set })
    } else
      landing.cells = [
        ...landing.cells.filter((cell) => cell.column !== column),
        { column, decision: 'conflict', base, shipped: set, edited: true },
      ]
  }
}

/** Claiming is no edit: it moves no base and no `updated_at`. */
function claim(landing: Landing, claimant: string): void {
  const { owner } = tableOf(landing)
  const isSeeded = landing.presence === 'present' && !landing.isMatch && landing.entry?.status === 'seeded'
  if (owner === undefined || !isSeeded || !isUnowned(rowAfter(landing)[owner])) return
  landing.writes ??= []
  landing.writes[owner] = claimant
  // What a trigger does on the way must not pass for an edit.
  if (!tableOf(landing).hasTriggers) return
  landing.cells ??= decideRow(stateOf(landing), undefined, landing.share.surroundings).cells
  landing.next ??= landing.entry
}
