import { groupBy, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import * as database from '../../database/row-writes.js'
import { underSavepoint } from '../../database/savepoint.js'
import { cascadeOf, type FindTable } from '../../merge/cascade.js'
import type { Insert, TenantChanges, Update, Write } from '../../merge/changes.js'
import { inLayers } from '../../merge/layers.js'
import type { RowWrite, WriteStep } from '../../merge/order.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import {
  areReal,
  columnAt,
  counterColumn,
  overwritten,
  pick,
  type Table,
  textIn,
  type Value,
  type Values,
} from '../../table/table.js'
import { sendWithBlame } from './blame.js'
import { parkingColumns, spareValues } from './parking.js'
import { real, rejection } from './rejection.js'
import { Revisions, sparingShipped } from './revisions.js'
import { deleteOrder, insertOrder } from './row-order.js'
import type { Changeset, Store } from './store.js'
import { assertDeleted, assertUpdated } from './touched.js'
import { TriggerRows } from './trigger-rows.js'

type Changing = RowWrite['change']

/** Sends one batch's writes. It follows the rows whose ids change on the way, by parking or by a cascade. */
export class RowWriter {
  readonly #sender: database.Sender
  readonly #changes: Map<string | null, TenantChanges['rows']>
  readonly #current = new Map<Write, Values>()
  /** By tenant and column, the row that was last parked there, and on which value. */
  readonly #parked = new Map<string, { change: Changing; value: Value }>()

  /** What a parked row gets back with its update, where it was parked in a column that the update leaves alone. */
  readonly #borrowed = new Map<Changing, Values>()

  readonly #made: TriggerRows
  readonly revisions: Revisions
  readonly session: Session

  constructor(
    readonly store: Store,
    readonly find: FindTable,
    changeset: Changeset,
    blames: boolean,
  ) {
    const blame = (sent: Insert | { change: Write }, reason: string): Error =>
      rejection('change' in sent ? sent.change : sent, reason)
    this.session = store.session
    this.#sender = blames ? sendWithBlame(store.session, blame) : database.sendPlainly
    this.#changes = new Map(changeset.tenants.map(({ facts, rows }) => [facts.tenant, rows]))
    this.revisions = new Revisions(changeset)
    this.#made = new TriggerRows(store, this.revisions, this.#sender)
  }

  begin(): Promise<void> {
    return this.#made.begin()
  }

