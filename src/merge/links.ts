import {
  isExpression,
  isLink,
  type Link,
  type LinkTarget,
  type ShippedRecord,
  shippedOrDefault,
} from '../catalog/catalog.js'
import { unresolved } from '../catalog/external.js'
import { fillTemplate } from '../catalog/refs.js'
import { quoted, quotedLabel } from '../errors/wording.js'
import { isRefusal, tryJson } from '../table/encode.js'
import { isInteger } from '../table/numbers.js'
import { columnAt, columnIndex, idValues, type Planned, tenantColumn } from '../table/table.js'
import type { Policy } from './cell.js'
import {
  externalName,
  newIdOf,
  problemAt,
  type RowFacts,
  rowAt,
  type TenantFacts,
  TenantFailure,
  tableOf,
  willHaveRow,
} from './facts.js'
import { policiesFor } from './policies.js'
import { cellAfter } from './row.js'
import type { LinkValues, Resolver, RowState } from './row-state.js'

export function resolverFor(facts: TenantFacts): Resolver {
  return {
    owner: facts.owner,
    link: (link, record, column) => linkValues(facts, link, record, column),
    newLink(link, record, column) {
      const cell = resolveCell(facts, link, record, column)
      assertResolved(facts, cell)
      return { after: afterOf(cell), derived: derivedOf(cell) }
    },
    evaluate({ source }, record, column) {
      const { name, type } = columnAt(record.dataset.table, column)
      const value = facts.evaluate(source, type)
      if (typeof value === 'number' || !isRefusal(value)) return value
      throw new TenantFailure(
        problemAt(record, facts, { code: 'INVALID_VALUE', field: name, message: `${quoted(source)} ${value.reason}` }),
      )
    },
  }
}

/** The record that a link points at. Undefined where no package ships it, and the link is external. */
export function targetRow(facts: TenantFacts, { identity }: LinkTarget): RowFacts | undefined {
  return identity && rowAt(facts, identity.slot)
}

/**
 * It has no row because the tenant was never given the record: its env or locale leaves it out, or the tenant's release
 * of its package lacks it. In a package that was purged, it counts as deleted.
 */
export function isOutOfReach({ cohort }: TenantFacts, { presence, task }: RowFacts): boolean {
  const { global, package: id } = task.record.dataset
  const isAhead = task.goal === 'lookup' && !task.previous && !global && cohort.history.get(id) !== 'purged'
  return presence === 'none' && !task.record.dataset.isUnmet && (!task.isActive || isAhead)
}

export function stateOf(
  { task: { record, previous, accepts }, entry, isMatch, row: found, reversals, flags }: RowFacts,
  row = found ?? [],
): RowState {
  return isMatch
    ? { record, previous: undefined, bases: undefined, row, flags }
    : { record, previous, bases: entry?.bases, row, reversals, flags, accepts }
}

/** A row that leaves the trash gets all that it has missed. */
export function policiesOf({ task, placement }: RowFacts): readonly Policy[] | undefined {
  return placement?.kind === 'undelete' ? policiesFor(task.record.dataset, task.mode) : task.policies
}

/** What a record's row holds in one column once the run is done. Undefined where it has no row. */
export function valueAfter(facts: TenantFacts, one: RowFacts, column: number): Planned | undefined {
  const { task, placement, row } = one
  const { record } = task
  if (placement?.kind === 'insert') {
    const id = newIdOf(facts, one, column)
    if (id !== undefined) return id
    if (column === tenantColumn(record.dataset.table)) return facts.tenant
    const { shipped = shippedOrDefault(record, column), edit } = one.reversals?.get(column) ?? {}
    if (edit !== undefined) return edit
    if (isLink(shipped)) return linkValues(facts, shipped, record, column).after ?? null
    return isExpression(shipped) ? resolverFor(facts).evaluate(shipped, record, column) : shipped
  }
  if (!row || !willHaveRow(one)) return undefined
  const policies = policiesOf(one)
  if (!one.reversals && (!policies || record.cells[column] === undefined)) return row[column] ?? null
  return cellAfter(stateOf(one), column, policies?.[column] ?? 'fixed', resolverFor(facts))
}

