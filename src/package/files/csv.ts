import { CsvError, type Options, parse } from 'csv-parse/sync'
import { findHeader, Grid, type GridRow, HEADER_ROWS, namesKey, widthOf } from './grid.js'
import type { FileRecords, FileSettings } from './reader.js'
import { unreadable } from './text-file.js'

const DELIMITERS = [',', ';', '\t', '|']
const SAMPLE_LENGTH = 256 * 1024
/** A spreadsheet runs a cell that starts like this, unless an apostrophe stands before it. */
const FORMULA = /^'*\s*[=+\-@\t\r]/

/** Stands for a quoted empty field. No text file holds a NUL. */
const EMPTY = '\0'

const REASONS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: 'a quote is never closed',
  CSV_INVALID_CLOSING_QUOTE: 'text follows a closing quote',
  INVALID_OPENING_QUOTE: 'a quote stands in the middle of an unquoted field',
}

const BASICS: Options = { relax_column_count: true, record_delimiter: ['\r\n', '\n', '\r'] }

/** Every value stays text for its column to read. An empty unquoted field is null, and `""` is the empty string. */
export function readDelimited(file: string, whole: string, settings: FileSettings): FileRecords {
  const [declaration = '', declared] = /^"?sep=(.)"?(?=[\r\n])/.exec(whole) ?? []
  // MS-DOS ends a text file with Ctrl-Z.
  const text = whole.slice(declaration.length, whole.endsWith('\x1a') ? -1 : undefined)
  const { delimiter, header } = layoutOf(text, [settings.delimiter ?? declared ?? DELIMITERS].flat(), settings.key)
  const isPadded = header?.cells.slice(1).every((name) => String(name).startsWith(' ')) && header.cells.length > 1
  const isAligned = header?.cells.slice(0, -1).some((name) => String(name).endsWith(' '))
  const grid = new Grid(file, settings.key, false)
  const hasQuotes = text.includes('"')
  let line = 1
  let hasNull = false
  try {
    parse(text, {
      ...BASICS,
      delimiter,
      ltrim: isPadded,
      rtrim: isPadded && isAligned,
      // Tab-separated files are mostly written with no quoting at all.
      relax_quotes: delimiter === '\t',
      // Looking at each field triples the time, and only a file with `""` in it needs that.
      cast: /""/.test(text) && ((value, { quoting }) => (value === '' && quoting ? EMPTY : value)),
      on_record: (fields: string[]) => {
        const cells = fields.map((value) =>
          value === ''
            ? null
            : value === EMPTY
              ? ''
              : settings.formulaGuard && value[0] === "'" && FORMULA.test(value)
                ? value.slice(1)
                : value,
        )
        hasNull ||= cells.length > 1 && cells.includes(null)
        grid.add({ cells, line })
        line += 1 + (hasQuotes ? (fields.join().match(/\r\n?|\n/g)?.length ?? 0) : 0)
        return null
      },
    })
  } catch (error) {
    if (!(error instanceof CsvError)) throw error
    throw unreadable(file, REASONS[error.code] ?? 'it is not valid CSV', {
      line,
      hint: 'Put the whole field in quotes, and double each quote inside it.',
    })
  }
  return { ...grid.finish(), isText: true, delimiter, isAllQuoted: !hasNull && /^\s*"/.test(text) }
}

/** The delimiter that gives the best header: one that names the key, and then the widest. */
function layoutOf(
  text: string,
  delimiters: readonly string[],
  key: readonly string[],
): { delimiter: string; header: GridRow | undefined } {
  const layouts = delimiters.map((delimiter) => {
    const sample = parse(text.slice(0, SAMPLE_LENGTH), {
      ...BASICS,
      delimiter,
      relax_quotes: true,
      skip_records_with_error: true,
      skip_empty_lines: true,
      to: HEADER_ROWS,
    })
    const header = findHeader(
      sample.map((cells) => ({ cells, line: 0 })),
      key,
    )
    const isEven = sample.at(-1)?.length === header?.cells.length
    return {
      delimiter,
      header,
      score: header
        ? Number(namesKey(header, key)) * 1e6 + Number(isEven && widthOf(header) > 1) * 1e4 + widthOf(header)
        : 0,
    }
  })
  return layouts.reduce((best, layout) => (layout.score > best.score ? layout : best))
}

/** A file that `readDelimited` reads back the same with `formulaGuard`, and that a spreadsheet opens as UTF-8. */
export function formatCsv(rows: readonly (readonly (string | null)[])[]): string {
  const field = (value: string | null): string => {
    if (value === null) return ''
    const guarded = FORMULA.test(value) && !/^-\d+(\.\d+)?$/.test(value) ? `'${value}` : value
    return /^$|^\s|\s$|[",;|\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded
  }
  return `\ufeff${rows.map((row) => `${row.map(field).join()}\r\n`).join('')}`
}