  async do(step: WriteStep): Promise<void> {
    if (step.step === 'park') return this.#park(step.change, step.columns)
    if (step.step === 'delete') return this.#delete(step.writes)
    if (step.step === 'insert') return this.#insert(step.inserts)
    const writes = step.writes.map(({ change, values }) => {
      const { table, tenant } = change
      return { change, table, tenant, values: change.kind === 'update' ? this.#toSend(change, values) : values }
    })
    for (const layer of this.#parentsFirst(writes, ({ change, values }) => overwritten(change.row, values)))
      for (const own of groupBy(layer, ({ table }) => table).values()) await this.#update(own, this.#sender)
  }

  /** Mends the links that were written before their target's id was known, and returns the changes as they are now. */
  async finish(): Promise<readonly TenantChanges[]> {
    await database.updateRows(this.session, this.revisions.mendings(), this.#sender)
    return this.revisions.tenants()
  }

  async #insert(inserts: readonly Insert[]): Promise<void> {
    const { layers, emptied } = this.session.dialect.checksEachRow
      ? insertOrder(inserts, this.find)
      : { layers: this.#parentsFirst(inserts), emptied: undefined }
    for (const layer of layers) {
      const rows = (await this.#made.toInsert(layer)).map((change) => this.#newRow(change, emptied?.get(change)))
      await database.insertRows(this.session, rows, this.#sender)
    }
    this.revisions.takeCountedIds()
  }

  /** The row is null, until `finish`, in the `emptied` columns and where it has an id that is not known yet. */
  #newRow(change: Insert, emptied: readonly number[] = []): database.RowInsert & (Insert | { change: Insert }) {
    const { table, values } = this.revisions.latest(change)
    if (emptied.length === 0 && areReal(values)) {
      if (values === change.values) return change as Insert & database.RowInsert
      this.revisions.noteSent(change, values)
      return { change, table, values }
    }
    const counter = counterColumn(table)
    const id = values[counter]
    const sent = values.map((value, at) =>
      emptied.includes(at) || (typeof value === 'number' && at !== counter) ? null : value,
    )
    this.revisions.noteSent(change, sent)
    if (typeof id !== 'number') return { change, table, values: real(sent) }
    const onCounted = (value: string): void => this.revisions.noteCounted(id, value)
    return { change, table, values: real(sent.with(counter, undefined)), onCounted }
  }

  /** The `part` of an update as it is by now. An id that is not known yet is left to `finish`. */
  #toSend(change: Update, part: Values): Values {
    const [borrowed, latest] = [this.#borrowed.get(change), this.revisions.latest(change)]
    if (!borrowed && latest === change && areReal(part)) return part
    const known = latest.values.map((value) => (typeof value === 'number' ? undefined : value))
    const sent = this.revisions.sent(change).map((value, at) => (part[at] === undefined ? value : known[at]))
    this.revisions.noteSent(change, sent)
    // Where the value has not changed, `part` has it in the customer's layout.
    return part.map((value, at) =>
      value === undefined ? borrowed?.[at] : known[at] === change.values[at] ? value : known[at],
    )
  }

  async #delete(writes: readonly RowWrite[]): Promise<void> {
    const rows = writes.map((write) => ({ ...write, table: write.change.table, tenant: write.change.tenant }))
    const { layers, emptied } = this.session.dialect.checksEachRow
      ? deleteOrder(rows, ({ change }) => this.#rowOf(change), this.find)
      : { layers: [rows], emptied: [] }
    const unlinking = [...emptied].map(([{ change, table }, columns]) => ({
      change,
      values: table.columns.map((_, at) => (columns.includes(at) ? null : undefined)),
    }))
    for (const own of groupBy(unlinking, ({ change }) => change.table).values()) await this.#update(own, this.#sender)
    for (const layer of layers) {
      const deletes = this.#bound(layer)
      await assertDeleted(this.store, deletes, await database.deleteRows(this.session, deletes, this.#sender))
    }
  }

  /** A trigger may read a row's parent, so where there are any, parents go first within a table too. */
  #parentsFirst<T extends { table: Table; values: Values }>(
    rows: readonly T[],
    rowOf = (row: T): Values => row.values,
  ): T[][] {
    return database
      .inForeignKeyOrder(rows)
      .flatMap(({ items, isCycle }) =>
        isCycle && (this.session.dialect.checksEachRow || items.some(({ table }) => table.hasTriggers))
          ? inLayers(items, rowOf, this.find)
          : [[...items]],
      )
  }

  #rowOf(change: Changing): Values {
    return this.#current.get(change) ?? change.row
  }

  #bound(writes: readonly RowWrite[]): (database.RowUpdate & RowWrite)[] {
    return writes.map(({ change, values }) => {
      const { table } = change
      return { change, table, id: pick(real(this.#rowOf(change)), table.id), values: real(values) }
    })
  }

  /** The writes are all to one table. */
  async #update(writes: readonly RowWrite[], sender: database.Sender): Promise<void> {
    const updates = this.#bound(
      writes.map(({ change, values }) => ({ change, values: sparingShipped(change, this.#rowOf(change), values) })),
    )
    await assertUpdated(this.store, updates, await database.updateRows(this.session, updates, sender))
    const { table } = (writes[0] as RowWrite).change
    const keyed = unique([...table.id, ...uniqueKeysOf(table).flatMap(({ columns }) => columns)])
    const moving = writes.filter(({ values }) => keyed.some((column) => values[column] !== undefined))
    for (const [tenant, own] of groupBy(moving, ({ change }) => change.tenant)) {
      const moves = own.map(({ change, values }) => {
        const before = this.#rowOf(change)
        return { change, table, before, after: overwritten(before, values) }
      })
      const cascade = cascadeOf(moves, this.find)
      for (const other of this.#changes.get(tenant) ?? [])
        if ('row' in other && other.table.references.some(({ cascades }) => cascades))
          this.#current.set(other, cascade(other.table, this.#rowOf(other)))
      for (const { change, after } of moves) this.#current.set(change, after)
    }
  }

  /** Moves a row out of the way of one that takes its unique value, to the first spare value that the table accepts. */
  async #park(change: Changing, key: readonly number[]): Promise<void> {
    const { table, tenant } = change
    if (textIn(table, key, this.#rowOf(change)) !== textIn(table, key, change.row)) return
    const columns = parkingColumns(change, key)
    for (const column of columns) {
      const place = JSON.stringify([tenant, table.label, column])
      for await (const value of this.#candidates(change, column, place)) {
        const values = table.columns.map((_, at) => (at === column ? value : undefined))
        try {
          await underSavepoint(this.session, () => this.#update([{ change, values }], database.sendPlainly))
          if (change.kind === 'update' && change.values[column] === undefined)
            this.#borrowed.set(
              change,
              change.row.map((own, at) => (at === column ? own : undefined)),
            )
          return void this.#parked.set(place, { change, value })
        } catch (error) {
          if (!isFailure(error, 'rejected')) throw error
        }
      }
    }
    const names = columns.map((column) => columnAt(table, column).name).join(', ')
    const wayOut = 'Make the unique constraint DEFERRABLE, or leave one value free'
    throw rejection(
      change,
      `it must give up its ${names} to another row, and the table accepts no value to hold meanwhile, of those that were tried. ${wayOut}`,
    )
  }

  async *#candidates({ table, tenant, row }: Changing, at: number, place: string): AsyncGenerator<Value> {
    const column = columnAt(table, at)
    const last = this.#parked.get(place)
    if (last && (last.value === null || this.#rowOf(last.change)[at] !== last.value)) yield last.value
    // A null would cascade to the rows that refer to this one, and they would not find their way back.
    const referrers = column.nullable ? await this.session.dialect.referrers(this.session.query, table) : undefined
    if (referrers?.every(({ targetColumns }) => !targetColumns.includes(column.name))) yield null
    const used = (this.#changes.get(tenant) ?? [])
      .filter((other) => other.table === table)
      .flatMap((other) => ['values' in other && other.values[at], 'row' in other && this.#rowOf(other)[at]])
    const taken = new Set(used.filter((value) => typeof value === 'string'))
    yield* spareValues(column.type, String(row[at] ?? ''), taken).filter((value) => !taken.has(value))
  }
}
