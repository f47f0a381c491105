import type { Column } from '../../table/table.js'
import { executeAll, type Syntax } from '../shared/syntax.js'
import type { Server } from './link.js'
import { exactCollation } from './session-settings.js'
import {
  asText,
  collationOf,
  columnTypes,
  compared,
  comparedText,
  decoder,
  literal,
  quote,
  quoteTable,
  readable,
  textTable,
} from './values.js'

const VALUES_PER_STATEMENT = 50_000
/** A character may take twelve bytes in a statement: six in JSON, and twice that in hex. */
const BYTES_PER_CHARACTER = 16
const LONGEST_VALUES = 1_000_000

export function mysqlSyntax(server: Server): Syntax {
  const exact = (): string => exactCollation(server)
  const isJson = ({ type }: Column): boolean => type.kind === 'json'
  const syntax: Syntax = {
    columnTypes,
    quote,
    quoteTable,
    placeholder: () => '?',
    literal,
    relation(columns, tuples) {
      const texts = tuples.map((tuple) => columns.map((column, at) => comparedText(column, tuple[at] ?? null)))
      const selected = columns.map((column, at) => {
        const value =
          isJson(column) && !server.isMariaDb ? `cast(j.c${at} as json)` : compared(`j.c${at}`, column, exact())
        return `${value} as v${at}`
      })
      return `select ${selected.join(', ')} from ${textTable(columns.length, texts)}`
    },
    tuplesPerStatement: (columnCount) => Math.ceil(VALUES_PER_STATEMENT / Math.max(columnCount, 1)),
    longestValues: () => Math.min(server.packetBytes / BYTES_PER_CHARACTER, LONGEST_VALUES),
    // The planner takes any list of tuples for a few rows, and a table that was just filled for an empty one.
    joinInOrder: 'straight_join',
    indexClause: ({ primaryKey }, columns) =>
      primaryKey.length > 0 && primaryKey.every((column) => columns.includes(column)) ? ' force index (primary)' : '',
    asText,
    collatedAs: (expression, column, other) =>
      collationOf(column) === collationOf(other) ? expression : compared(asText(expression), other, exact()),
    groupKey: (expression) => `sha2(${expression}, 256)`,
    comparable: (expression) => expression,
    readable,
    exactly: (expression) => `${asText(expression)} collate ${exact()}`,
    decoder,
    listElements: (list) =>
      `json_table(if(json_valid(${list}), ${list}, '[]'), '$[*]' columns (value longtext character set utf8mb4 collate ${exact()} path '$')) e`,
    // reads.ts adds the locks.
    lockClause: { update: '', delete: '' },
    strictClause: () => '',
    countingClause: () => '',
    insertClause: '',
    currentTimeDefault: 'utc_timestamp(6)',
    writeTogether: async (query, writes) => void (await executeAll(syntax, query, writes)),
  }
  return syntax
}
