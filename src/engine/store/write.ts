import { groupBy, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import * as database from '../../database/row-writes.js'
import { underSavepoint } from '../../database/savepoint.js'
import { quoted } from '../../errors/wording.js'
import { cascadeOf, type FindTable } from '../../merge/cascade.js'
import { type Insert, problemAtRow, type TenantChanges, type Write } from '../../merge/changes.js'
import { TenantFailure } from '../../merge/facts.js'
import type { RowWrite, WriteStep } from '../../merge/order.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { areReal, columnAt, overwritten, pick, rowId, textIn, type Value, type Values } from '../../table/table.js'
import { sendWithBlame } from './blame.js'
import { parkingColumns, spareValues } from './parking.js'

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

  constructor(
    readonly session: Session,
    readonly find: FindTable,
    tenants: readonly TenantChanges[],
    blames: boolean,
  ) {
    const blame = (sent: Insert | RowWrite, reason: string): Error =>
      rejection('change' in sent ? sent.change : sent, reason)
    this.#sender = blames ? sendWithBlame(session, blame) : database.sendPlainly
    this.#changes = new Map(tenants.map(({ facts, rows }) => [facts.tenant, rows]))
  }

  async do(step: WriteStep): Promise<void> {
    if (step.step === 'park') return this.#park(step.change, step.columns)
    if (step.step === 'insert') return database.insertRows(this.session, step.inserts.map(bindable), this.#sender)
    if (step.step === 'delete') return database.deleteRows(this.session, this.#bound(step.writes), this.#sender)
    const whole = step.writes.map((write) => {
      const borrowed = this.#borrowed.get(write.change)
      if (!borrowed) return write
      return { ...write, values: write.values.map((value, at) => (value === undefined ? borrowed[at] : value)) }
    })
    for (const writes of groupBy(whole, ({ change }) => change.table).values()) await this.#update(writes, this.#sender)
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
    await database.updateRows(this.session, this.#bound(writes), sender)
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

function bindable(insert: Insert): Insert & database.RowInsert {
  return real(insert.values) && (insert as Insert & database.RowInsert)
}

function real(values: Values): readonly (Value | undefined)[] {
  if (areReal(values)) return values
  throw new TypeError("A dry run's id cannot be written.")
}

/** The database's reason may quote a value, so secrets are blanked. */
function rejection(change: Write, reason: string): TenantFailure {
  const { table } = change
  const [row, values] = ['row' in change ? change.row : undefined, 'values' in change ? change.values : undefined]
  const secrets = table.secrets.flatMap((column) => [values?.[column], row?.[column]]).filter((secret) => secret)
  const told = secrets.reduce<string>((text, secret) => text.replaceAll(String(secret), '***'), reason)
  const message = `the database rejects ${row ? `the change to row ${quoted(String(rowId(table, row)))}` : 'the row'}: ${told}`
  return new TenantFailure(problemAtRow(change, { code: 'ROW_REJECTED', message }))
}
