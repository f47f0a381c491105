import { getOrAdd, groupBy } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { isFailure } from '../../database/failure.js'
import {
  deleteRows,
  insertRows,
  type RowUpdate,
  type Sender,
  sendPlainly,
  updateRows,
} from '../../database/row-writes.js'
import { underSavepoint } from '../../database/savepoint.js'
import { quoted } from '../../errors/wording.js'
import { cascadeOf } from '../../merge/cascade.js'
import { type Deletion, problemAtRow, type Update, type Write } from '../../merge/changes.js'
import { type TenantFacts, TenantFailure } from '../../merge/facts.js'
import type { RowWrite, WriteStep } from '../../merge/order.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import {
  areReal,
  columnAt,
  overwritten,
  pick,
  rowId,
  type Table,
  tenantColumn,
  textIn,
  type Value,
  type Values,
} from '../../table/table.js'
import { sendWithBlame } from './blame.js'
import { spareValues } from './parking.js'

type Changing = RowWrite<Update | Deletion>

export async function writeRows(
  session: Session,
  steps: readonly WriteStep[],
  find: (name: string) => Table | undefined,
  blames: boolean,
): Promise<void> {
  const changing = steps.flatMap((step): Changing[] =>
    step.step === 'update' || step.step === 'delete' ? step.writes : [],
  )
  const writer = new RowWriter(session, blames ? sendWithBlame(session, rejection) : sendPlainly, changing, find)
  for (const step of steps) await writer.do(step)
}

/** Sends one batch's writes. It follows the rows whose ids change on the way, by parking or by a cascade. */
class RowWriter {
  readonly #current = new Map<Write, Values>()
  /** By tenant and column, the rows that have been parked there, and on which values. */
  readonly #parked = new Map<string, { change: Changing['change']; value: Value }[]>()
  #byTenant: Map<TenantFacts, Changing[]> | undefined

  constructor(
    readonly session: Session,
    readonly sender: Sender,
    readonly changing: readonly Changing[],
    readonly find: (name: string) => Table | undefined,
  ) {}

  async do(step: WriteStep): Promise<void> {
    const { session, sender } = this
    if (step.step === 'park') return this.#park(step.write, step.columns)
    if (step.step === 'delete')
      return deleteRows(
        session,
        step.writes.map((write) => this.#bound(write)),
        sender,
      )
    if (step.step === 'insert')
      return insertRows(
        session,
        step.writes.map(({ facts, change, values }) => ({ facts, change, table: change.table, values: real(values) })),
        sender,
      )
    for (const writes of groupBy(step.writes, ({ change }) => change.table).values()) await this.#update(writes, sender)
  }

  #rowOf(change: Changing['change']): Values {
    return this.#current.get(change) ?? change.row
  }

