import { parse } from 'lossless-json'
import { messageOf } from '../../errors/error.js'
import { isJsonObject, type Json, parseJson } from '../../table/json.js'
import { LIMITS, TOO_MANY_RECORDS } from '../limits.js'
import type { FileRecords } from './record-files.js'
import { unreadable } from './text-file.js'

const LINE_BREAK = /\r\n?|\n/

export function readJson(file: string, text: string, firstLine = 1): Json {
  try {
    return parseJson(text)
  } catch (error) {
    if (error instanceof RangeError) throw unreadable(file, `it is nested more than ${LIMITS.nesting} levels deep`)
    // The parser's message may quote the text around the fault, which could be a password.
    const reason = messageOf(error)
      .replace(/,? *(\.\.\.)?".*is not valid JSON$/s, '')
      .replace(/ (in JSON )?at position.*/, '')
    throw unreadable(file, `it is not valid JSON: ${reason}`, {
      line: firstLine - 1 + text.slice(0, faultPosition(text)).split(LINE_BREAK).length,
    })
  }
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
export function recordsIn(file: string, value: Json): { records: Json[]; key?: string } {
  if (Array.isArray(value)) return { records: value }
  const [only, ...others] = isJsonObject(value)
    ? Object.entries(value).filter(([, member]) => Array.isArray(member))
    : []
  if (only && others.length === 0 && (only[1] as Json[]).every(isJsonObject))
    return { records: only[1] as Json[], key: only[0] }
  throw unreadable(file, 'it holds no list of records', { line: 1 })
}

export function readJsonRecords(file: string, text: string): FileRecords {
  const { records, key } = recordsIn(file, readJson(file, text))
  return { records, lines: elementLines(text, key === undefined ? '[' : '{[') }
}

/** The line on which each element of the list at `path` starts. `path` is the brackets that are open there. */
function elementLines(text: string, path: string): number[] {
  const lines: number[] = []
  let [open, line, isDue] = ['', 1, false]
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\r\n?|\n|[^\s"]/g)) {
    if (LINE_BREAK.test(token)) line++
    else {
      if (isDue && token !== ']') lines.push(line)
      if (token === '[' || token === '{') open += token
      if (token === ']' || token === '}') open = open.slice(0, -1)
      isDue = open === path && (token === '[' || token === ',')
    }
  }
  return lines
}

export function readJsonLines(file: string, text: string): FileRecords {
  const lines = text
    .split(LINE_BREAK)
    .flatMap((content, at) => (content.trim() === '' ? [] : [{ content, line: at + 1 }]))
  // A failed export leaves an empty file, which must not read as every record dropped.
  if (lines.length === 0) throw unreadable(file, 'it is empty')
  if (lines.length > LIMITS.records) throw unreadable(file, TOO_MANY_RECORDS)
  return {
    records: lines.map(({ content, line }) => readJson(file, content.replace(/^\ufeff/, ''), line)),
    lines: lines.map(({ line }) => line),
  }
}
