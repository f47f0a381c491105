import { isLink } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import { concat, filterMap } from '../../collections.js'
import type { JournalChange, JournalItem } from '../../ledger/journal.js'
import { GLOBAL } from '../../ledger/tables.js'
import { baseOf } from '../../merge/base.js'
import {
  changesOf,
  type Deletion,
  type RowChange,
  rowAfter,
  type TenantChanges,
  type Update,
} from '../../merge/changes.js'
import type { TenantFacts } from '../../merge/facts.js'
import { resolverFor, stateOf } from '../../merge/links.js'
import { isUntracked } from '../../merge/row-state.js'
import { columnAt, rowId, type Table, type Value, type Values } from '../../table/table.js'
import { type Child, findParents } from '../batch/parents.js'
import type { Target } from '../plan/target.js'
import { type EntrySaver, entrySaver } from './entries.js'
import type { Revisions } from './revisions.js'
import type { Store } from './store.js'

/** `values` has what the run takes: a whole row, or the edits that it overwrites. */
export interface Taking extends Child {
  facts: TenantFacts
  change: RowChange
}

/** Items that were read before a batch was written, and are completed with the ids that its new rows then got. */
export type Unsaved<Item> = (revisions: Revisions) => Item[]

/** What `undo` needs to put back the rows that the changes delete and the edits that they overwrite. */
export async function journalItems(
  store: Store,
  target: Target,
  tenants: readonly TenantChanges[],
): Promise<Unsaved<JournalItem>> {
  const losses = concat(
    tenants.map((changes) =>
      filterMap(changesOf([changes], 'update', 'delete'), (change) => lossOf(changes.facts, change)),
    ),
  )
  const items = await saveTakings(store, target, losses)
  return (revisions) =>
    items(revisions).map((item, at) => {
      const origins = originsOf(revised(losses[at] as Taking, revisions))
      return { ...item, change: { ...item.change, origins } }
    })
}

function revised(taking: Taking, revisions: Revisions): Taking {
  return { ...taking, facts: revisions.factsOf(taking.tenant), change: revisions.latest(taking.change) }
}

function originsOf({ facts, change, table, values }: Taking): JournalChange['origins'] {
  if (change.kind !== 'update') return undefined
  const originOf = (column: number): Value | undefined =>
    baseOf(stateOf(change.facts), column, resolverFor(facts)).origin as Value | undefined
  const taken = [...values.keys()].filter(
    (at) => values[at] !== undefined && !isLink(change.facts.task.record.cells[at]),
  )
  return Object.fromEntries(taken.map((column) => [columnAt(table, column).name, { value: originOf(column) }]))
}

export function itemsPutBack(tenants: readonly TenantChanges[]): (Omit<JournalItem, 'change'> & { run: string })[] {
  return tenants.flatMap(({ rows }) =>
    filterMap(
      rows,
      ({ tenant, putsBack: item }) =>
        item && { run: item.run, tenant: tenant ?? GLOBAL, object: item.object, row: item.id },
    ),
  )
}

/** An item for each, in their order. */
export async function saveTakings(
  store: Store,
  target: Target,
  losses: readonly Taking[],
): Promise<Unsaved<JournalItem>> {
  const save = entrySaver(target)
  const found = [...(await findParents(store, target, losses))]
  return (revisions) =>
    found.map(([taking, parents]) => {
      const loss = revised(taking, revisions)
      const { table, values, change } = loss
      const record = change.facts?.task.record
      const row =
        'values' in change ? rowAfter(change) : change.kind === 'delete' ? change.row : (change.facts?.row ?? [])
      const named = parents
        .filter(({ reference }) => !reference.many)
        .map(({ reference, parent }) => [
          columnAt(table, reference.columns[0] as number).name,
          parent?.identity ?? null,
        ])
      const saved: JournalChange = {
        changes: target.tables.history(table).changes.length,
        key: record && keyLabel(keyOf(record)),
        slot: record?.identity.slot,
        before: byName(table, values, values),
        ...(change.kind !== 'delete' ? { after: byName(table, values, row) } : { entry: entryInFull(loss, save) }),
        parents: named.length > 0 ? Object.fromEntries(named) : undefined,
      }
      return { tenant: loss.tenant ?? GLOBAL, object: table.label, row: String(rowId(table, row)), change: saved }
    })
}

export function lossOf(facts: TenantFacts, change: Update | Deletion): Taking | undefined {
  const { table, row, cells = [] } = change
  const overwritten = cells.filter(({ decision }) => decision === 'overwrite').map(({ column }) => column)
  if (change.kind === 'update' && overwritten.length === 0) return undefined
  const isTaken = (column: number): boolean =>
    change.kind === 'update' ? overwritten.includes(column) : !columnAt(table, column).generated
  return {
    facts,
    change,
    table,
    tenant: facts.tenant,
    values: row.map((value, column) => (isTaken(column) ? value : undefined)),
  }
}

/** What `row` holds in the columns that `taken` has. */
function byName(table: Table, taken: Values, row: Values): Record<string, Value> {
  return Object.fromEntries(
    table.columns.flatMap(({ name }, column) => (taken[column] === undefined ? [] : [[name, row[column] as Value]])),
  )
}

/** The entry with every base spelled out, so that it needs no release. */
function entryInFull({ facts, change, table, values }: Taking, save: EntrySaver): JournalChange['entry'] {
  if (!change.facts?.entry) return undefined
  const state = stateOf(change.facts)
  const tracked = [...values.keys()].filter(
    (column) => values[column] !== undefined && !isUntracked(table, column, state.record.cells[column] !== undefined),
  )
  const bases = new Map(tracked.map((column) => [column, baseOf(state, column, resolverFor(facts))]))
  const { tenant: _, slot: __, ...entry } = save(facts.tenant, state.record, { ...change.facts.entry, bases })
  return entry
}
