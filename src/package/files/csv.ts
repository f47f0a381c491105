import { CsvError, parse } from 'csv-parse/sync'
import { count, quoted } from '../../errors/wording.js'
import type { JsonObject } from '../../table/json.js'
import { unreadable } from './text-file.js'

type Fields = (string | null)[]

const REASONS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: 'a quote is never closed',
  CSV_INVALID_CLOSING_QUOTE: 'text follows a closing quote',
  INVALID_OPENING_QUOTE: 'a quote stands in the middle of an unquoted field',
}

/** Every value stays text for its column to read. An empty unquoted field is null, and `""` is the empty string. */
export function readCsv(file: string, text: string): { records: JsonObject[]; lines: number[] } {
  const records: JsonObject[] = []
  const lines: number[] = []
  let header: string[] | undefined
  let line = 1
  const take = (fields: Fields): void => {
    if (fields.every((field) => field === null)) return
    if (!header) header = checkHeader(fields, file, line)
    else if (fields.length !== header.length) {
      const message = `the line has ${count(fields.length, 'field')}, and the header has ${header.length}`
      throw unreadable(file, message, { line, hint: 'Put quotes around a value that holds a comma.' })
    } else {
      records.push(Object.fromEntries(header.map((name, at) => [name, fields[at]])))
      lines.push(line)
    }
  }
  try {
    parse(text, {
      relax_column_count: true,
      record_delimiter: ['\r\n', '\n', '\r'],
      cast: (value, { quoting }) => (value === '' && !quoting ? null : value),
      on_record: (fields: Fields) => {
        take(fields)
        line += 1 + fields.reduce((breaks, field) => breaks + (field?.match(/\r\n?|\n/g)?.length ?? 0), 0)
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
  if (!header) throw unreadable(file, 'it is empty', { hint: 'The first line names the columns.' })
  return { records, lines }
}

function checkHeader(fields: Fields, file: string, line: number): string[] {
  const names = fields.map((field) => field?.trim() ?? '')
  for (const [at, name] of names.entries()) {
    if (name === '') throw unreadable(file, `column ${at + 1} has no name`, { line })
    if (names.indexOf(name) < at) throw unreadable(file, `two columns are called ${quoted(name)}`, { line })
  }
  return names
}
