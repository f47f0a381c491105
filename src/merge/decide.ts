import { isExpression, isLink } from '../catalog/catalog.js'
import type { Problem } from '../errors/problem.js'
import { quotedLabel } from '../errors/wording.js'
import {
  columnAt,
  constantDefault,
  overwritten,
  type RowId,
  requiredColumns,
  rowId,
  type Table,
  tenantColumn,
  type Values,
} from '../table/table.js'
import { baseOf } from './base.js'
import type { Insert, RowChange } from './changes.js'
import { type Entry, hasRow, withoutRow } from './entry.js'
import { problemAt, type RowFacts, type TenantFacts, TenantFailure, tableOf, willHaveRow } from './facts.js'
import { policiesOf, resolverFor, stateOf, targetRow } from './links.js'
import { uncertainRowsInUse, uncertaintyWarning, unretired } from './presence.js'
import { decideInsert, decideReturn, decideRow, type RowDecision } from './row.js'
import type { Resolver, Writes } from './row-state.js'
import { linksToUnseen, mayReappear, wentWithTarget } from './withdrawal.js'

/** Decides what becomes of each record's row. Deletions are added afterwards, by `withRemovals`. */
export function decideRows(facts: TenantFacts): RowChange[] {
  const resolver = resolverFor(facts)
  const nameOf = (one: RowFacts): string => `${tableOf(one).label} ${rowId(tableOf(one), one.row ?? [])}`
  const matches = new Set(facts.rows.filter(({ isMatch }) => isMatch).map(nameOf))
  // An uncertain row, or that of a dropped record, goes to another record that has matched it.
  const isLost = (one: RowFacts): boolean =>
    one.isTakenOver || ((one.presence === 'uncertain' || one.task.goal === 'drop') && matches.has(nameOf(one)))
  const hasTrash = [facts, facts.globals].some((scope) => scope?.rows.some(mayReappear))
  const doubts = uncertainRowsInUse(facts)
  return facts.rows.map((one, position) => {
    const change =
      one.placement?.kind === 'insert'
        ? newRow(facts, one, position, resolver)
        : one.row && !isLost(one)
          ? existingRow(facts, one, resolver)
          : one.presence === 'hidden'
            ? hiddenRow(facts, one, resolver)
            : missingRow(facts, one)
    const isDeleted = one.presence === 'gone' && one.entry?.status !== 'removed'
    const waits = hasTrash && one.task.goal === 'follow' && !isDeleted && linksToUnseen(facts, one)
    if (waits && one.reversals && one.presence === 'gone' && one.placement?.kind === 'skip')
      return { ...change, isPending: true, warning: notPutBackWarning(facts, one) }
    if (one.placement?.kind === 'skip' && one.placement.blocker !== undefined)
      return { ...change, isPending: true, warning: keyTakenWarning(facts, one, one.placement.blocker) }
    const flag = one.flags && [...one.flags.values()].find((turn) => turn.waits)?.waits
    const warning =
      doubts.has(one) && !isLost(one)
        ? uncertaintyWarning(facts, one)
        : flag?.warning
          ? problemAt(one.task.record, facts, { code: 'FLAG_KEPT', message: flag.warning })
          : change.warning
    const isPending = waits || flag !== undefined || change.isPending || one.missedInTrash
    return isPending || warning ? { ...change, isPending, warning } : change
  })
}

function keyTakenWarning(facts: TenantFacts, { task }: RowFacts, blocker: RowId): Problem {
  return problemAt(task.record, facts, {
    code: 'KEY_TAKEN',
    message: `skipped: the customer gave its key to row ${quotedLabel(String(blocker))}, and a unique index allows no second`,
    hint: 'It lands with the next upgrade or reseed after that row is renamed.',
  })
}

function notPutBackWarning(facts: TenantFacts, { task }: RowFacts): Problem {
  return problemAt(task.record, facts, {
    code: 'UNDO_SKIPPED',
    message: 'it is not put back: a row that it needs is in the trash, or cannot be seen',
    hint: 'Once that row is back, it lands as shipped with the next release or reseed.',
  })
}

