import { exactNumber, isJsonObject, type Json } from '../table/json.js'
import { canonicalNumber } from '../table/numbers.js'

/**
 * A number or a boolean whose spelling JSON would lose: YAML's `1.10` or `010`, or more digits than a double has.
 * A text column takes it as written, and any other column takes its value.
 */
export function literal(source: string): Json {
  return { dialect: 'literal', source }
}

/** A workbook's cell whose format makes it look like another value: 1234 as `001-234`. A text column takes what is shown. */
export function formatted(source: string, shown: string): Json {
  return { dialect: 'literal', source, shown }
}

function shownText(value: Json): string | undefined {
  return isJsonObject(value) && value.dialect === 'literal' && typeof value.shown === 'string' ? value.shown : undefined
}

/** The value behind a formatted cell. Undefined for anything else. */
export function unformatted(value: Json): string | undefined {
  return shownText(value) === undefined ? undefined : literalSource(value)
}

function literalSource(value: Json): string | undefined {
  return isJsonObject(value) && value.dialect === 'literal' && typeof value.source === 'string'
    ? value.source
    : undefined
}

/** Literals as they were written, also in a list. Those inside an object are JSON, and so values. */
export function asWritten(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value
  return Array.isArray(value) ? value.map(asWritten) : (shownText(value) ?? literalSource(value) ?? asValues(value))
}

export function asValues(value: Json): Json {
  if (Array.isArray(value)) return value.map(asValues)
  if (!isJsonObject(value)) return value
  const source = literalSource(value)
  if (source === undefined)
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [key, member === undefined ? member : asValues(member)]),
    )
  if (/^(true|false)$/i.test(source)) return source.toLowerCase() === 'true'
  const digits = canonicalNumber(/^0[xo]/.test(source) ? String(Number(source)) : source)
  return digits === undefined ? source : exactNumber(digits)
}