/** What one of a link's targets comes to. */
interface Resolved {
  /** Its value before the run or, if it was deleted, the last one known. */
  before: Planned
  /** Undefined where it has no row after the run. */
  after: Planned | undefined
  /** What a global target was shipped with in the tenant's release, if that is another value. */
  formerly?: Planned
  wasDeleted: boolean
  /** A condition or a rollback takes away a record that is still shipped. Links to it go even while its row is there. */
  isTakenAway?: boolean
  /** Its row is yet to get `after`. */
  isAwaited?: boolean
  /** Absent for a row that no package ships. */
  row?: RowFacts
  fault?: 'missing' | 'ambiguous'
}

function resolve(facts: TenantFacts, link: Link, target: LinkTarget): Resolved {
  const row = targetRow(facts, target)
  if (!row) {
    const found = facts.external.get(externalName(link, target.key))
    const value = typeof found === 'object' ? found.value : undefined
    const fault = found === undefined ? 'missing' : found === 'ambiguous' ? found : undefined
    return { before: value ?? null, after: value, wasDeleted: false, fault }
  }
  const { record, previous } = row.task
  const column = columnIndex(tableOf(row), link.column) ?? 0
  const then = record.dataset.global && facts.tenant !== null ? previous?.cells[column] : undefined
  const { isUnmet, onRemove } = record.dataset
  const { withdraws, formerTie, isActive } = row.task
  const isTakenAway =
    (withdraws ?? formerTie) ? (isUnmet || isActive) && !formerTie?.row : isUnmet && onRemove !== 'keep'
  // A row that Seedkeep removed for a condition does not count as deleted. Nothing linked to it when it went, so a cell
  // without it was emptied on purpose, by Seedkeep or by the customer.
  const wasTakenAway = row.entry?.status === 'removed' && previous?.dataset.isUnmet
  const after = isTakenAway ? undefined : formerTie?.row ? formerTie.row[column] : valueAfter(facts, row, column)
  return {
    isTakenAway,
    before: valueBefore(row, column),
    after,
    isAwaited: after !== undefined && after !== row.row?.[column],
    formerly: typeof then === 'string' && then !== record.cells[column] ? then : undefined,
    wasDeleted: (row.presence !== 'present' && !wasTakenAway) || row.hasNewRow,
    row,
    fault: isOutOfReach(facts, row) ? 'missing' : undefined,
  }
}

function valueBefore({ row, entry, presence, hasNewRow, task }: RowFacts, column: number): Planned {
  const { table } = task.record.dataset
  if (row && presence !== 'uncertain' && !hasNewRow) return row[column] ?? null
  if (!entry?.row) return null
  if (table.id.includes(column)) return idValues(table, entry.row)[table.id.indexOf(column)] ?? null
  const shipped = (task.previous ?? task.record).cells[column]
  return typeof shipped === 'string' ? shipped : null
}

/** The target still has the same row, and that row once held `value` in the linked column. */
function onceHeld(facts: TenantFacts, { row, formerly }: Resolved, link: Link, value: Planned): boolean {
  if (!row?.row || row.hasNewRow || row.presence === 'uncertain') return false
  const column = columnIndex(tableOf(row), link.column) ?? 0
  const { record } = row.task
  const [{ formerKeys = [] }, own] = [record.identity, record.cells[column]]
  // The column may itself be a link, which a cascade has changed.
  if (isLink(own) && linkValues(facts, own, record, column).cascaded(value) === row.row[column]) return true
  return value === formerly || formerKeys.some(({ columns, values }) => values[columns.indexOf(column)] === value)
}

/**
 * The cell still holds the link's key as plain text, from before the settings made the column a reference. A key that
 * is a number doesn't count, unless it is the target's shipped id: it may be an id that the customer chose.
 */
function wasStoredAsWritten({ targets: [target], column }: Link, row: RowFacts | undefined, value: Planned): boolean {
  const key = target?.key ?? ''
  const isShippedId = row?.task.record.cells[columnIndex(tableOf(row), column) ?? -1] === key
  return value === JSON.stringify({ externalId: key }) || (value === key && (isShippedId || !isInteger(key)))
}

/** A link in one cell, and what each of its targets comes to. */
interface LinkCell {
  link: Link
  record: ShippedRecord
  column: number
  targets: Resolved[]
}

