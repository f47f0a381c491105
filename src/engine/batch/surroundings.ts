import {
  type Expression,
  isExpression,
  isLink,
  type Link,
  type ShippedRecord,
  shippedOrDefault,
  type Target,
} from '../../catalog/catalog.js'
import { unresolved } from '../../catalog/external.js'
import { quoted } from '../../errors/wording.js'
import { cellAfter, type LinkValues, type RowState, type Surroundings } from '../../merge/row.js'
import { isRefusal, tryJson } from '../../table/encode.js'
import { columnAt, columnIndex, idValues, tenantColumn, type Value } from '../../table/table.js'
import type { Batch, Landing, Share } from './batch.js'
import { problemAt, TenantFailure } from './failure.js'
import { outsideName } from './outside.js'

/** What one of a link's targets comes to. */
interface Resolved {
  /** Its value before the run or, if it was deleted, the last one known. */
  before: Value
  formerly?: Value
  wasDeleted: boolean
  /** Undefined where it has no row after the run. */
  after: Value | undefined
  isOutside: boolean
  fault?: 'missing' | 'ambiguous'
}

export function surroundingsOf(batch: Batch, share: Share): Surroundings {
  const { member } = share
  const evaluate = ({ source }: Expression, record: ShippedRecord, column: number): Value => {
    const { name, type } = columnAt(record.feed.table, column)
    const value = batch.run.evaluate(source, type, { org: member.org, env: batch.prepared.tables.context.settings.env })
    if (!isRefusal(value)) return value
    throw new TenantFailure(
      problemAt(record, share, { code: 'INVALID_VALUE', field: name, message: `${quoted(source)} ${value.reason}` }),
    )
  }
  return {
    owner: member.owner,
    evaluate,
    link: (link, record, column) => linkValues(batch, share, link, record, column),
  }
}

export function targetLanding(
  { assignment, globals }: Batch,
  share: Share,
  link: Link,
  target: Target,
): Landing | undefined {
  const slot = assignment.slotOf(link, target)
  const landing = slot === undefined ? undefined : (share.landings.get(slot) ?? globals?.landings.get(slot))
  // Another package's record, or a dropped one, counts only where it has landed.
  return target.identity || landing?.presence !== 'none' || landing.task.goal === 'follow' ? landing : undefined
}

/** A global row that this run has brought back, in an earlier transaction. */
export function wasRevived({ globals, run }: Batch, { share, task }: Landing): boolean {
  return share === globals && run.revived.has(task.record.identity.slot)
}

function resolve(batch: Batch, share: Share, link: Link, target: Target): Resolved {
  const landing = targetLanding(batch, share, link, target)
  if (!landing) {
    const found = target.identity ? undefined : share.outside.get(outsideName({ link, key: target.key }))
    const value = typeof found === 'object' ? found.value : undefined
    return {
      before: value ?? null,
      wasDeleted: false,
      after: value,
      isOutside: true,
      fault: found === undefined ? 'missing' : found === 'ambiguous' ? found : undefined,
    }
  }
  const { presence, task } = landing
  const column = columnIndex(task.record.feed.table, link.column) ?? 0
  const isFilteredOut = presence === 'none' && !batch.assignment.isActive(task.record.feed)
  const { identity, cells, feed } = task.record
  const shippedThen =
    landing.share === share
      ? undefined
      : batch.assignment.courseOf(feed)?.from?.records.get(identity.slot)?.cells[column]
  const formerly = typeof shippedThen === 'string' && shippedThen !== cells[column] ? shippedThen : undefined
  return {
    before: valueBefore(landing, column),
    formerly,
    wasDeleted: presence !== 'present' || wasRevived(batch, landing),
    after: valueAfter(landing, column),
    isOutside: false,
    fault: isFilteredOut ? 'missing' : undefined,
  }
}

function valueBefore({ row, entry, presence, task }: Landing, column: number): Value {
  const { table } = task.record.feed
  if (row && presence !== 'uncertain') return row[column] ?? null
  if (!entry?.row) return null
  if (table.id.includes(column)) return idValues(table, entry.row)[table.id.indexOf(column)] ?? null
  const shipped = (task.previous ?? task.record).cells[column]
  return typeof shipped === 'string' ? shipped : null
}

/** What the row holds in one column once the run is done. It needs no decision about the rest of the row. */
export function valueAfter(landing: Landing, column: number): Value | undefined {
  const { task, share, action, presence, row, writes } = landing
  const { record } = task
  if (action === 'insert') {
    if (writes?.[column] !== undefined) return writes[column]
    if (column === tenantColumn(record.feed.table)) return share.among ?? null
    const shipped = shippedOrDefault(record, column)
    if (isLink(shipped)) return share.surroundings.link(shipped, record, column).after ?? null
    return isExpression(shipped) ? share.surroundings.evaluate(shipped, record, column) : shipped
  }
  if (!row || (presence !== 'present' && action !== 'restore')) return undefined
  return task.goal === 'follow'
    ? cellAfter(stateOf(landing), column, task.policies[column] ?? 'fixed', share.surroundings)
    : (row[column] ?? null)
}

export function stateOf({ task, entry, row, isMatch }: Landing): RowState {
  return {
    record: task.record,
    previous: isMatch ? undefined : task.previous,
    bases: isMatch ? undefined : entry?.bases,
    row: row ?? [],
  }
}

function linkValues(batch: Batch, share: Share, link: Link, record: ShippedRecord, column: number): LinkValues {
  const targets = link.targets.map((target) => resolve(batch, share, link, target))
  const { name, type } = columnAt(record.feed.table, column)
  const isList = type.kind === 'json'
  const combine = (values: (Value | undefined)[]): Value | undefined =>
    isList ? JSON.stringify(values.filter((value) => typeof value === 'string')) : values[0]
  const isDerivable = link.targets.every(({ identity }) => identity)
  return {
    before: combine(targets.map(({ before }) => before)) ?? null,
    formerly: targets.some(({ formerly }) => formerly !== undefined)
      ? combine(targets.map(({ formerly, before }) => formerly ?? before))
      : undefined,
    after: combine(targets.map(({ after }) => after)),
    derived: isDerivable
      ? combine(targets.map(({ before, after }) => (after === undefined ? before : after)))
      : undefined,
    isOutside: targets.some(({ isOutside }) => isOutside),
    withoutDeleted(value) {
      const deleted = targets.filter(({ wasDeleted }) => wasDeleted).map(({ before }) => before)
      const list = isList && deleted.length > 0 ? tryJson(value ?? '') : undefined
      if (Array.isArray(list)) return JSON.stringify(list.filter((element) => !deleted.includes(element as Value)))
      return deleted.includes(value) ? null : value
    },
    assertResolved() {
      const at = targets.findIndex(({ fault }) => fault)
      if (at < 0) return
      const key = link.targets[at]?.key ?? ''
      const ambiguity = {
        code: 'AMBIGUOUS_MATCH',
        field: name,
        message: `more than one ${link.object} has the key ${quoted(key)}`,
      } as const
      throw new TenantFailure(
        problemAt(
          record,
          share,
          targets[at]?.fault === 'ambiguous' ? ambiguity : unresolved({ record, column, link, key }),
        ),
      )
    },
  }
}
