import type { BoundDataset, ShippedRecord } from '../../catalog/catalog.js'
import { identityText } from '../../catalog/keys.js'
import { keyWaves } from '../../catalog/waves.js'
import { concat, filterMap, getOrAdd, groupBy, unique } from '../../collections.js'
import type { Among } from '../../database/dialect.js'
import { GLOBAL } from '../../ledger/tables.js'
import { hasRow } from '../../merge/entry.js'
import {
  advance,
  type RowFacts,
  rowAt,
  slotOf,
  type TenantFacts,
  tableOf,
  unlessFailing,
  withRows,
} from '../../merge/facts.js'
import {
  type Candidates,
  isMatchable,
  looseIndexesOf,
  orphansKey,
  placeMissing,
  rowToMatch,
  settleMatch,
  settleOrphan,
  valuesToMatch,
} from '../../merge/placement.js'
import type { Task } from '../../merge/tasks.js'
import { withdrawOrphans } from '../../merge/withdrawal.js'
import {
  areReal,
  isSoftDeleted,
  type Planned,
  pick,
  type RowId,
  rowId,
  type Table,
  type Values,
} from '../../table/table.js'
import { findAll, type Search } from '../store/store.js'
import type { Batch } from './batch.js'

/**
 * With more keys than this to look up, it is faster to ask first which tenants have any rows. On a first load, none
 * has.
 */
const MANY_KEYS = 200

/**
 * Decides for each record without a row whether it takes an existing row with its key, gets a new one, or gets none.
 */
export async function matchByKey(batch: Batch, found: readonly TenantFacts[], lock = true): Promise<TenantFacts[]> {
  let tenants = found.map((facts) => advance(facts, placeMissing))
  const seeking = batch.cohort.tasks.filter((_, at) =>
    tenants.some((facts) => isMatchable(facts, facts.rows[at] as RowFacts)),
  )
  const empty = await tenantsWithoutRows(batch, seeking)
  // A key that holds a link can be looked for only once the link's target has its row.
  for (const wave of keyWaves(
    seeking.filter(({ record }) => empty.get(record.dataset.table)?.size !== tenants.length),
    ({ record }) => record,
  ).waves) {
    const seekers = (facts: TenantFacts): RowFacts[] =>
      filterMap(wave, ({ record }) => {
        const one = empty.get(record.dataset.table)?.has(facts.tenant) ? undefined : rowAt(facts, record.identity.slot)
        return one && isMatchable(facts, one) ? one : undefined
      })
    const byKey = (facts: TenantFacts): Seeker[] =>
      seekers(facts).map((one) => ({ one, record: one.task.record, columns: one.task.record.dataset.key }))
    tenants = await matchRows(batch, tenants, byKey, settleMatch, lock)
    const datasets = unique(wave.map(({ record }) => record.dataset))
    tenants = await matchByIndexes(batch, tenants, datasets, byKey, settleMatch, lock)
  }
  return tenants.map((facts) => advance(facts, withdrawOrphans))
}

type Settle = (facts: TenantFacts, one: RowFacts, candidates: Candidates) => RowFacts

/** Looks again for the rows that a unique index takes to have the same key, as one on `lower(name)` does. */
export async function matchByIndexes(
  batch: Batch,
  found: TenantFacts[],
  datasets: readonly BoundDataset[],
  seekersIn: (facts: TenantFacts) => Seeker[],
  settle: Settle,
  lock = true,
): Promise<TenantFacts[]> {
  let tenants = found
  for (const dataset of datasets) {
    for (const key of looseIndexesOf(dataset)) {
      const { table } = dataset
      const probes = tenants.flatMap((facts) =>
        filterMap(facts.failure ? [] : seekersIn(facts), ({ one, record }) => {
          const isOpen =
            one.task.record.dataset === dataset && !(one.placement?.kind === 'skip' && one.placement.blocker)
          const row = isOpen && unlessFailing(facts, () => rowToMatch(facts, record, key))
          return row && areReal(row) ? { one, record, row, tenant: facts.tenant } : undefined
        }),
      )
      const clashes = await batch.store.clashes(
        table,
        key,
        probes.map(({ row }) => row),
      )
      // The row is read again by its id, which locks it, and finds it only if it is this tenant's.
      const seekers = groupBy(
        [...clashes].map(([at, [row = []]]) => ({
          ...(probes[at] as (typeof probes)[number]),
          columns: table.id,
          values: pick(row, table.id),
        })),
        ({ tenant }) => tenant,
      )
      tenants = await matchRows(batch, tenants, ({ tenant }) => seekers.get(tenant) ?? [], settle, lock)
    }
  }
  return tenants
}

