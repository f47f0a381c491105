import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { quoted, suggestOrList } from '../../errors/wording.js'
import type { Json } from '../../table/json.js'
import { looseName } from '../../table/names.js'
import { isNull, isSkipped, nullsHint } from '../cleaning.js'
import { LIMITS } from '../limits.js'
import { assumedEncoding } from './encoding.js'
import { findHeader, Grid, type GridRow, HEADER_ROWS, namesKey, widthOf } from './grid.js'
import { type NumberReader, numberReader } from './number-cell.js'
import type { FileRecords, FileSettings } from './reader.js'
import { unreadable } from './text-file.js'
import { openWorkbook, unescapeCell, type Workbook } from './workbook.js'

/** Number cells stay numbers, date cells become ISO text, and text cells are for their column to read. */
export function readXlsx(file: string, bytes: Buffer, settings: FileSettings): FileRecords {
  const { object, sheet, key } = settings
  const book = openWorkbook(file, bytes)
  const named = book.sheets.find(({ name }) =>
    sheet === undefined ? looseName(name) === looseName(object) : name === sheet,
  )
  const names = book.sheets.map(({ name }) => name)
  if (sheet !== undefined && !named)
    throw unreadable(file, `it has no sheet ${quoted(sheet)}`, { hint: suggestOrList(sheet, names) })
  const sheets = (named ? [named] : book.sheets.filter(({ isHidden }) => !isHidden)).map(({ name, part }) => ({
    name,
    ...readSheet(file, book, part),
  }))
  const filled = sheets.filter(({ rows }) => rows.some(widthOf))
  const keyed = filled.filter(({ rows }) =>
    rows
      .filter(widthOf)
      .slice(0, HEADER_ROWS)
      .some((row) => namesKey(row, key)),
  )
  const [chosen, ...others] = keyed.length > 0 ? keyed : filled
  if (chosen && others.length > 0)
    throw unreadable(file, `it has several sheets: ${[chosen, ...others].map(({ name }) => quoted(name)).join(', ')}`, {
      hint: "Name one with the dataset's sheet setting.",
    })
  const advice = chosen ? judgeFaults(file, chosen, settings) : []
  if (book.isEncodingAssumed()) advice.push(assumedEncoding(file, 'Have it written in UTF-8.'))
  const grid = new Grid(file, key, true)
  for (const row of chosen?.rows ?? []) grid.add(row)
  return { ...grid.finish(), isText: true, advice }
}

/** Why a cell has no value that can be trusted. In its row it has the value `shown`. */
class Fault {
  constructor(
    readonly reason: string,
    readonly hint?: string,
    readonly shown: string | number = '####',
  ) {}
}

const RECALCULATE = 'Open the file in a spreadsheet, calculate it, and save it again.'
const NO_RESULT = new Fault('has a formula that was never calculated', RECALCULATE)
/** A program that can't calculate may put 0 in the place of a formula's result. */
const DOUBTFUL_ZERO = new Fault(NO_RESULT.reason, RECALCULATE, 0)

interface Sheet {
  rows: GridRow[]
  faults: { line: number; column: number; fault: Fault }[]
  /** The columns in which some formula has a result that can be trusted. */
  calculated: Set<number>
}

/**
 * Throws at the first fault that does harm. One does none above the header, in a skipped column, or where it is one of
 * the `nulls`. A 0 among real results is likely one too, and gets only a warning.
 */
function judgeFaults(file: string, { rows, faults, calculated }: Sheet, settings: FileSettings): Problem[] {
  const header = findHeader(rows.filter(widthOf).slice(0, HEADER_ROWS), settings.key)
  const advice = new Map<number, Problem>()
  for (const { line, column, fault } of faults) {
    const isAbove = line < (header?.line ?? 0)
    const isNone = fault !== DOUBTFUL_ZERO && isNull(fault.shown, settings)
    if (isAbove || isNone || isSkipped(String(header?.cells[column] ?? ''), settings)) continue
    if (fault !== DOUBTFUL_ZERO || !calculated.has(column))
      throw unreadable(file, `column ${column + 1} ${fault.reason}`, { line, hint: fault.hint })
    const message = `column ${column + 1} has a formula that may never have been calculated; its saved result is used`
    getOrAdd(advice, column, (): Problem => ({ code: 'SUSPECT_VALUE', file, line, message, hint: fault.hint }))
  }
  return [...advice.values()]
}

