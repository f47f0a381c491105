import type { Place, Problem } from '../errors/problem.js'
import { pathText } from '../errors/shape.js'
import { exactNumber, isExactNumber, type Json, type JsonObject } from '../table/json.js'
import { LIMITS } from './limits.js'
import { literal } from './literal.js'

class TooDeep extends Error {}

/** Marks what Prisma's types ask for in the place of null in a JSON field. It would be copied as an empty object. */
const PRISMA_NULL = Symbol.for('prisma.objectEnumValue')

function isScalar(value: unknown): value is string | boolean | number | null {
  return typeof value === 'string' || typeof value === 'boolean' || value === null || Number.isFinite(value)
}

/** A plain JSON copy of a JavaScript value. Dates, bigints and bytes get their text forms; functions are left out. */
export function toJson(input: unknown, place: Place, problems: Problem[]): Json | undefined {
  const path: PropertyKey[] = []
  const refuse = (message: string): null => {
    problems.push({ code: 'INVALID_VALUE', ...place, path: pathText(place.path, path.slice(0, 12)), message })
    return null
  }

  const copyAt = (step: PropertyKey, value: unknown): Json | undefined => {
    if (path.push(step) > LIMITS.nesting) throw new TooDeep()
    const result = copy(value)
    path.pop()
    return result
  }

  const copy = (value: unknown): Json | undefined => {
    if (isScalar(value)) return value
    if (typeof value === 'number') return refuse(`${value} is not a number that a package can hold`)
    if (typeof value === 'bigint') return copy(exactNumber(String(value)))
    if (typeof value !== 'object') return undefined
    if (Array.isArray(value)) return Array.from(value, (item, index) => copyAt(index, item) ?? null)
    if (isExactNumber(value)) return literal(value.value)
    if (value instanceof Date)
      return Number.isNaN(value.getTime()) ? refuse('the date is invalid') : value.toISOString()
    if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`
    if (value instanceof Map || value instanceof Set || value instanceof Promise)
      return refuse(`a ${value.constructor.name} has no JSON form`)
    if (PRISMA_NULL in value)
      return String(value) === 'Prisma.DbNull' ? null : refuse(`${value} has no form in a package: write Prisma.DbNull`)
    if ('toJSON' in value && typeof value.toJSON === 'function') return copyAt('toJSON()', value.toJSON())
    const members = { ...value } as JsonObject
    for (const key of Object.keys(members))
      if (!isScalar(members[key]) || path.length === LIMITS.nesting) members[key] = copyAt(key, members[key])
    return members
  }

  try {
    return copy(input)
  } catch (error) {
    if (!(error instanceof TooDeep)) throw error
    refuse(`it is nested more than ${LIMITS.nesting} levels deep, or contains itself`)
    return undefined
  }
}
