import { isLink, sameShipped } from '../catalog/catalog.js'
import { columnAt, type Planned } from '../table/table.js'
import { asShipped, type FullBase, type KnownBase } from './base.js'
import type { Reversal } from './entry.js'
import { mergeInside } from './inside/inside.js'
import { unmerge } from './inside/unmerge.js'
import { isUnowned, type Resolver, type RowState } from './row-state.js'
import { type DecidedCell, merged } from './shipped-cell.js'

/**
 * Decides a cell in a rollback. The earlier value is merged in as if it were newly shipped, whatever the mode. Then any
 * edit that a withdrawn release overwrote is put back over it.
 */
export function reversed(
  state: RowState,
  column: number,
  known: FullBase,
  reversal: Reversal,
  resolver: Resolver,
): DecidedCell {
  const { shipped, edit } = reversal
  const [{ table }, current] = [state.record.dataset, state.row[column] ?? null]
  const base = table.secrets.includes(column)
    ? { ...known, shipped: String(current), stored: current, seen: current }
    : known
  const record = { ...state.record, cells: state.record.cells.with(column, shipped) }
  const own = merged({ ...state, record }, column, base, 'merge', resolver)
  // Where the earlier link's target has been deleted, the withdrawn release's link gives way to none.
  const isUnlinked =
    isLink(shipped) &&
    !sameShipped(shipped, base.shipped) &&
    columnAt(table, column).nullable &&
    resolver.link(shipped, record, column).after === undefined
  const noted = reversal.stored === undefined && isUnlinked ? null : reversal.stored
  const stored = noted === undefined ? own.next.stored : noted
  const inside = reversedInside(own, base, current, { ...reversal, stored })
  if (inside) return inside
  const isEdited = current !== base.seen || own.outcome.edited
  const wanted = edit === undefined ? noted : edit
  const write = isEdited ? undefined : wanted === undefined ? own.write : wanted === base.seen ? undefined : wanted
  const edited = isEdited ? own.outcome.edited : edit !== undefined
  const decision = !edited ? own.outcome.decision : reversal.conflict ? 'conflict' : 'keep'
  const isClaimed = column === table.owner && write !== undefined && isUnowned(write) && resolver.owner !== null
  return {
    outcome: {
      column,
      base: own.outcome.base,
      shipped: own.outcome.shipped,
      decision,
      edited,
      ancestor: reversal.ancestor,
    },
    write: isClaimed ? resolver.owner : write,
    next: { shipped, stored },
  }
}

/** Takes just the withdrawn releases' own changes out of a cell that is merged inside. Undefined where it holds nothing else. */
function reversedInside(
  { outcome: { column, base: seen, shipped: wanted } }: DecidedCell,
  base: FullBase,
  current: Planned,
  { inside, shipped, stored, conflict, ancestor }: Reversal & KnownBase,
): DecidedCell | undefined {
  const isEdited = current !== base.seen
  const origin = isEdited ? base.origin : asShipped(base)
  const target = conflict ? ancestor : asShipped({ shipped, stored })
  if (!inside || (!isEdited && inside.merges.length === 0) || origin === undefined || target === undefined)
    return undefined
  const { merger, merges } = inside
  const { value, isWhole } = unmerge(merger, { current, origin, target, merges })
  const left = isWhole ? undefined : mergeInside(merger, { ancestor: origin, current, shipped: target })
  const write = value === current ? undefined : value
  const edited = value !== stored
  const isConflict = edited && (conflict || (!isWhole && left?.overlaps.length !== 0))
  const decision = isConflict ? 'conflict' : !edited ? 'deliver' : write === undefined ? 'keep' : 'merged'
  return {
    outcome: {
      column,
      base: seen,
      shipped: wanted,
      decision,
      edited,
      ancestor: isWhole ? target : (left?.ancestor ?? origin),
    },
    write,
    next: { shipped, stored },
  }
}

/** The customer's value for a row that comes back, without what the withdrawn releases had merged into it. */
export function editOnReturn({
  shipped,
  edit,
  inside,
  conflict,
  ancestor,
}: Reversal): Pick<Reversal, 'edit' | 'conflict' | 'ancestor'> {
  const [oldest, newest] = [inside?.merges[0], inside?.merges.at(-1)]
  const target = conflict ? ancestor : shipped
  if (edit === undefined || !inside || !oldest || !newest || typeof target !== 'string')
    return { edit, conflict, ancestor }
  const { value, isWhole } = unmerge(inside.merger, {
    current: newest.after,
    origin: newest.to,
    target,
    merges: inside.merges,
  })
  return isWhole ? { edit: value, conflict, ancestor } : { edit: value, conflict: true, ancestor: oldest.from }
}