function newRow(facts: TenantFacts, one: RowFacts, position: number, resolver: Resolver): Insert {
  const { record } = one.task
  const { table } = record.dataset
  let { writes, bases } = one.reversals ? decideReturn(record, one.reversals, resolver) : decideInsert(record, resolver)
  for (const [column, ids] of facts.newIds ?? []) {
    const id = ids[position]
    if (id === undefined) continue
    if (record.cells[column] !== undefined && id !== writes[column])
      bases = (bases ?? new Map()).set(column, { stored: id })
    writes[column] = id
  }
  const withheld = one.flags && [...one.flags]
  for (const [column, { value, decision }] of withheld ?? []) {
    writes[column] = value
    if (decision === 'conflict')
      bases = (bases ?? new Map()).set(column, { shipped: value, conflict: true, ancestor: value })
  }
  const cells = withheld?.map(([column, { value, decision }]) => ({
    column,
    decision,
    base: value,
    shipped: value,
    edited: false,
  }))
  const tenant = tenantColumn(table)
  if (tenant !== undefined) writes[tenant] = facts.tenant
  if (table.tenantCopy !== undefined) writes[table.tenantCopy] ??= facts.tenant
  stampTime(facts, table, table.createdAt, writes)
  stampTime(facts, table, table.updatedAt, writes)
  assertInTenant(facts, one)
  assertComplete(facts, one, writes)
  const row = rowId(table, writes)
  const status = one.returnsAs ?? 'seeded'
  const run = facts.run.id
  const birth = birthOf(facts, table, writes)
  // A first load holds an entry for each row, and most have neither.
  const entry: Entry = bases || birth ? { row, status, run, bases, birth } : { row, status, run }
  return { kind: 'insert', tenant: facts.tenant, table, facts: one, values: writes, cells, entry }
}

function stampTime({ run }: TenantFacts, table: Table, column: number | undefined, writes: Writes): void {
  if (column === undefined) return
  const isOurs = !columnAt(table, column).default || (table.reusesIds && column === table.createdAt)
  if (isOurs) writes[column] ??= run.timeFor(table, column)
}

function assertComplete(facts: TenantFacts, { task: { record } }: RowFacts, values: Values): void {
  const { table } = record.dataset
  const empty = requiredColumns(table).find((column) => (values[column] ?? null) === null)
  if (empty === undefined) return
  const message = 'the row needs a value here: the column is NOT NULL, and has no default'
  throw new TenantFailure(
    problemAt(record, facts, { code: 'ROW_REJECTED', field: columnAt(table, empty).name, message }),
  )
}

export function birthOf({ run }: TenantFacts, { reusesIds, createdAt }: Table, row: Values): Entry['birth'] {
  return reusesIds ? { run: run.id, at: createdAt === undefined ? null : (row[createdAt] ?? null) } : undefined
}

/** Fails the tenant where a row would get its tenant from a parent that is global, and so would belong to no tenant. */
function assertInTenant(facts: TenantFacts, { task: { record } }: RowFacts): void {
  const {
    table: { tenancy },
    global,
  } = record.dataset
  const link = tenancy.by === 'parent' && !global ? record.cells[tenancy.columns.at(-1) as number] : undefined
  if (!isLink(link) || !link.targets.some((target) => targetRow(facts, target)?.task.record.dataset.global)) return
  const message = `it hangs on a global ${link.object}, so its row would belong to no tenant`
  throw new TenantFailure(
    problemAt(record, facts, { code: 'INVALID_VALUE', message, hint: "Move it to a dataset with scope: 'global'." }),
  )
}

function missingRow(facts: TenantFacts, one: RowFacts): RowChange {
  const entry = hasRow(one.entry)
    ? withoutRow(one.entry, wentWithTarget(facts, one) ? 'withdrawn' : 'deleted')
    : one.task.formerTie?.entry
  return {
    kind: one.task.goal === 'follow' ? 'skip' : 'unchanged',
    tenant: facts.tenant,
    table: tableOf(one),
    facts: one,
    entry,
    warning: one.entry?.former && uncertaintyWarning(facts, one),
  }
}

/**
 * For a row that row-level security may be hiding. It keeps its bases, and gets what it has missed when it is next
 * seen.
 */
function hiddenRow(facts: TenantFacts, one: RowFacts, resolver: Resolver): RowChange {
  const { task, entry } = one
  const change = { tenant: facts.tenant, table: tableOf(one), facts: one }
  if (task.goal === 'lookup' || !entry) return { ...change, kind: 'unchanged' }
  const blank = change.table.columns.map(() => null)
  const { bases } = decideRow(stateOf(one, blank), undefined, resolver)
  const kind = task.goal === 'follow' ? 'skip' : 'unchanged'
  return { ...change, kind, entry: { ...entry, bases }, isPending: true, warning: uncertaintyWarning(facts, one) }
}

