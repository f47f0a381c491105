import { figure, printable } from '../../errors/wording.js'

const SLICE_LENGTH = 65_536

export function print(...lines: string[]): void {
  process.stdout.write(`${printable(lines.join('\n'))}\n`)
}

export function printError(...lines: string[]): void {
  process.stderr.write(`${printable(lines.join('\n'))}\n`)
}

/** Prints one JSON value. `printable` escapes control characters as JSON does, so the value stays the same. */
export function printJson(value: unknown): void {
  const text = `${JSON.stringify(value, null, 2)}\n`
  // A report may be tens of megabytes, of which each step would make a copy.
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf('\n', start + SLICE_LENGTH) + 1 || text.length
    process.stdout.write(printable(text.slice(start, end)))
    start = end
  }
}

/** Makes a user's text safe to print within one line: control characters and line breaks are escaped. */
export function inline(text: string): string {
  return printable(text).replaceAll('\n', '\\n')
}

export function indent(text: string): string {
  return text.replace(/^/gm, '  ')
}

/** Numbers are set to the right, and a zero is a dot so that what happened stands out. */
export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string[] {
  const cells = [header, ...rows].map((row) =>
    row.map((cell) => (typeof cell === 'string' ? inline(cell) : cell === 0 ? '·' : figure(cell))),
  )
  const widths = header.map((_, at) => cells.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0))
  const pad = (cell: string, at: number): string =>
    typeof rows[0]?.[at] === 'number' ? cell.padStart(widths[at] ?? 0) : cell.padEnd(widths[at] ?? 0)
  return cells.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd())
}

const VALUE_SHOWN = 60

/** In quotes, so that null, the empty string and stray spaces can be told apart. */
export function shownValue(value: string | null): string {
  return value === null
    ? 'null'
    : JSON.stringify(value.length > VALUE_SHOWN ? `${value.slice(0, VALUE_SHOWN)}…` : value)
}
