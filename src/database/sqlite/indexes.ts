import type { Column, IndexDefinition, UniqueKey } from '../../table/table.js'
import { quote } from '../shared/quote.js'
import { uniqueKeyOf } from '../shared/unique-keys.js'

export interface RawIndex {
  name: string
  origin: string
  /** Null for the index of a constraint. */
  sql: string | null
  /** An expression has a negative `column`. */
  parts: { column: number; collation: string }[]
}

const COMMENT = /--.*|\/\*[\s\S]*?\*\//
const QUOTED_OR_COMMENT = new RegExp(`"[^"]*"|'[^']*'|\`[^\`]*\`|\\[[^\\]]*\\]|${COMMENT.source}`, 'g')
const FOLDS: Record<string, IndexDefinition['parts'][number]['fold']> = { NOCASE: 'lower', RTRIM: 'rtrim' }

/** The statement with blanks in place of its strings, quoted names and comments. */
export function keywordsOf(sql: string): string {
  return sql.replace(QUOTED_OR_COMMENT, (text) => ' '.repeat(text.length))
}

export function readIndex({ name, sql, parts }: RawIndex, columns: readonly Column[], tableSql: string): UniqueKey {
  const { expressions, where } = splitIndex(sql ?? '')
  const toPart = (
    { column: position, collation }: RawIndex['parts'][number],
    at: number,
  ): IndexDefinition['parts'][number] => {
    const [column, fold] = [columns[position], FOLDS[collation.toUpperCase()]]
    if (!column) return { sql: expressions[at] ?? '', fold }
    const own = column.type.kind === 'text' && column.type.caseless ? 'NOCASE' : 'BINARY'
    if (collation.toUpperCase() === own) return { sql: quote(column.name), column: position }
    return { sql: `${quote(column.name)} collate ${quote(collation)}`, fold }
  }
  return uniqueKeyOf(columns, { name, where, parts: parts.map(toPart) }, (column) => formulaIn(tableSql, column))
}

/** A generated column's formula, from its CREATE TABLE statement, whose columns are listed as an index's are. */
function formulaIn(tableSql: string, column: number): string | undefined {
  const definition = splitIndex(tableSql).expressions[column] ?? ''
  const start = keywordsOf(definition).search(/\bas\s*\(/i)
  return start < 0 ? undefined : splitIndex(definition.slice(start)).expressions[0]
}

/** No pragma gives an index's expressions or its condition, so they are cut out of its CREATE INDEX statement. */
function splitIndex(written: string): { expressions: string[]; where?: string } {
  const sql = written.replace(QUOTED_OR_COMMENT, (text) =>
    text.startsWith('[') ? quote(text.slice(1, -1)) : /^[-/]/.test(text) ? ' ' : text,
  )
  const expressions: string[] = []
  let [depth, start] = [0, 0]
  for (const { 0: mark, index } of keywordsOf(sql).matchAll(/[(),]/g)) {
    if (mark === '(' && depth++ === 0) start = index + 1
    if (mark === '(' || (mark === ')' ? --depth > 0 : depth > 1)) continue
    expressions.push(
      sql
        .slice(start, index)
        .trim()
        .replace(/\s+(asc|desc)$/i, ''),
    )
    start = index + 1
    if (mark === ')') break
  }
  return { expressions, where: /^\s*where\b([\s\S]+)/i.exec(sql.slice(start))?.[1]?.trim() }
}