/**
 * With no foreign key, a row can be there before its parent: the parent was deleted and comes back, or is referred to
 * by a value that is shipped. Such rows are looked for once the new parents have their ids.
 */
export function matchOrphans(batch: Batch, tenants: TenantFacts[]): Promise<TenantFacts[]> | TenantFacts[] {
  const isLoose = ({ table, key }: BoundDataset): boolean =>
    !table.declared &&
    table.references.some(({ enforced, columns }) => !enforced && columns.some((at) => key.includes(at)))
  const datasets = new Set(unique(batch.cohort.tasks.map(({ record }) => record.dataset)).filter(isLoose))
  if (datasets.size === 0) return tenants
  const seekersIn = (facts: TenantFacts): Seeker[] =>
    filterMap(facts.rows, (one) => {
      const { record } = one.task
      const { key: columns, table } = record.dataset
      const values = datasets.has(record.dataset) && one.placement?.kind === 'insert' && orphansKey(facts, record)
      return values ? { one, record, columns, values, isAnywhere: table.tenancy.by === 'parent' } : undefined
    })
  return matchRows(batch, tenants, seekersIn, settleOrphan)
}

/** A record that looks for a row with the values that `record`, a version of it, has in `columns`. */
export interface Seeker {
  one: RowFacts
  record: ShippedRecord
  columns: readonly number[]
  /** In place of the record's. */
  values?: readonly Planned[]
  /** The row has no tenant yet, for want of the parent that gives it one. */
  isAnywhere?: boolean
}

type KeySearch = Search & Seeker

/** One round of looking for rows by their values. `settle` chooses among the candidates, and no row serves two records. */
export async function matchRows(
  batch: Batch,
  tenants: readonly TenantFacts[],
  seekersIn: (facts: TenantFacts) => Seeker[],
  settle: Settle,
  lock = true,
): Promise<TenantFacts[]> {
  const searches = new Map<string | null, KeySearch[]>()
  const ask = (facts: TenantFacts): TenantFacts => {
    const own = filterMap(
      seekersIn(facts),
      ({ one, record, columns, isAnywhere, values = valuesToMatch(facts, record, columns) }) => {
        return (
          values && { one, record, columns, table: tableOf(one), among: isAnywhere ? undefined : facts.tenant, values }
        )
      },
    )
    searches.set(facts.tenant, own)
    return facts
  }
  const asked = tenants.map((facts) => advance(facts, ask))
  const found = await findAll(batch.store, concat([...searches.values()]), lock ? 'update' : undefined)
  if (found.size === 0) return asked

  const claims = await claimsOn(batch, found)
  const settleAll = (facts: TenantFacts): TenantFacts => {
    const holders = new Map<Table, Holders>()
    const settled = filterMap(searches.get(facts.tenant) ?? [], (search) => {
      const [{ one, table }, rows] = [search, found.get(search)]
      if (!rows) return undefined
      const held = getOrAdd(holders, table, () => holdersOf(facts, table, claims))
      const next = settle(facts, one, candidatesFor(batch, one, rows, held))
      if (next.isMatch && next.row) held.set(rowId(table, next.row), { slot: slotOf(next), holder: next })
      return next
    })
    return withRows(facts, settled)
  }
  return asked.map((facts) => advance(facts, settleAll))
}

async function tenantsWithoutRows(
  { store, scopes, cohort }: Batch,
  tasks: readonly Task[],
): Promise<Map<Table, Set<Among>>> {
  const tenants = scopes.map(({ id }) => (id === GLOBAL ? null : id))
  const tables = groupBy(tasks, ({ record }) => record.dataset.table)
  const [first] = tenants
  const isSignUp = first && tenants.length === 1 && [...cohort.history.values()].every((past) => past === 'new')
  const blank = isSignUp && tables.size > 1 ? await store.blankFor(first, [...tables.keys()]) : []
  const empty = new Map(blank.map((table) => [table, new Set<Among>(tenants)]))
  for (const [table, { length }] of tables) {
    if (empty.has(table)) continue
    const inhabited =
      length > 1 && length * tenants.length > MANY_KEYS ? await store.inhabited(table, tenants) : undefined
    if (inhabited) empty.set(table, new Set(tenants.filter((tenant) => !inhabited.has(tenant))))
  }
  return empty
}

