import { getOrAdd, groupBy } from '../../collections.js'
import type { Among } from '../../database/dialect.js'
import { cascadeOf, type FindTable, type RowMove } from '../../merge/cascade.js'
import { rowAfter, type Write } from '../../merge/changes.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { tryJson } from '../../table/encode.js'
import {
  constantDefault,
  overwritten,
  type Planned,
  type Table,
  textIn,
  tupleText,
  type UniqueKey,
  type Value,
  type Values,
} from '../../table/table.js'
import type { Probe, RowReader } from './store.js'

interface WrittenRow {
  tenant: string | null
  row: Planned[]
}

/** What a dry run has written to one table. */
interface Written {
  /** By id, the rows that it has inserted or updated. */
  rows: Map<string, WrittenRow>
  /** The ids of the stored rows that it has updated or deleted. */
  replaced: Set<string>
  /** `rows` by the values of some columns. They may still list a row that has been written again. */
  indexes: Map<string, { columns: readonly number[]; rows: Map<string, WrittenRow[]> }>
  /** By column and element, how many more JSON lists hold the element. */
  listed: Map<string, number>
}

/** The stored rows as they would be after some writes, and after the cascades that the global ones among those set off. */
export class Overlay implements RowReader {
  readonly #written = new Map<string, Written>()
  readonly #moves: RowMove[] = []
  /** For each value that a global row has taken in a unique column, the values that such rows had before. */
  readonly #formerValues = new Map<Planned, Planned[]>()
  #cascade = (_: Table, row: Values): Values => row

  constructor(
    readonly stored: RowReader,
    readonly findTable: FindTable,
  ) {}

  /** The writes are those of one batch. */
  add(writes: readonly Write[]): void {
    const cascades = writes[0]?.tenant === null && this.#noteMoves(writes)
    const before = writes.map((change) => {
      if (change.kind === 'insert') return undefined
      const { table } = change
      const row = cascades ? this.#cascade(table, change.row) : change.row
      const written = this.#writtenTo(table)
      written.replaced.add(textIn(table, table.id, row))
      written.rows.delete(textIn(table, table.id, row))
      countElements(written, table, row, -1)
      return row
    })
    for (const [at, change] of writes.entries()) {
      if (change.kind === 'delete') continue
      const { tenant, table, values } = change
      const item = { tenant, row: overwritten(before[at] ?? table.columns.map(constantDefault), values) }
      const written = this.#writtenTo(table)
      written.rows.set(textIn(table, table.id, item.row), item)
      for (const { columns, rows } of written.indexes.values())
        getOrAdd(rows, textIn(table, columns, item.row), () => []).push(item)
      countElements(written, table, item.row, 1)
    }
  }