function resolveCell(facts: TenantFacts, link: Link, record: ShippedRecord, column: number): LinkCell {
  const targets = link.targets.map((target, at) => resolve(facts, link.parts?.[at] ?? link, target))
  return { link, record, column, targets }
}

/** The cell's value, from one for each of its targets. */
function combine(
  { link, record, column, targets }: LinkCell,
  valueOfTarget: (target: Resolved) => Planned | undefined,
): Planned | undefined {
  if (link.template) return fillTemplate(link.template, targets.map(valueOfTarget))
  if (columnAt(record.dataset.table, column).type.kind === 'json')
    return JSON.stringify(targets.map(valueOfTarget).filter((value) => value !== undefined && value !== null))
  // A list of several that was converted to a single link has left it empty.
  return targets.length > 1 ? null : targets[0] && valueOfTarget(targets[0])
}

function afterOf(cell: LinkCell): LinkValues['after'] {
  return combine(cell, ({ after, isTakenAway }) => (isTakenAway && isOptional(cell) ? null : after))
}

function isOptional({ link, record: { dataset }, column }: LinkCell): boolean {
  return columnAt(dataset.table, column).nullable && !link.template && !dataset.key.includes(column)
}

function derivedOf(cell: LinkCell): LinkValues['derived'] {
  // Another package may be uninstalled, so links to its rows are stored.
  return cell.link.targets.every(({ identity, foreign }) => identity && !foreign)
    ? combine(cell, (target) => (target.after === undefined ? target.before : target.after))
    : undefined
}

function assertResolved(facts: TenantFacts, { link, record, column, targets }: LinkCell): void {
  const at = targets.findIndex(({ fault }) => fault)
  if (at < 0) return
  const [key, part] = [link.targets[at]?.key ?? '', link.parts?.[at] ?? link]
  const lagging = targets[at]?.row?.task
  const hint = lagging?.isActive ? `Upgrade the tenant's ${quoted(lagging.record.dataset.package)} too.` : undefined
  const problem =
    targets[at]?.fault === 'ambiguous'
      ? ({
          code: 'AMBIGUOUS_MATCH',
          field: columnAt(record.dataset.table, column).name,
          message: `more than one ${part.object} has the key ${quotedLabel(key)}`,
        } as const)
      : unresolved({ record, column, link: part, key }, hint)
  throw new TenantFailure(problemAt(record, facts, problem))
}

function linkValues(facts: TenantFacts, link: Link, record: ShippedRecord, column: number): LinkValues {
  const cell = resolveCell(facts, link, record, column)
  const { targets } = cell
  const { table } = record.dataset
  const isList = columnAt(table, column).type.kind === 'json'
  const cascades = (): boolean => table.references.some(({ columns, cascades }) => cascades && columns.includes(column))
  const isUndeclared = (): boolean =>
    !table.declared && table.references.some(({ columns, enforced }) => !enforced && columns.includes(column))
  const before = combine(cell, (target) => target.before) ?? null
  return {
    before,
    after: afterOf(cell),
    derived: derivedOf(cell),
    formerly:
      targets.some(({ formerly }) => formerly !== undefined) && !cascades()
        ? combine(cell, (target) => target.formerly ?? target.before)
        : undefined,
    isAwaited: targets.some(({ isAwaited }) => isAwaited) && cascades(),
    isExternal: targets.some(({ row }) => !row),
    isTakenAway: targets.some(({ isTakenAway }) => isTakenAway),
    cascaded: (value) =>
      value !== before && cascades() && targets.some((target) => onceHeld(facts, target, link, value)) ? before : value,
    isLeftover: (value) => value !== before && isUndeclared() && wasStoredAsWritten(link, targets[0]?.row, value),
    withoutDeleted(value) {
      if (link.template)
        return value === before ? (combine(cell, (one) => (one.wasDeleted ? undefined : one.before)) ?? null) : value
      const deleted = targets.filter(({ wasDeleted }) => wasDeleted).map((target) => target.before)
      const list = isList && deleted.length > 0 ? tryJson(String(value)) : undefined
      if (Array.isArray(list)) return JSON.stringify(list.filter((element) => !deleted.includes(element as Planned)))
      return deleted.includes(value) ? null : value
    },
    assertResolved: () => assertResolved(facts, cell),
  }
}
