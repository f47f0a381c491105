import { formatArrayLiteral } from '../../table/array-literal.js'
import type { Column, Value } from '../../table/table.js'
import type { Dialect, Query } from '../dialect.js'
import { isFailure } from '../failure.js'
import { underSavepoint } from '../savepoint.js'
import { toText } from './values.js'

/**
 * Two values are equal if they print alike, or if DISTINCT takes them for one, as it does `1 day` and `24 hours`.
 * Not `=`, which for a box compares only the area.
 */
export const areEqual: Dialect['areEqual'] = async (query, column, pairs) => {
  const { type, storage } = column
  const cast = type.kind === 'decimal' && type.precision ? `${storage}(${type.precision}, ${type.scale})` : storage
  const [one, other] = [`a::${cast}`, `b::${cast}`]
  const ask = (test: string, some: typeof pairs): Promise<boolean[] | undefined> => evaluate(query, column, test, some)
  const distinct = `(select count(distinct v) from (values (${one}), (${other})) p(v)) = 1`
  const [first] = pairs
  const hasEquality = first && (await ask(distinct, [[first[0], first[0]]]))
  // One text that the type refuses fails its whole statement, so the pairs are halved until it is alone.
  const settle = async (some: typeof pairs): Promise<boolean[]> => {
    const answers = await ask(hasEquality ? distinct : `${one}::text = ${other}::text`, some)
    if (answers || some.length === 1) return answers ?? [false]
    const half = Math.ceil(some.length / 2)
    return [...(await settle(some.slice(0, half))), ...(await settle(some.slice(half)))]
  }
  return first ? settle(pairs) : []
}

/** Undefined where the database refuses the test. */
async function evaluate(
  query: Query,
  column: Column,
  test: string,
  pairs: readonly (readonly Value[])[],
): Promise<boolean[] | undefined> {
  const sides = [0, 1].map((side) => formatArrayLiteral(pairs.map((pair) => toText(column, pair[side] ?? null))))
  const sql = `select (${test})::text as equal from unnest($1::text[], $2::text[]) with ordinality u(a, b, n) order by n`
  try {
    return (await underSavepoint({ query }, () => query(sql, sides))).map(({ equal }) => equal === 'true')
  } catch (error) {
    if (isFailure(error, 'rejected')) return undefined
    throw error
  }
}