  async find(
    table: Table,
    columns: readonly number[],
    probes: readonly Probe[],
  ): Promise<Map<number, (readonly Planned[])[]>> {
    if (!this.#isAffected(table)) return this.stored.find(table, columns, probes)
    const written = this.#writtenTo(table)
    // A row that a cascade would have moved is still stored under its old values.
    const asked = probes.flatMap((probe, at) =>
      this.#spellings(probe.values).map((values, nth) => ({ ...probe, values, at, isOwn: nth === 0 })),
    )
    const found = new Map<number, (readonly Planned[])[]>()
    for (const [position, rows] of await this.stored.find(table, columns, asked)) {
      const { at, isOwn } = asked[position] as (typeof asked)[number]
      for (const stored of rows) {
        const row = this.#cascade(table, stored) as Planned[]
        const text = textIn(table, columns, row)
        const matches =
          text === textIn(table, columns, stored) ? isOwn : text === tupleText(table, columns, probes[at]?.values ?? [])
        if (matches && !written.replaced.has(textIn(table, table.id, row))) getOrAdd(found, at, () => []).push(row)
      }
    }
    const index = indexOn(written, table, columns)
    for (const [at, { among, values }] of probes.entries()) {
      for (const item of index.get(tupleText(table, columns, values)) ?? []) {
        const isAmong = among === undefined || among === item.tenant || table.tenancy.by === 'nothing'
        if (isAmong && written.rows.get(textIn(table, table.id, item.row)) === item)
          getOrAdd(found, at, () => []).push(item.row)
      }
    }
    return found
  }

  /** Only the database can tell what clashes, so the rows that were written are left out. */
  async clashes(
    table: Table,
    key: UniqueKey,
    rows: readonly (readonly Value[])[],
  ): Promise<Map<number, (readonly Planned[])[]>> {
    const isAsStored = (row: Values): boolean =>
      !this.#written.get(table.label)?.replaced.has(textIn(table, table.id, row))
    const found = [...(await this.stored.clashes(table, key, rows))]
    return new Map(found.flatMap(([at, own]) => (own.some(isAsStored) ? [[at, own.filter(isAsStored)]] : [])))
  }

  async inhabited(table: Table, tenants: readonly Among[]): Promise<Set<Among>> {
    return this.#written.has(table.label) ? new Set(tenants) : this.stored.inhabited(table, tenants)
  }

  async count(table: Table, columns: readonly number[], probes: readonly Probe[]): Promise<number[]> {
    if (!this.#isAffected(table)) return this.stored.count(table, columns, probes)
    const found = await this.find(table, columns, probes)
    return probes.map((_, at) => found.get(at)?.length ?? 0)
  }

  async countInLists(table: Table, column: number, elements: readonly string[]): Promise<number[]> {
    const counts = await this.stored.countInLists(table, column, elements)
    return counts.map(
      (count, at) => count + (this.#written.get(table.label)?.listed.get(`${column} ${elements[at]}`) ?? 0),
    )
  }

  #isAffected(table: Table): boolean {
    return (
      this.#written.has(table.label) || (this.#moves.length > 0 && table.references.some(({ cascades }) => cascades))
    )
  }

  #writtenTo({ label }: Table): Written {
    return getOrAdd(this.#written, label, () => ({
      rows: new Map(),
      replaced: new Set(),
      indexes: new Map(),
      listed: new Map(),
    }))
  }

  /** Returns whether any of the writes changes a value that other rows could refer to. */
  #noteMoves(writes: readonly Write[]): boolean {
    const known = this.#moves.length
    for (const change of writes.filter((write) => write.kind === 'update')) {
      const { table, row, values } = change
      const moved = uniqueKeysOf(table).flatMap(({ columns }) =>
        columns.filter((column) => values[column] !== undefined),
      )
      for (const column of new Set(moved))
        getOrAdd(this.#formerValues, values[column] ?? null, () => []).push(row[column] ?? null)
      if (moved.length > 0) this.#moves.push({ table, before: row, after: rowAfter(change) })
    }
    this.#cascade = cascadeOf(this.#moves, this.findTable)
    return this.#moves.length > known
  }

  /** The values themselves first, and then each mix of them with the former values that a cascade would have replaced. */
  #spellings(values: readonly Planned[]): Planned[][] {
    const options = values.map((value) => [...new Set([value, ...(this.#formerValues.get(value) ?? [])])])
    return options.reduce<Planned[][]>(
      (mixes, some) => mixes.flatMap((mix) => some.map((value) => [...mix, value])),
      [[]],
    )
  }
}

function indexOn(written: Written, table: Table, columns: readonly number[]): Map<string, WrittenRow[]> {
  return getOrAdd(written.indexes, columns.join(), () => ({
    columns,
    rows: groupBy(written.rows.values(), ({ row }) => textIn(table, columns, row)),
  })).rows
}

function countElements({ listed }: Written, { references }: Table, row: Values, amount: number): void {
  for (const {
    columns: [column = 0],
    many,
  } of references)
    for (const element of many ? [tryJson(String(row[column] ?? '[]'))].flat() : [])
      listed.set(`${column} ${element}`, (listed.get(`${column} ${element}`) ?? 0) + amount)
}