/** By table and tenant, the slots of the entries that name some rows. */
export type Claims = Map<Table, Map<string, { row: RowId; slot: number }[]>>

export async function claimsOn(
  { store }: Pick<Batch, 'store'>,
  found: ReadonlyMap<Search, readonly Values[]>,
): Promise<Claims> {
  const claims: Claims = new Map()
  for (const [table, own] of groupBy(found, ([{ table }]) => table)) {
    const tenants = unique(own.map(([{ among }]) => among ?? GLOBAL))
    const ids = unique(own.flatMap(([, rows]) => rows.map((row) => rowId(table, row))))
    claims.set(
      table,
      groupBy(await store.claims(table, tenants, ids), ({ tenant }) => tenant),
    )
  }
  return claims
}

/** By id, the rows that are a record's already, with that record's facts if the batch has them. */
type Holders = Map<RowId, { slot: number; holder?: RowFacts }>

export function holdersOf(facts: TenantFacts, table: Table, claims: Claims): Holders {
  const holders: Holders = new Map()
  for (const { row, slot } of claims.get(table)?.get(facts.tenant ?? GLOBAL) ?? [])
    if (!rowAt(facts, slot)) holders.set(row, { slot })
  for (const holder of facts.rows)
    if (
      holder.row &&
      tableOf(holder) === table &&
      holder.presence !== 'uncertain' &&
      (hasRow(holder.entry) || holder.isMatch)
    )
      holders.set(rowId(table, holder.row), { slot: slotOf(holder), holder })
  return holders
}

function candidatesFor({ cohort }: Batch, one: RowFacts, rows: Candidates['free'], holders: Holders): Candidates {
  const candidates: Candidates = { free: [], held: [] }
  const { table, key, package: id } = one.task.record.dataset
  // A package may take up the row of a record that another one has dropped. That leaves out a record which a condition
  // keeps away, and one that only a withdrawn release had.
  const isGivenUp = (slot: number): boolean =>
    cohort.moves.some(({ package: other, to, withdrawn }) => {
      const { dropped, isUnmet } = to.records.get(slot)?.dataset ?? {}
      return other !== id && dropped && !isUnmet && !(withdrawn?.releases.length && slot >= withdrawn.newSince)
    })
  const hasKey = (other: ShippedRecord | undefined): boolean =>
    other !== undefined && identityText(other, key) === identityText(one.task.record, key)
  const lagsOn = (slot: number): string | undefined =>
    cohort.moves.find(
      ({ to, installed, isFrozen }) =>
        !isFrozen && hasKey(to.records.get(slot)) && !hasKey(installed.records.get(slot)),
    )?.package
  for (const row of rows) {
    const held = holders.get(rowId(table, row))
    if (!held || isGivenUp(held.slot)) candidates.free.push(row)
    else if (held.slot !== slotOf(one)) candidates.held.push({ row, holder: held.holder, lagsOn: lagsOn(held.slot) })
  }
  return candidates
}

/** Adds the live rows of the exclusive tables that are no record's. */
export async function withStrays(batch: Batch, tenants: TenantFacts[]): Promise<TenantFacts[]> {
  const tables = unique(batch.cohort.exclusive.map(({ table }) => table))
  if (tables.length === 0) return tenants
  const searches = tenants.map(({ tenant }) =>
    tables.map((table) => ({ table, columns: [], among: tenant, values: [] })),
  )
  const found = await findAll<Search>(batch.store, searches.flat(), 'update')
  const claims = await claimsOn(batch, found)
  return tenants.map((facts, at) => {
    const strays = (searches[at] ?? []).flatMap((search) => {
      const { table } = search
      const held = holdersOf(facts, table, claims)
      return (found.get(search) ?? [])
        .filter((row) => !held.has(rowId(table, row)) && !isSoftDeleted(table, row))
        .map((row) => ({ table, row }))
    })
    return { ...facts, strays }
  })
}
