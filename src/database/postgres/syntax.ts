import { quote, quoteTable } from '../shared/quote.js'
import { execute, STANDARD_SYNTAX, type Syntax } from '../shared/syntax.js'
import { columnTypes, decoder, literal, readable, relation } from './values.js'

/** Keeps the text of a statement's parameters to a few megabytes. */
const VALUES_PER_STATEMENT = 50_000

export const syntax: Syntax = {
  ...STANDARD_SYNTAX,
  columnTypes,
  quote,
  quoteTable,
  placeholder: (position) => `$${position}`,
  literal,
  relation,
  tuplesPerStatement: (columnCount) => Math.ceil(VALUES_PER_STATEMENT / columnCount),
  comparable: (expression, { type, storage }) => (type.kind === 'enum' ? `${expression}::${storage}` : expression),
  readable,
  exactly: (expression) => `(${expression}) collate "C"`,
  decoder,
  listElements: (list) =>
    `lateral jsonb_array_elements_text(case when jsonb_typeof(${list}) = 'array' then ${list} else '[]' end) as e(value)`,
  lockClause: { update: ' for no key update of t', delete: ' for update of t' },
  strictClause: () => '',
  // A rule that stands in for the write may allow no RETURNING.
  countingClause: ({ rewritesWrites }) => (rewritesWrites ? '' : ' returning 1'),
  insertClause: ' overriding system value',
  currentTimeDefault: 'now()',
  // Foreign keys are checked when a statement ends, so one statement can write even a cycle of NOT NULL references.
  async writeTogether(query, writes) {
    await execute(
      syntax,
      query,
      (bind) => `with ${writes.map((write, at) => `w${at} as (${write(bind)})`).join(', ')} select 1`,
    )
  },
}