export function existingRow(facts: TenantFacts, one: RowFacts, resolver: Resolver): RowChange {
  const { task, row: current = [], isMatch, presence } = one
  const [{ tenant }, table] = [facts, tableOf(one)]
  if (task.goal === 'lookup') return { kind: 'unchanged', tenant, table, facts: one }
  const isLive = willHaveRow(one)
  const follows = isLive && task.goal === 'follow'
  const undeletes = one.placement?.kind === 'undelete'
  const row = isMatch ? current : unretired(one)
  const policies = policiesOf(one)
  const merged = decideRow(stateOf(one, row), isLive ? policies : undefined, resolver)
  const known: Entry = (!isMatch && one.entry) || {
    row: null,
    status: 'matched',
    run: facts.run.id,
    birth: birthOf(facts, table, row),
  }
  const retirement =
    isLive && task.goal === 'drop' && !task.withdraws && known.status === 'seeded'
      ? retire(facts, one, merged, resolver)
      : undefined
  const { writes, cells } = retirement ?? merged

  // A record that is shipped again gets back what `onRemove` took.
  const wanted = overwritten(follows ? row : current, writes)
  if (undeletes && table.softDelete !== undefined)
    wanted[table.softDelete] = constantDefault(columnAt(table, table.softDelete))
  // A link is written again where a cascade would otherwise take it away.
  const isRewritten = (column: number): boolean => writes[column] === row[column] && writes[column] === current[column]
  const values = wanted.map((value, column) => (value === current[column] && !isRewritten(column) ? undefined : value))
  const isWritten = values.some((value) => value !== undefined)
  const retired = follows ? undefined : (retirement ?? known).retired
  const run = isWritten ? facts.run.id : known.run
  const tied: Entry = {
    row: rowId(table, wanted),
    status: known.status,
    run,
    bases: merged.bases,
    retired,
    birth: known.former ? birthOf(facts, table, row) : known.birth,
  }
  const entry: Entry = task.formerTie?.entry ?? tied
  // Each later release tries a conflict inside a cell again, since the customer may have undone the edit that clashed.
  const isRetried =
    follows &&
    [...task.record.dataset.strategies.keys()].some((column) => merged.bases?.get(column)?.ancestor !== undefined)
  if (isWritten) {
    if (table.updatedAt !== undefined) values[table.updatedAt] = facts.run.timeFor(table, table.updatedAt)
    const counts = undeletes ? 'inserted' : follows || retired === known.retired ? 'updated' : 'removed'
    return {
      kind: 'update',
      tenant,
      table,
      facts: one,
      row: current,
      values,
      counts,
      cells,
      entry,
      isPending: isRetried,
    }
  }
  const isSkipped = task.goal === 'follow' && !isLive
  // The app may take the row out of its trash, and what it has missed must still reach it.
  const hasMissed = (): boolean =>
    [...(merged.bases ?? [])].some(([column, { shipped }]) => shipped !== undefined && policies?.[column] === 'merge')
  const isPending = isRetried || (isSkipped && presence === 'softDeleted' && hasMissed())
  return { kind: isSkipped ? 'skip' : 'unchanged', tenant, table, facts: one, cells, entry, isPending }
}

/** Carries out `onRemove: { set }` once, in the cells that the customer has left alone. */
function retire(
  facts: TenantFacts,
  one: RowFacts,
  merged: RowDecision,
  resolver: Resolver,
): (Omit<RowDecision, 'bases'> & Pick<Entry, 'retired'>) | undefined {
  const { record, previous, retiresAgain } = one.task
  const { onRemove, package: id } = record.dataset
  const isDone = previous?.dataset.dropped && !retiresAgain && facts.cohort.history.get(id) !== 'adopted'
  if (typeof onRemove !== 'object' || isDone) return undefined
  const state = stateOf(one, unretired(one))
  const row = overwritten(state.row, merged.writes)
  const writes = [...merged.writes]
  let [cells, retired] = [merged.cells, one.entry?.retired]
  for (const [column, before] of row.entries()) {
    const shipped = onRemove.set[column]
    const set = isExpression(shipped)
      ? resolver.evaluate(shipped, record, column)
      : isLink(shipped)
        ? resolver.link(shipped, record, column).after
        : shipped
    if (set === undefined || set === before || one.flags?.has(column)) continue
    const isPutBack = one.reversals?.get(column)?.edit !== undefined
    if (isPutBack || cells.some((cell) => cell.column === column && cell.edited)) {
      const base = baseOf(state, column, resolver).seen
      cells = [
        ...cells.filter((cell) => cell.column !== column),
        { column, decision: 'conflict', base, shipped: set, edited: true },
      ]
    } else {
      writes[column] = set
      retired = new Map(retired).set(column, { before, set })
    }
  }
  return { writes, cells, retired }
}
