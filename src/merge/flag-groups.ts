import { groupBy } from '../collections.js'
import { columnsRead, isSoftDeleted, overwritten, rowId, textIn, type Values } from '../table/table.js'
import { cascadeOf } from './cascade.js'
import { type RowChange, rowAfter } from './changes.js'
import type { ChoiceIn, RowFacts, TenantFacts } from './facts.js'

// The groups of rows that share a flag under `merge: { one }`, and what a run would do to each row's flag.

/** One row of a group, with its flag before the run (`had`) and after its cell was merged alone (`has`). */
export interface Member {
  /** Absent for a row that the run does not look at, which may be the customer's own. */
  change?: RowChange
  row: Values
  isLive: boolean
  had: boolean
  has: boolean
  /** Where the row brings a flag that the customer gave it from under other parents: the columns that change. */
  movedIn?: number[]
}

/** What ON UPDATE CASCADE makes of a row, so that the children of a parent whose id changes remain one group. */
function cascadeAmong(changes: readonly RowChange[]): ReturnType<typeof cascadeOf> {
  const moves = changes.flatMap((change) =>
    change.kind === 'update' ? [{ table: change.table, before: change.row, after: rowAfter(change) }] : [],
  )
  return cascadeOf(moves, (name) => changes.find(({ table }) => table.label === name)?.table)
}

export const factsOf = ({ change }: Member): RowFacts | undefined => change?.facts

/** The rows that have the flag, had it, or are shipped with it, by their parents after the run. */
export function groupsOf(facts: TenantFacts, choice: ChoiceIn, changes: readonly RowChange[]): Member[][] {
  const {
    column,
    parents,
    on,
    dataset: { table },
  } = choice
  const own = changes.filter(
    (change) => change.table === table && (change.kind === 'insert' || change.facts?.presence !== 'uncertain'),
  )
  const cascade = cascadeAmong(parents.length > 0 ? changes : [])
  const members = own.flatMap((change): Member[] => {
    const before = change.kind === 'insert' ? undefined : 'row' in change ? change.row : change.facts?.row
    const followed = before && cascade(table, before)
    const row = 'values' in change ? overwritten(followed ?? change.values, change.values) : followed
    if (!row) return []
    const moved = parents.filter((parent) => followed && (followed[parent] ?? null) !== (row[parent] ?? null))
    const hadFlag = before?.[column] === on
    const isCustomers = hadFlag && change.cells?.find((cell) => cell.column === column)?.base !== on
    const isBack = change.kind === 'update' && change.counts === 'inserted'
    const has = change.kind !== 'delete' && row[column] === on
    return [
      {
        change,
        row,
        isLive: !isSoftDeleted(table, row),
        had: hadFlag && moved.length === 0 && !(isBack && has),
        has,
        movedIn: isCustomers && moved.length > 0 ? moved : undefined,
      },
    ]
  })
  const known = new Set(
    own.flatMap((change) => (change.kind !== 'insert' && change.facts?.row ? [rowId(table, change.facts.row)] : [])),
  )
  for (const row of facts.flagged?.get(choice) ?? [])
    if (!known.has(rowId(table, row)))
      members.push({ row: cascade(table, row), isLive: !isSoftDeleted(table, row), had: true, has: true })
  return [...groupBy(members, ({ row }) => textIn(table, parents, row)).values()]
}

/** The members of a group by what becomes of their flags. */
export function movesIn(group: readonly Member[]): Record<'arriving' | 'staying' | 'leaving', Member[]> {
  return {
    arriving: group.filter(({ had, has }) => has && !had),
    staying: group.filter(({ had, has }) => has && had),
    leaving: group.filter(({ had, has, change }) => had && !has && change?.facts?.presence === 'present'),
  }
}

/** A row in the app's trash counts only where a unique index counts it. */
export function isInTheWay({ column, dataset: { table } }: ChoiceIn, { isLive }: Member): boolean {
  const counts = (read: number[]): boolean => read.includes(column) && !read.includes(table.softDelete ?? -1)
  return isLive || table.uniqueKeys.map(columnsRead).some(counts)
}
