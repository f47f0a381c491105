import { labelColumn } from '../../catalog/catalog.js'
import { getOrAdd, groupBy } from '../../collections.js'
import { DatabaseFailure } from '../../database/failure.js'
import { deleteRows, type RowUpdate, type Sender, updateRows } from '../../database/row-writes.js'
import {
  changesOf,
  type Insert,
  type RowChange,
  rowAfter,
  type TenantChanges,
  type Update,
} from '../../merge/changes.js'
import { newIdOf, slotOf, type TenantFacts } from '../../merge/facts.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { columnAt, isSoftDeleted, type Planned, pick, rowId, type Table, type Values } from '../../table/table.js'
import { claimsOn, holdersOf } from '../batch/match.js'
import { real } from './rejection.js'
import { byId, type Changeset, findAll, type Search, type Store } from './store.js'

type Row = readonly Planned[]

/**
 * Looks after the rows that the app's triggers make while a batch is written, such as a profile for each account. Where
 * a record was to get such a row, it takes the trigger's over, and the decision is made again with that row's id.
 */
export class TriggerRows {
  readonly #facts: Map<string | null, TenantFacts>
  readonly #latest = new Map<RowChange, Insert | Update>()
  /** What was sent for the inserts that had been revised by then. */
  readonly #sent = new Map<RowChange, Values>()
  /** The rows that had a new row's values before anything was written. Undefined where no trigger can fire. */
  #older: Set<string> | undefined
  #hasFired = false

  constructor(
    readonly store: Store,
    readonly changeset: Changeset,
    readonly sender: Sender,
  ) {
    this.#facts = new Map(changeset.tenants.map(({ facts }) => [facts.tenant, facts]))
  }

  latest<C extends RowChange>(change: C): C {
    return (this.#latest.get(change) ?? change) as C
  }

  /** Call it before the first write. */
  async begin(): Promise<void> {
    const { tenants } = this.changeset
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
    this.#revise(await this.#newIds(suspects, twins))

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
      const { table, values } = this.latest(change)
      this.#latest.set(change, { ...this.latest(change), wasThere: true })
      const isOwn = (column: number): boolean => column !== table.createdAt && values[column] !== row[column]
      return rowWrite(
        change,
        row,
        values.map((value, column) => (isOwn(column) ? value : undefined)),
      )
    })
    await updateRows(this.store.session, updates, this.sender)
    for (const change of inserts) if (this.#latest.has(change)) this.#sent.set(change, this.latest(change).values)
    return inserts.filter((change) => change.isCustomerData || !twins.has(change)).map((change) => this.latest(change))
  }

  /** Mends the links that were written before their target's id changed, and returns the changes as they are now. */
  async finish(): Promise<readonly TenantChanges[]> {
    const { tenants } = this.changeset
    if (this.#latest.size === 0) return tenants
    const updates = [...this.#latest].map(([change, latest]) => {
      const sent = this.#sent.get(change) ?? (change as Insert | Update).values
      const values = latest.values.map((value, column) => (value === sent[column] ? undefined : value))
      return rowWrite(latest, latest.kind === 'insert' ? sent : rowAfter(latest), values)
    })
    await updateRows(this.store.session, updates, this.sender)
    return tenants.map((changes) => ({ ...changes, rows: changes.rows.map((change) => this.latest(change)) }))
  }

  #searchesFor(inserts: readonly Insert[]): (Search & { change: Insert; among: string | null })[] {
    return inserts.flatMap((change) => {
      const { table, values, tenant, facts } = this.latest(change)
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
        holdersOf(this.#facts.get(among) as TenantFacts, table, claims),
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
    const own = this.#facts.get(tenant) as TenantFacts
    return facts !== undefined && columns.some((column) => newIdOf(own, facts, column) !== undefined)
  }

  /** A row that takes a twin over gets its id. One whose id a trigger's row has drawn too, as on SQLite, gets a fresh one. */
  async #newIds(inserts: readonly Insert[], twins: ReadonlyMap<Insert, Row>): Promise<Map<Insert, Values>> {
    const ids = new Map<Insert, Values>([...twins].filter(([change]) => !change.isCustomerData))
    const drawn = inserts.filter((change) => !twins.has(change) && this.#isDrawn(change, change.table.id))
    for (const [table, own] of groupBy(drawn, (change) => change.table)) {
      const [column = 0] = table.id
      const counted = table.id.length === 1 && table.columns[column]?.type.kind === 'integer' ? own : []
      const searches = counted.map((change) => ({ ...byId(table, pick(this.latest(change).values, table.id)), change }))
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
    for (const { rows } of this.changeset.tenants)
      for (const change of rows) {
        const id =
          change.kind === 'insert' && change.table === table ? BigInt(this.latest(change).values[column] ?? 0) : 0n
        if (id > highest) highest = id
      }
    return highest
  }

  #revise(ids: ReadonlyMap<Insert, Values>): void {
    const byTenant = groupBy(ids, ([{ tenant }]) => tenant)
    for (const { facts: decided, rows } of this.changeset.tenants.filter(({ facts }) => byTenant.has(facts.tenant))) {
      const facts = this.#facts.get(decided.tenant) as TenantFacts
      const newIds = new Map([...(facts.newIds ?? [])].map(([column, values]) => [column, [...values]]))
      for (const [change, row] of byTenant.get(facts.tenant) ?? []) {
        const at = facts.cohort.positions.get(change.facts ? slotOf(change.facts) : -1) ?? -1
        for (const [column, values] of newIds) if (values[at] !== undefined) values[at] = row[column] ?? values[at]
      }
      this.#facts.set(facts.tenant, { ...facts, newIds })
      // The same rows come out in the same order, since only ids differ.
      for (const [at, fresh] of this.changeset.decide({ ...facts, newIds }).rows.entries()) {
        const change = rows[at]
        if (!change || !('values' in change) || !('values' in fresh)) continue
        const before = this.latest(change)
        if (fresh.values.some((value, column) => value !== before.values[column]))
          this.#latest.set(change, { ...before, values: fresh.values, entry: fresh.entry })
      }
    }
  }
}

function nameOf(table: Table, row: Row): string {
  return `${table.label} ${rowId(table, row)}`
}

function rowWrite(change: Insert | Update, row: Values, values: Values): RowUpdate & { change: Insert | Update } {
  return { change, table: change.table, id: pick(real(row), change.table.id), values: real(values) }
}
