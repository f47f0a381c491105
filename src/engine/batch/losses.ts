import { savedColumn } from '../../catalog/saved-cells.js'
import { toEntry } from '../../ledger/entries.js'
import type { JournalChange, JournalItem } from '../../ledger/journal.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { ParentIdentity } from '../../merge/entry.js'
import { rowAt, type TenantFacts, tableOf } from '../../merge/facts.js'
import type { Loss } from '../../merge/losses.js'
import type { Writes } from '../../merge/row-state.js'
import { encodeText, isRefusal } from '../../table/encode.js'
import {
  columnAt,
  isSoftDeleted,
  type Planned,
  pick,
  rowId,
  type Table,
  textIn,
  type Values,
} from '../../table/table.js'
import { findAll } from '../store/store.js'
import type { Batch } from './batch.js'
import { findParents, type ParentLookup, witnessed } from './parents.js'

type Item = JournalItem & { run: string }

/** Reads saved items against today's tables, with what has become of the ids, keys and parents that they name. */
export async function readLosses<I extends Item>(
  batch: Batch,
  tenants: readonly TenantFacts[],
  items: readonly I[],
): Promise<(Loss & { item: I })[]> {
  const { store, target } = batch
  const byId = new Map(tenants.map((facts) => [facts.tenant ?? GLOBAL, facts]))
  const read = items.flatMap((item) =>
    readItem(batch, byId.get(item.tenant) as TenantFacts, item).map((loss) => ({ ...loss, item })),
  )
  const [parents, obstacles] = [await findParents(store, target, read), await obstaclesTo(batch, tenants, read)]
  const identityIn = (
    loss: ReadItem,
    { reference }: Pick<ParentLookup, 'reference'>,
  ): ParentIdentity | null | undefined => loss.identities.get(reference.columns[0] as number)
  const noted = [...parents].flatMap(([loss, links]) =>
    links.map((link) => ({ table: link.target.table, identity: identityIn(loss, link) ?? {} })),
  )
  const intact = await witnessed(store, noted)
  return read.map((loss) => ({
    ...loss,
    ...(loss.obstacle ? {} : (obstacles.get(loss) ?? deletedAgain(loss.item))),
    parents: (parents.get(loss) ?? []).map(({ parent: now, ...link }) => {
      const before = identityIn(loss, link)
      return { ...link, before, now, isWitnessed: Boolean(before && intact.has(before)) }
    }),
  }))
}

/** A row that has no record has no entry to say that it came back and was deleted again. */
function deletedAgain({ change }: Item): Obstacle {
  return change.isPutBack && change.slot === undefined ? { obstacle: 'it was put back once, and deleted since' } : {}
}

type Obstacle = Pick<Loss, 'obstacle' | 'blockers'>

type ReadItem = Omit<Loss, 'parents'> & {
  tenant: string | null
  identities: Map<number, Loss['parents'][number]['before']>
}

/** What has become of a column that an item names. */
export function columnSince(
  { target: { tables } }: Batch,
  table: Table,
  { changes }: JournalChange,
  name: string,
): ReturnType<typeof savedColumn> {
  return savedColumn(name, table, tables.history(table).changes.slice(changes), tables.typeOf)
}

/** A journal item in today's columns. */
function readItem(batch: Batch, facts: TenantFacts, { object, row, change, run }: Item): ReadItem[] {
  const { tables } = batch.target
  const table = tables.find(object)
  if (!table) return []
  const history = tables.history(table)
  const values: Writes = table.columns.map(() => undefined)
  const identities: ReadItem['identities'] = new Map()
  const origins = new Map<number, Planned | undefined>()
  for (const [name, value] of Object.entries(change.before)) {
    const saved = columnSince(batch, table, change, name)
    if (saved) values[saved.column] = saved.value(value)
    if (saved) identities.set(saved.column, change.parents?.[name])
    const origin = change.origins?.[name]
    if (saved && origin) origins.set(saved.column, origin.value === undefined ? undefined : saved.value(origin.value))
  }
  const ids = [...table.id, ...table.references.flatMap(({ columns }) => columns)]
  const isStale = (at: number): boolean =>
    typeof values[at] === 'string' && isRefusal(encodeText(columnAt(table, at).type, values[at]))
  const stale = ids.filter(isStale)
  for (const column of stale) values[column] = undefined
  const one = change.slot === undefined ? undefined : rowAt(facts, change.slot)
  const entry = change.entry && toEntry(change.entry, history)
  return [
    {
      tenant: facts.tenant,
      run,
      object,
      id: row,
      key: change.key,
      table,
      values,
      identities,
      origins,
      one,
      entry,
      isRow: !change.after,
      obstacle: stale.length > 0 ? 'a migration has changed the type of its ids since' : undefined,
    },
  ]
}

/** For the deleted rows whose id, key or unique values another row has now, the reason. */
async function obstaclesTo(
  { store }: Batch,
  tenants: readonly TenantFacts[],
  items: readonly ReadItem[],
): Promise<Map<ReadItem, Obstacle>> {
  const searches = items.flatMap((item) => {
    const { table, values, one, tenant } = item
    const key = one?.task.record.dataset.key.filter((column) => column < table.columns.length) ?? []
    const uniques = table.uniqueKeys.filter(({ partial, columns }) => !partial && !pick(values, columns).includes(null))
    const all = [
      ...uniques.map(({ name, columns }) => ({ what: `values in ${name}`, columns, among: undefined })),
      ...(key.length > 0 ? [{ what: 'key', columns: key, among: tenant }] : []),
      { what: 'id', columns: table.id, among: undefined },
    ]
    return item.isRow && !item.obstacle && one?.presence !== 'present'
      ? all.map((search) => ({ ...search, item, table, values: pick(values, search.columns) }))
      : []
  })
  const found = await findAll(store, searches)
  const fates = new Map(
    tenants.flatMap((facts) =>
      [...(facts.yielding ?? [])].flatMap(([slot, after]) => {
        const one = rowAt(facts, slot)
        return one?.row ? [[rowName(tableOf(one), one.row), after] as const] : []
      }),
    ),
  )
  const obstacles = new Map<ReadItem, Obstacle>()
  for (const search of searches) {
    const { item, table, what, columns } = search
    const rows = (found.get(search) ?? []).filter((row) => {
      const fate = fates.get(rowName(table, row))
      if (fate === null || (fate && textIn(table, columns, fate) !== textIn(table, columns, row))) return false
      return what !== 'key' || !isSoftDeleted(table, fate ?? row)
    })
    const blockers = [...(obstacles.get(item)?.blockers ?? []), ...rows.map((row) => rowId(table, row))]
    if (rows.length > 0) obstacles.set(item, { obstacle: `another row has its ${what} now`, blockers })
  }
  return obstacles
}

function rowName(table: Table, row: Values): string {
  return `${table.label} ${rowId(table, row)}`
}
