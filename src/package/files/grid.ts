import { count, quoted } from '../../errors/wording.js'
import type { Json, JsonObject } from '../../table/json.js'
import { looseName } from '../../table/names.js'
import { LIMITS, TOO_MANY_RECORDS } from '../limits.js'
import { asValues, asWritten } from '../literal.js'
import type { FileRecords } from './reader.js'
import { unreadable } from './text-file.js'

/** The header is looked for among this many rows that are not empty. */
export const HEADER_ROWS = 30

/** A total is looked for among this many last rows, since notes may follow it. */
const FOOTER_ROWS = 5

const TOTAL = /^\s*((grand |sub)?totale?s?|sum(me?)?|somme|gesamt|totaal):?\s*$/i

const VALUES_SHARED = 1000

const ONE_TABLE = 'Keep one table to a file or sheet.'

export interface GridRow {
  cells: Json[]
  line: number
}

const isBlank = (cell: Json | undefined): boolean =>
  cell === null || cell === undefined || (typeof cell === 'string' && cell.trim() === '')
export const widthOf = ({ cells }: GridRow): number => cells.filter((cell) => !isBlank(cell)).length

export function namesKey({ cells }: GridRow, key: readonly string[]): boolean {
  return cells.some((cell) => typeof cell === 'string' && key.some((field) => looseName(field) === looseName(cell)))
}

/** Titles and notes may stand above the header: it is the widest row that names the key or, failing that, the first of the widest. */
export function findHeader(rows: readonly GridRow[], key: readonly string[]): GridRow | undefined {
  const [first] = rows
  if (first && namesKey(first, key) && widthOf(first) > 1) return first
  const naming = rows.filter((row) => namesKey(row, key))
  return (naming.length > 0 ? naming : rows).reduce<GridRow | undefined>(
    (best, row) => (best && widthOf(best) >= widthOf(row) ? best : row),
    undefined,
  )
}

/** It is labelled as a total, and holds the sum of a column. */
function isTotal(records: readonly JsonObject[], at: number): boolean {
  const last = Object.entries(records[at] ?? {})
  if (at === 0 || !last.some(([, cell]) => typeof cell === 'string' && TOTAL.test(cell))) return false
  const amount = (cell: Json | undefined): number =>
    isBlank(cell)
      ? 0
      : Number(
          String(asValues(cell ?? null))
            .replace(/[\s']|[.,](?=\d{3}(\D|$))/g, '')
            .replace(',', '.'),
        )
  return last.some(
    ([name, cell]) =>
      amount(cell) !== 0 &&
      Math.abs(records.slice(0, at + 1).reduce((sum, record) => sum + amount(record[name]), 0) - 2 * amount(cell)) <
        0.01,
  )
}

/**
 * Makes equal values of a column share one copy, to save memory. It gives up on a column whose values hardly repeat.
 */
function sharer(): (cell: Json) => Json {
  const known = new Map<Json, Json>()
  let repeats = 0
  return (cell) => {
    if (known.size === VALUES_SHARED) {
      if (repeats < VALUES_SHARED / 10) return cell
      known.clear()
      repeats = 0
    }
    const copy = known.get(cell)
    if (copy === undefined) known.set(cell, cell)
    else repeats++
    return copy ?? cell
  }
}

/** Turns the rows of a table, as people lay them out, into records. Rows are added one at a time, so that none is held twice. */
export class Grid {
  readonly #result: FileRecords = { records: [], lines: [] }
  #sharers: ((cell: Json) => Json)[] = []
  #waiting: GridRow[] = []
  #header: string[] | undefined
  /**
   * The template of each record. It comes from `JSON.parse`, since V8 keeps the fields of such an object's copies
   * inline, in half the memory.
   */
  #blank: JsonObject = {}

  constructor(
    readonly file: string,
    readonly key: readonly string[],
    /** A row may end before the header does. In a text file that is the sign of a row cut short. */
    readonly isRagged: boolean,
  ) {}

  add(row: GridRow): void {
    if (row.cells.every(isBlank)) return
    if (this.#header) this.#addRecord(row, this.#header)
    else if (this.#waiting.push(row) === HEADER_ROWS) this.#settleHeader()
  }

  finish(): FileRecords {
    if (!this.#header) this.#settleHeader()
    const { records, lines } = this.#result
    for (let at = records.length - 1; at >= Math.max(0, records.length - FOOTER_ROWS); at--) {
      if (isTotal(records as JsonObject[], at))
        throw unreadable(this.file, 'the row is a total of those above it', {
          line: lines[at],
          hint: 'Remove it or, if it is a record, move it to the top.',
        })
    }
    return this.#result
  }

  #settleHeader(): void {
    const header = findHeader(this.#waiting, this.key)
    if (!header) throw unreadable(this.file, 'it is empty', { hint: 'The first line names the columns.' })
    const { cells, line } = header
    if (cells.length > LIMITS.columns)
      throw unreadable(this.file, `it has more than ${LIMITS.columns} columns`, { line })
    const names = cells.map((cell) => (isBlank(cell) ? '' : String(asWritten(cell)).trim()))
    const twice = names.find((name, at) => name !== '' && names.indexOf(name) < at)
    if (twice) throw unreadable(this.file, `two columns are called ${quoted(twice)}`, { line })
    const above = this.#waiting.slice(0, this.#waiting.indexOf(header))
    if (widthOf(header) > 1 && above.filter((row) => widthOf(row) >= widthOf(header)).length > 1)
      throw unreadable(this.file, 'another table stands above this header', { line, hint: ONE_TABLE })
    this.#header = names
    this.#sharers = names.map(sharer)
    this.#blank = JSON.parse(JSON.stringify(Object.fromEntries(names.filter(Boolean).map((name) => [name, null]))))
    for (const row of this.#waiting.slice(above.length + 1)) this.#addRecord(row, names)
    this.#waiting = []
  }

  #addRecord({ cells, line }: GridRow, names: readonly string[]): void {
    const { file } = this
    const needed = names.findLastIndex((name) => name !== '') + 1
    const stray = cells.findIndex((cell, at) => !names[at] && !isBlank(cell))
    if (!this.isRagged && (stray >= names.length || cells.length < needed)) {
      throw unreadable(file, `the line has ${count(cells.length, 'field')}, and the header has ${names.length}`, {
        line,
        hint: 'Put quotes around a value that holds the delimiter.',
      })
    }
    if (stray >= 0) throw unreadable(file, `column ${stray + 1} has a value, but no name in the header`, { line })
    // Files that were joined end to end repeat their header.
    if (
      needed > 1 &&
      names.every(
        (name, at) => name === '' || (typeof cells[at] === 'string' && cells[at].replace('\ufeff', '').trim() === name),
      )
    )
      return
    const followsGap = line > (this.#result.lines.at(-1) ?? line) + 1
    if (
      followsGap &&
      needed > 1 &&
      names.some((name, at) => cells[at] === name && namesKey({ cells: [name], line }, this.key))
    )
      throw unreadable(file, 'another table starts here', { line, hint: ONE_TABLE })
    const record: JsonObject = { ...this.#blank }
    for (let at = 0; at < needed; at++)
      if (names[at]) record[names[at] as string] = this.#sharers[at]?.(cells[at] ?? null)
    if (this.#result.records.push(record) > LIMITS.records) throw unreadable(file, TOO_MANY_RECORDS)
    this.#result.lines.push(line)
  }
}
