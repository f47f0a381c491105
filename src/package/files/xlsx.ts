import { quoted, suggestOrList } from '../../errors/wording.js'
import type { Json } from '../../table/json.js'
import { looseName } from '../../table/names.js'
import { DAY_MS } from '../../table/temporal.js'
import { LIMITS } from '../limits.js'
import { Grid, type GridRow, HEADER_ROWS, namesKey, widthOf } from './grid.js'
import type { FileRecords, FileSettings } from './reader.js'
import { unreadable } from './text-file.js'
import { openWorkbook, unescapeCell, type Workbook } from './workbook.js'

/** Day 0 of each of Excel's calendars, for the days after the 29 February 1900 that it believes in. */
const EPOCHS = { 1900: Date.UTC(1899, 11, 30), 1904: Date.UTC(1904, 0, 1) }

/** Number cells stay numbers, date cells become ISO text, and text cells are for their column to read. */
export function readXlsx(file: string, bytes: Buffer, { object, sheet, key }: FileSettings): FileRecords {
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
  const filled = sheets.filter(({ rows, fault }) => fault || rows.some(widthOf))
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
  if (chosen?.fault) throw chosen.fault
  const grid = new Grid(file, key, true)
  for (const row of chosen?.rows ?? []) grid.add(row)
  return { ...grid.finish(), isText: true }
}

interface Cell {
  column: number
  type: string | undefined
  style: number
  value?: string
  hasFormula?: boolean
}

/** A faulty cell counts only if its sheet is the one to be read. */
function readSheet(file: string, book: Workbook, part: string): { rows: GridRow[]; fault: Error | undefined } {
  let fault: Error | undefined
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
      const value = cellValue(cell, book, (message, hint) => {
        fault ??= unreadable(file, `column ${cell.column + 1} ${message}`, { line: row.line, hint })
        return null
      })
      if (value === null) return
      if (cell.column >= LIMITS.columns)
        throw unreadable(file, `it has more than ${LIMITS.columns} columns`, { line: row.line })
      while (row.cells.length < cell.column) row.cells.push(null)
      row.cells[cell.column] = value
    },
  })
  return { rows: [...rows.values()], fault }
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
  refuse: (message: string, hint?: string) => null,
): Json {
  if (hasFormula && !value && type !== 'str')
    return refuse('has a formula that was never calculated', 'Open the file in a spreadsheet, and save it again.')
  if (!value) return null
  if (type === 'e') return refuse(`holds the error ${value}`)
  if (type === 's')
    return (book.strings[Number(value)] ?? refuse('is damaged: its text is missing from the workbook')) || null
  if (type === 'b') return value === '1' || value === 'true'
  if (type !== undefined && type !== 'n') return unescapeCell(value)
  // A spreadsheet shows 15 digits, and the ones after those are noise.
  const number = Number(Number(value).toPrecision(15))
  if (!(Math.abs(number) < 1e15))
    return refuse(
      'has a number of more than 15 digits, which a spreadsheet rounds',
      'Format the column as text, and enter it again.',
    )
  const format = book.formats[style] ?? 0
  if (typeof format === 'string' && /^0{2,}$/.test(format) && Number.isInteger(number) && number >= 0)
    return String(number).padStart(format.length, '0')
  return isTimeFormat(format) ? timeText(number, book.is1904) : number
}

function isTimeFormat(format: number | string): boolean {
  if (typeof format === 'string') return /[ymdhs]/i.test(format.replace(/"[^"]*"|\[[^\]]*\]|[\\_*].|general/gi, ''))
  return (
    (format >= 14 && format <= 22) ||
    (format >= 27 && format <= 36) ||
    (format >= 45 && format <= 47) ||
    (format >= 50 && format <= 58)
  )
}

function timeText(days: number, is1904: boolean): Json {
  const time = new Date(
    EPOCHS[is1904 ? 1904 : 1900] + Math.round((!is1904 && days >= 1 && days < 60 ? days + 1 : days) * DAY_MS),
  )
  if (Number.isNaN(time.getTime())) return days
  const [date = '', clock = ''] = time
    .toISOString()
    .replace(/(\.000)?Z$/, '')
    .split('T')
  return days < 1 ? clock : clock === '00:00:00' ? date : `${date} ${clock}`
}
