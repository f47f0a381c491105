import type { Column, TableFacts, Value } from '../../table/table.js'
import type { Query } from '../dialect.js'
import { defaultSql } from '../shared/syntax.js'
import { syntax } from './syntax.js'
import { decoder, readable, textLiteral } from './values.js'

/** A sequence is advanced up to this far with `nextval`, which unlike `setval` cannot race with the app's inserts. */
const LONGEST_DRAW = 100_000

export async function nextValues(query: Query, _table: TableFacts, column: Column, count: number): Promise<Value[]> {
  const next =
    column.sequence === undefined ? defaultSql(syntax, column) : `nextval(${textLiteral(column.sequence)}::regclass)`
  const results = await query(
    `select ${readable(`(${next})::${column.storage}`, column)} as v from generate_series(1, ${count})`,
  )
  return results.map(({ v }) => decoder(column)(v))
}

export async function advanceSequence(query: Query, { sequence }: Column, value: bigint): Promise<void> {
  // Mostly it is past the value already, and this tells so with no more than the right to use it.
  const [drawn] = await query('select pg_sequence_last_value($1::text::regclass)::text as last', [sequence])
  if (drawn?.last && BigInt(String(drawn.last)) >= value) return
  const [state] = await query(
    `select (case when is_called then last_value else last_value - 1 end)::text as last, seqincrement::text as step
     from ${sequence}, pg_sequence where seqrelid = $1::text::regclass`,
    [sequence],
  )
  const [last, step] = [BigInt(String(state?.last)), BigInt(String(state?.step))]
  if (step < 0n || last >= value) return
  if (step === 1n && value - last <= LONGEST_DRAW)
    await query(`select count(nextval($1::text::regclass)) from generate_series(1, ${value - last})`, [sequence])
  else
    await query(`select setval($1::text::regclass, greatest(${value}, last_value))::text from ${sequence}`, [sequence])
}