  #writesOf(facts: TenantFacts): Changing[] {
    this.#byTenant ??= groupBy(this.changing, (write) => write.facts)
    return this.#byTenant.get(facts) ?? []
  }

  #bound({ facts, change, values }: Changing): RowUpdate & RowWrite {
    const { table } = change
    return { facts, change, table, id: pick(real(this.#rowOf(change)), table.id), values: real(values) }
  }

  /** The writes are all to one table. */
  async #update(writes: readonly Changing[], sender: Sender): Promise<void> {
    await updateRows(
      this.session,
      writes.map((write) => this.#bound(write)),
      sender,
    )
    const { table } = (writes[0] as Changing).change
    const unique = [...table.id, ...uniqueKeysOf(table).flatMap(({ columns }) => columns)]
    const moving = writes.filter(({ values }) => unique.some((column) => values[column] !== undefined))
    for (const [facts, own] of groupBy(moving, (write) => write.facts)) {
      const moves = own.map(({ change, values }) => ({
        change,
        table,
        before: this.#rowOf(change),
        after: overwritten(this.#rowOf(change), values),
      }))
      const cascade = cascadeOf(moves, this.find)
      const mayFollow = ({ change }: Changing): boolean => change.table.references.some(({ cascades }) => cascades)
      for (const change of new Set(
        this.#writesOf(facts)
          .filter(mayFollow)
          .map((write) => write.change),
      ))
        this.#current.set(change, cascade(change.table, this.#rowOf(change)))
      for (const { change, after } of moves) this.#current.set(change, after)
    }
  }

  /** Moves a row out of the way of one that takes its unique value, to the first spare value that the table accepts. */
  async #park(write: Changing, key: readonly number[]): Promise<void> {
    const { facts, change } = write
    const { table } = change
    if (textIn(table, key, this.#rowOf(change)) !== textIn(table, key, change.row)) return
    const columns = key.filter((column) =>
      change.kind === 'delete' ? column !== tenantColumn(table) : change.values[column] !== undefined,
    )
    const isNullable = (column: number): number => Number(columnAt(table, column).nullable)
    for (const column of columns.toSorted((one, other) => isNullable(other) - isNullable(one))) {
      const parked = getOrAdd(this.#parked, JSON.stringify([facts.tenant, table.label, column]), () => [])
      for await (const value of this.#candidates(write, column, parked)) {
        const values = table.columns.map((_, at) => (at === column ? value : undefined))
        try {
          await underSavepoint(this.session, () => this.#update([{ ...write, values }], sendPlainly))
          return void parked.push({ change, value })
        } catch (error) {
          if (!isFailure(error, 'rejected')) throw error
        }
      }
    }
    const names = columns.map((column) => columnAt(table, column).name).join(', ')
    throw rejection(
      write,
      `it must give up its ${names} to another row, and the table allows no value to hold meanwhile. Make the unique constraint DEFERRABLE, or leave one value free`,
    )
  }

  async *#candidates(
    { facts, change }: Changing,
    at: number,
    parked: readonly { change: Changing['change']; value: Value }[],
  ): AsyncGenerator<Value> {
    const { table } = change
    const column = columnAt(table, at)
    const last = parked.at(-1)
    if (last && (last.value === null || this.#rowOf(last.change)[at] !== last.value)) yield last.value
    // A null would cascade to the rows that refer to this one, and they would not find their way back.
    const referrers = column.nullable ? await this.session.dialect.referrers(this.session.query, table) : undefined
    if (referrers?.every(({ targetColumns }) => !targetColumns.includes(column.name))) yield null
    const inserted = facts.rows.flatMap(({ placement, task: { record } }) =>
      placement?.kind === 'insert' && record.dataset.table === table ? [record.cells[at]] : [],
    )
    const changed = this.#writesOf(facts).flatMap((write) =>
      write.change.table === table ? [write.values[at], write.change.row[at], this.#rowOf(write.change)[at]] : [],
    )
    const taken = new Set([...inserted, ...changed].filter((value) => typeof value === 'string'))
    for (const value of spareValues(column.type, String(change.row[at] ?? ''), taken))
      if (!taken.has(value)) yield value
  }
}

function real(values: Values): readonly (Value | undefined)[] {
  if (areReal(values)) return values
  throw new TypeError("A dry run's id cannot be written.")
}

/** The database's reason may quote a value, so secrets are blanked. */
function rejection({ facts, change, values }: RowWrite, reason: string): TenantFailure {
  const { table } = change
  const row = change.kind === 'insert' ? undefined : change.row
  const secrets = table.secrets.flatMap((column) => [values[column], row?.[column]]).filter((secret) => secret)
  const told = secrets.reduce<string>((text, secret) => text.replaceAll(String(secret), '***'), reason)
  const message = `the database rejects ${row ? `the change to row ${quoted(String(rowId(table, row)))}` : 'the row'}: ${told}`
  return new TenantFailure(problemAtRow(facts, change, { code: 'ROW_REJECTED', message }))
}
