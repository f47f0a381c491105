import { labelColumn } from '../../catalog/catalog.js'
import { getOrAdd, groupBy } from '../../collections.js'
import { DatabaseFailure } from '../../database/failure.js'
import { deleteRows, type Sender, updateRows } from '../../database/row-writes.js'
import { changesOf, type Insert } from '../../merge/changes.js'
import { newIdOf, slotOf } from '../../merge/facts.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { columnAt, isSoftDeleted, type Planned, pick, rowId, type Table, type Values } from '../../table/table.js'
import { claimsOn, holdersOf } from '../batch/match.js'
import { real } from './rejection.js'
import { type Revisions, rowWrite } from './revisions.js'
import { byId, findAll, type Search, type Store } from './store.js'

type Row = readonly Planned[]

/**
 * Looks after the rows that the app's triggers make while a batch is written, such as a profile for each account. Where
 * a record was to get such a row, it takes the trigger's over, and the decision is made again with that row's id.
 */
export class TriggerRows {
  /** The rows that had a new row's values before anything was written. Undefined where no trigger can fire. */
  #older: Set<string> | undefined
  #hasFired = false

  constructor(
    readonly store: Store,
    readonly revisions: Revisions,
    readonly sender: Sender,
  ) {}

  /** Call it before the first write. */
  async begin(): Promise<void> {
    const { tenants } = this.revisions.changeset
    const writes = changesOf(tenants, 'insert', 'update', 'delete')
    if (!writes.some(({ table }) => table.hasTriggers)) return
    const found = await findAll(this.store, this.#searchesFor(changesOf(tenants, 'insert')))
    this.#older = new Set([...found].flatMap(([{ table }, rows]) => rows.map((row) => nameOf(table, row))))
    // Updates and deletions come before the inserts.
    this.#hasFired = writes.some(({ kind, table }) => kind !== 'insert' && table.hasTriggers)
  }

  /** Deals with those of the new rows that are there already, and returns the others. */
  async toInsert(inserts: Insert[]): Promise<Insert[]> {
    const suspects = this.#hasFired ? inserts : []
    this.#hasFired ||= inserts.some(({ table }) => table.hasInsertTriggers)
    if (suspects.length === 0) return inserts
    const twins = await this.#twinsOf(suspects)
    this.revisions.replaceIds(await this.#newIds(suspects, twins))

    const [given, taken] = [false, true].map((isOwn) =>
      [...twins].filter(([change]) => !change.isCustomerData === isOwn),
    )
    // A row that `undo` puts back must have its own id, so the trigger's gives way.
    await deleteRows(
      this.store.session,
      (given ?? []).map(([change, row]) => rowWrite(change, row, [])),
      this.sender,
    )
    const updates = (taken ?? []).map(([change, row]) => {
      const { table, values } = this.revisions.latest(change)
      const known = values.map((value) => (typeof value === 'number' ? undefined : value))
      this.revisions.noteTakenOver(change)
      this.revisions.noteSent(change, known)
      const isOwn = (column: number): boolean => column !== table.createdAt && values[column] !== row[column]
      return rowWrite(
        change,
        row,
        known.map((value, column) => (isOwn(column) ? value : undefined)),
      )
    })
    await updateRows(this.store.session, updates, this.sender)
    return inserts.filter((change) => change.isCustomerData || !twins.has(change))
  }

  #searchesFor(inserts: readonly Insert[]): (Search & { change: Insert; among: string | null })[] {
    return inserts.flatMap((change) => {
      const { table, values, tenant, facts } = this.revisions.latest(change)
      const key = facts?.task.record.dataset.key ?? []
      const uniques = uniqueKeysOf(table).flatMap(({ columns, partial }) =>
        partial || this.#isDrawn(change, columns) ? [] : [columns],
      )
      return [...(key.length > 0 && !key.includes(labelColumn(table)) ? [key] : []), ...uniques]
        .filter((columns) => !pick(values, columns).includes(null))
        .map((columns) => ({ change, table, columns, among: tenant, values: pick(values, columns) }))
    })
  }

  /** The rows that triggers have made with a new row's key or unique values. */
  async #twinsOf(inserts: readonly Insert[]): Promise<Map<Insert, Row>> {
    const found = await findAll(this.store, this.#searchesFor(inserts))
    const claims = await claimsOn(this, found)
    const holders = new Map<string, ReturnType<typeof holdersOf>>()
    const twins = new Map<Insert, Row>()
    for (const [{ change, table, among }, rows] of found) {
      const held = getOrAdd(holders, `${table.label} ${among}`, () =>
        holdersOf(this.revisions.factsOf(among), table, claims),
      )
      const row = rows.find(
        (one) => !held.has(rowId(table, one)) && !isSoftDeleted(table, one) && !this.#older?.has(nameOf(table, one)),
      )
      if (!row || twins.has(change)) continue
      twins.set(change, row)
      held.set(rowId(table, row), { slot: change.facts ? slotOf(change.facts) : -1 })
    }
    const { dialect, query } = this.store.session
    for (const [table, own] of groupBy(twins, ([change]) => change.table)) {
      const ids = own.map(([, row]) => pick(real(row), table.id))
      // A customer has just made it. The next try finds it before it decides.
      if ((await dialect.areOwnRows(query, table, ids)).includes(false))
        throw new DatabaseFailure('deadlock', `someone else has just inserted the same row into ${table.label}`)
    }
    return twins
  }

  #isDrawn({ tenant, facts }: Insert, columns: readonly number[]): boolean {
    const own = this.revisions.factsOf(tenant)
    return facts !== undefined && columns.some((column) => newIdOf(own, facts, column) !== undefined)
  }

  /** A row that takes a twin over gets its id. One whose id a trigger's row has drawn too, as on SQLite, gets a fresh one. */
  async #newIds(inserts: readonly Insert[], twins: ReadonlyMap<Insert, Row>): Promise<Map<Insert, Values>> {
    const ids = new Map<Insert, Values>([...twins].filter(([change]) => !change.isCustomerData))
    const drawn = inserts.filter((change) => !twins.has(change) && this.#isDrawn(change, change.table.id))
    for (const [table, own] of groupBy(drawn, (change) => change.table)) {
      const [column = 0] = table.id
      const counted = table.id.length === 1 && table.columns[column]?.type.kind === 'integer' ? own : []
      const searches = counted.map((change) => ({
        ...byId(table, pick(this.revisions.latest(change).values, table.id)),
        change,
      }))
      const clashing = [...(await findAll(this.store, searches)).keys()]
      if (clashing.length === 0) continue
      const floor = this.#highestPlanned(table, column)
      const fresh = await this.store.newValues(table, columnAt(table, column), clashing.length, floor)
      for (const [at, { change }] of clashing.entries()) ids.set(change, Object.assign([], { [column]: fresh[at] }))
    }
    return ids
  }

  #highestPlanned(table: Table, column: number): bigint {
    let highest = 0n
    for (const { rows } of this.revisions.changeset.tenants)
      for (const change of rows) {
        const id = change.kind === 'insert' && change.table === table && this.revisions.latest(change).values[column]
        if (typeof id === 'string' && BigInt(id) > highest) highest = BigInt(id)
      }
    return highest
  }
}

function nameOf(table: Table, row: Row): string {
  return `${table.label} ${rowId(table, row)}`
}
