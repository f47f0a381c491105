import { getOrAdd } from '../../collections.js'
import { quoted, suggestOrList } from '../../errors/wording.js'
import type { Json } from '../../table/json.js'
import { looseName } from '../../table/names.js'
import { isNull, isSkipped, nullsHint } from '../cleaning.js'
import { LIMITS } from '../limits.js'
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
  if (chosen) refuseFaults(file, chosen, settings)
  const grid = new Grid(file, key, true)
  for (const row of chosen?.rows ?? []) grid.add(row)
  return { ...grid.finish(), isText: true }
}

/** Why a cell has no value that can be trusted. In its row it has the text `shown`. */
class Fault {
  constructor(
    readonly reason: string,
    readonly hint?: string,
    readonly shown = '####',
  ) {}
}

interface Sheet {
  rows: GridRow[]
  faults: { line: number; column: number; fault: Fault }[]
}

/** A fault does no harm above the header, in a skipped column, or where it is one of the `nulls`. */
function refuseFaults(file: string, { rows, faults }: Sheet, settings: FileSettings): void {
  const header = findHeader(rows.filter(widthOf).slice(0, HEADER_ROWS), settings.key)
  for (const { line, column, fault } of faults) {
    const isAbove = line < (header?.line ?? 0)
    if (isAbove || isSkipped(String(header?.cells[column] ?? ''), settings) || isNull(fault.shown, settings)) continue
    throw unreadable(file, `column ${column + 1} ${fault.reason}`, { line, hint: fault.hint })
  }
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
      if (value === null) return
      if (cell.column >= LIMITS.columns)
        throw unreadable(file, `it has more than ${LIMITS.columns} columns`, { line: row.line })
      while (row.cells.length < cell.column) row.cells.push(null)
      row.cells[cell.column] = value instanceof Fault ? value.shown : value
    },
  })
  return { rows: [...rows.values()], faults }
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
  // A program that can't calculate leaves a formula without a result, or with 0 in its place.
  const isPlaceholder = book.isUncalculated && type !== 'b' && (value === '' || value === '0')
  if (hasFormula && (isPlaceholder || value === undefined || (value === '' && type !== 'str')))
    return new Fault(
      'has a formula that was never calculated',
      'Open the file in a spreadsheet, calculate it, and save it again.',
    )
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
    new Fault(`has ${number} in the format of a date or time, which it cannot be`, 'Correct the value or its format.')
  )
}
