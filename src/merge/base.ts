import { isExpression, isLink, type ShippedRecord, sameShipped, shippedOrDefault } from '../catalog/catalog.js'
import type { Planned } from '../table/table.js'
import type { Base } from './entry.js'
import { isRespelling } from './inside/inside.js'
import { isUnowned, mergerOf, type Resolver, type RowState } from './row-state.js'

export type KnownBase = Required<Pick<Base, 'shipped' | 'stored'>>

export interface FullBase extends KnownBase {
  /** What the cell holds if nobody has edited it: `stored`, unless a link's target was deleted or the row claimed. */
  seen: Planned
  /** The cell holds `stored` with other line ends, or its JSON in another layout. That is no edit. */
  isRespelled: boolean
  isInConflict: boolean
  /** The shipped value that the customer's is based on. Undefined in a conflict whose ancestor is not known. */
  origin: Planned | undefined
}

export function baseOf({ record, previous, bases, row }: RowState, column: number, resolver: Resolver): FullBase {
  const known = bases?.get(column)
  const shipped = known?.shipped === undefined ? shippedOrDefault(previous ?? record, column) : known.shipped
  const link = isLink(shipped) ? resolver.link(shipped, record, column) : undefined
  const derive = (): Planned => {
    if (link)
      return previous ? (link.formerly === row[column] ? (row[column] ?? null) : link.before) : (link.after ?? null)
    if (!isExpression(shipped)) return shipped as Planned
    return previous || record.cells[column] === undefined ? null : resolver.evaluate(shipped, record, column)
  }
  const current = row[column] ?? null
  const noted = known?.stored === undefined ? derive() : link ? link.cascaded(known.stored) : known.stored
  // A link that leads to its target is unedited, even if a migration has given that row another id.
  const isOnTarget = link && current !== null && noted !== null && (current === link.before || link.isLeftover(current))
  const stored = isOnTarget ? current : noted
  const isClaimed = column === record.dataset.table.owner && isUnowned(stored) && current === resolver.owner
  const merger = current === stored ? undefined : mergerOf({ record, previous }, column)
  const isRespelled = merger !== undefined && isRespelling(merger, stored, current)
  // A flag is off as null and as false alike.
  const isOff = record.dataset.choices.some((one) => one.column === column && current !== one.on && stored !== one.on)
  const seen = isClaimed || isRespelled || isOff || (link && current === link.withoutDeleted(stored)) ? current : stored
  const origin = known?.conflict ? known.ancestor : asShipped({ shipped, stored })
  return { shipped, stored, seen, isRespelled, isInConflict: known?.conflict === true, origin }
}

/**
 * What the author shipped, as a value in this tenant: a link's ids or an expression's result, and no trigger's changes.
 */
export function asShipped({ shipped, stored }: KnownBase): Planned {
  return isLink(shipped) || isExpression(shipped) ? stored : shipped
}

/**
 * The part of a base that the entry has to store. Undefined where the release tells all of it, which is the usual case.
 */
export function unlessDerivable(
  { shipped, stored }: KnownBase,
  record: ShippedRecord,
  column: number,
  resolver: Resolver,
): Base | undefined {
  const isOwn = sameShipped(shipped, shippedOrDefault(record, column))
  const own = record.cells[column]
  const derived = isLink(shipped)
    ? isOwn && isLink(own)
      ? resolver.link(own, record, column).derived
      : undefined
    : shipped
  if (isOwn && stored === derived) return undefined
  return { shipped: isOwn ? undefined : shipped, stored: stored === derived ? undefined : stored }
}