interface Cell {
  column: number
  type: string | undefined
  style: number
  value?: string
  hasFormula?: boolean
}

function readSheet(file: string, book: Workbook, part: string): Sheet {
  const faults: Sheet['faults'] = []
  const calculated = new Set<number>()
  const readers = new Map<number, NumberReader | undefined>()
  const readerOf = (style: number): NumberReader | undefined =>
    getOrAdd(readers, style, () => {
      const format = book.formats[style] ?? (style === 0 ? 0 : undefined)
      return format === undefined ? undefined : numberReader(format, book.is1904)
    })
  const rows = new Map<number, GridRow>()
  let row: GridRow = { cells: [], line: 0 }
  let cell: Cell = { column: -1, type: undefined, style: 0 }
  book.walk(part, {
    open(name, { r, t, s, ref }) {
      if (name === 'row') {
        row = { cells: [], line: r ? Number(r) : row.line + 1 }
        rows.set(row.line, row)
        cell.column = -1
      }
      if (name === 'c') cell = { column: r ? positionOf(r).column : cell.column + 1, type: t, style: Number(s ?? 0) }
      if (name === 'f') cell.hasFormula = true
      if (name === 'mergeCell' && ref) fillDown(rows, ref)
    },
    close(name, text, parent) {
      if (name === 'v' || (name === 't' && parent !== 'rPh')) cell.value = (cell.value ?? '') + text
      if (name !== 'c') return
      const value = cellValue(cell, book, readerOf)
      if (value instanceof Fault) faults.push({ line: row.line, column: cell.column, fault: value })
      else if (cell.hasFormula) calculated.add(cell.column)
      if (value === null) return
      if (cell.column >= LIMITS.columns)
        throw unreadable(file, `it has more than ${LIMITS.columns} columns`, { line: row.line })
      while (row.cells.length < cell.column) row.cells.push(null)
      row.cells[cell.column] = value instanceof Fault ? value.shown : value
    },
  })
  return { rows: [...rows.values()], faults, calculated }
}

function positionOf(reference: string): { column: number; line: number } {
  const [, letters = '', line] = /^\$?([A-Z]+)\$?(\d+)$/i.exec(reference) ?? []
  return {
    column: [...letters.toUpperCase()].reduce((column, letter) => column * 26 + letter.charCodeAt(0) - 64, 0) - 1,
    line: Number(line),
  }
}

/** Cells that are merged down a column show one value for each of their rows, but only the first holds it. */
function fillDown(rows: Map<number, GridRow>, range: string): void {
  const [top, bottom = top] = range.split(':').map(positionOf)
  const value = top && rows.get(top.line)?.cells[top.column]
  if (!top || !bottom || value === undefined || top.column !== bottom.column) return
  for (let line = top.line + 1, row = rows.get(line); row && line <= bottom.line; row = rows.get(++line)) {
    while (row.cells.length < top.column) row.cells.push(null)
    row.cells[top.column] = value
  }
}

function cellValue(
  { type, style, value, hasFormula }: Cell,
  book: Workbook,
  readerOf: (style: number) => NumberReader | undefined,
): Json | Fault {
  if (hasFormula && (value === undefined || (value === '' && type !== 'str'))) return NO_RESULT
  if (hasFormula && book.isUncalculated && value === '0' && (type ?? 'n') === 'n') return DOUBTFUL_ZERO
  if (!value) return null
  if (type === 'e') return new Fault(`holds the error ${value}`, nullsHint(value), value)
  if (type === 's')
    return (book.strings[Number(value)] ?? new Fault('is damaged: its text is missing from the workbook')) || null
  if (type === 'b') return value === '1' || value === 'true'
  if (type !== undefined && type !== 'n') return unescapeCell(value)
  // A spreadsheet shows 15 digits, and the ones after those are noise.
  const number = Number(Number(value).toPrecision(15))
  if (!(Math.abs(number) < 1e15))
    return new Fault(
      'has a number of more than 15 digits, which a spreadsheet rounds',
      'Format the column as text, and enter it again.',
    )
  const read = readerOf(style)
  if (!read) return new Fault('is damaged: its format is missing from the workbook')
  return (
    read(number) ??
    new Fault('has a number in the format of a date or time, which it cannot be', 'Correct the value or its format.')
  )
}
