import { Optional } from '@marcbachmann/cel-js'
import { Duration, UnsignedInt } from '@marcbachmann/cel-js/evaluator'
import type { Problem } from '../../errors/problem.js'
import { encode, type Refusal } from '../../table/encode.js'
import { isExactNumber } from '../../table/json.js'
import type { Value, ValueType } from '../../table/table.js'
import { asValues } from '../literal.js'
import { toJson } from '../to-json.js'
import { ExpressionFailure } from './failure.js'

/** An expression's result in a column's form. In a time column a timestamp counts as its time of day in UTC. */
export function encodeResult(type: ValueType, result: unknown): Value | Refusal {
  if (type.kind === 'time' && result instanceof Date) return encode(type, result.toISOString().slice(-13, -1))
  const problems: Problem[] = []
  const json = toJson(withoutCelTypes(result), {}, problems)
  if (problems[0]) throw new ExpressionFailure(problems[0].message)
  return encode(type, asValues(json ?? null))
}

function withoutCelTypes(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (value instanceof Date || value instanceof Uint8Array || isExactNumber(value)) return value
  if (value instanceof UnsignedInt) return value.value
  if (value instanceof Duration) return `${Number(value) / 1000}s`
  if (value instanceof Optional) return withoutCelTypes(value.orValue(null))
  if (Array.isArray(value)) return value.map(withoutCelTypes)
  if (Object.getPrototypeOf(value) !== Object.prototype) throw new ExpressionFailure('it gives a type, and no value')
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withoutCelTypes(member)]))
}
