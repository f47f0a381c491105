import { createScanner } from 'jsonc-parser/lib/umd/impl/scanner.js'
import { parse } from 'lossless-json'
import { getOrAdd } from '../../collections.js'
import { messageOf } from '../../errors/error.js'
import { pathText } from '../../errors/shape.js'
import { quoted } from '../../errors/wording.js'
import { isJsonObject, type Json, parseJson } from '../../table/json.js'
import { LIMITS, TOO_MANY_RECORDS } from '../limits.js'
import type { FileRecords, FileSettings } from './reader.js'
import { FileProblem, LINE_BREAK, lineAt, unreadable } from './text-file.js'

/** What people and other languages write for JSON, by how the text goes on where the parser stops. */
const SLIPS: [RegExp, string][] = [
  [/^(\/[/*]|#)/, 'JSON has no comments'],
  [/^-?(NaN|Infinity)/, 'JSON has no NaN or Infinity; write null'],
  [/^(None|True|False|NULL|undefined)\b/, 'JSON has only true, false and null, in lower case'],
  [/^['‘“„]/, 'text needs straight double quotes'],
  [/^\u00a0/, 'the line has a no-break space in the place of a space'],
]

export function readJson(file: string, text: string, firstLine = 1): Json {
  const lineOf = (position: number): number => firstLine - 1 + lineAt(text, position)
  try {
    const value = parseJson(text)
    // Counting is quick, and spares most files the slow parser.
    if (namesWritten(text) > namesIn(value))
      parse(text, null, {
        onDuplicateKey: ({ key, position }) => {
          throw unreadable(file, `${quoted(key)} has two values in one object`, { line: lineOf(position) })
        },
      })
    return value
  } catch (error) {
    if (error instanceof FileProblem) throw error
    if (error instanceof RangeError) throw unreadable(file, `it is nested more than ${LIMITS.nesting} levels deep`)
    // The parser's message may quote the text around the fault, which could be a password.
    const reason = messageOf(error)
      .replace(/,? *(\.\.\.)?".*is not valid JSON$/s, '')
      .replace(/ (in JSON )?at position.*/, '')
    const position = faultPosition(text)
    throw unreadable(file, `it is not valid JSON: ${slipAt(text, position) ?? reason}`, { line: lineOf(position) })
  }
}

function slipAt(text: string, position: number): string | undefined {
  const [before, rest] = [text.slice(0, position).trimEnd(), text.slice(position)]
  if (before.endsWith(',') && /^[\]}]/.test(rest)) return 'a comma stands before a closing bracket'
  if (before.endsWith('}') && rest.startsWith('{'))
    return 'no comma stands between two objects (a file with a record on each line ends in .jsonl)'
  return SLIPS.find(([pattern]) => pattern.test(rest))?.[1]
}

/** Counts the keys in JSON text. It may count too many, since `":` inside a string counts too, but never too few. */
function namesWritten(text: string): number {
  let names = 0
  for (const pattern = /"\s*:/g; pattern.test(text); ) names++
  return names
}

function namesIn(value: Json | undefined): number {
  const members = Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : []
  return members.reduce<number>((names, member) => names + namesIn(member), Array.isArray(value) ? 0 : members.length)
}

/** JSON.parse gives no position for some faults. */
function faultPosition(text: string): number {
  try {
    parse(text, null, { onDuplicateKey: () => undefined })
  } catch (error) {
    return Number(/position (\d+)$/.exec(messageOf(error))?.[1] ?? 0)
  }
  return 0
}

/** A list of records, on its own or as the only list in an object. */
export function recordsIn(file: string, value: Json, keyFields: readonly string[]): { records: Json[]; key?: string } {
  if (Array.isArray(value)) return { records: value }
  if (isJsonObject(value) && keyFields.some((field) => Object.hasOwn(value, field) && !Array.isArray(value[field])))
    throw unreadable(file, 'it holds one record, and no list of them', {
      line: 1,
      hint: 'Put the records in a list at the top of the file.',
    })
  const [only, ...others] = isJsonObject(value)
    ? Object.entries(value).filter(([, member]) => Array.isArray(member))
    : []
  if (only && others.length === 0 && (only[1] as Json[]).every(isJsonObject))
    return { records: only[1] as Json[], key: only[0] }
  throw unreadable(file, 'it holds no list of records', { line: 1 })
}

export function readJsonRecords(file: string, text: string, settings: FileSettings): FileRecords {
  const { records, key } = recordsIn(file, readJson(file, text), settings.key)
  const lines = elementLines(text, key === undefined ? '[' : '{[')
  return { records, lines, innerLines: settings.isNested ? innerLines(text, key === undefined ? 0 : 1) : undefined }
}

/** The lines of the elements of each list inside the records, which are `depth` steps down, by its path from there. */
function innerLines(text: string, depth: number): Map<string, number[]> {
  const scanner = createScanner(text, true)
  const lists = new Map<string, number[]>()
  const path: (string | number)[] = []
  let isDue = false
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const [mark, step] = [text[scanner.getTokenOffset()], path.at(-1)]
    if (mark === ']' || mark === '}') path.pop()
    else if (isDue && typeof step === 'string') path[path.length - 1] = scanner.getTokenValue()
    else if (isDue && typeof step === 'number') {
      path[path.length - 1] = step + 1
      if (path.length > depth + 1)
        getOrAdd(lists, pathText('', path.slice(depth, -1)), () => []).push(scanner.getTokenStartLine() + 1)
    }
    if (mark === '[' || mark === '{') path.push(mark === '[' ? -1 : '')
    isDue = mark === '[' || mark === '{' || mark === ','
  }
  return lists
}

/** The line on which each element of the list at `path` starts. `path` is the brackets that are open there. */
function elementLines(text: string, path: string): number[] {
  const scanner = createScanner(text, true)
  const lines: number[] = []
  let [open, isDue] = ['', false]
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const mark = text[scanner.getTokenOffset()]
    if (isDue && mark !== ']') lines.push(scanner.getTokenStartLine() + 1)
    if (mark === '[' || mark === '{') open += mark
    if (mark === ']' || mark === '}') open = open.slice(0, -1)
    isDue = (mark === '[' || mark === ',') && open === path
  }
  return lines
}

export function readJsonLines(file: string, text: string): FileRecords {
  const lines = text
    .split(LINE_BREAK)
    .flatMap((content, at) => (content.trim() === '' ? [] : [{ content, line: at + 1 }]))
  if (/^\s*\[/.test(text))
    throw unreadable(file, 'it starts a JSON list, where each line should hold one record', {
      line: lines[0]?.line,
      hint: "End the file's name in .json.",
    })
  if (lines[0]?.content.trim() === '{')
    throw unreadable(file, 'a record is spread over several lines', {
      line: lines[0].line,
      hint: 'Put each on one line.',
    })
  if (lines.length > LIMITS.records) throw unreadable(file, TOO_MANY_RECORDS)
  return {
    records: lines.map(({ content, line }) => readJson(file, content.replace(/^\ufeff/, ''), line)),
    lines: lines.map(({ line }) => line),
  }
}
