// MySQL has no partial index. Apps index a value that is null unless some condition holds, since nulls never clash.

/** A part of an index that is `value` where `condition` holds, and null elsewhere. */
export interface Conditional {
  condition: string
  /** Undefined for a constant, which tells no two rows apart. */
  value: string | undefined
}

const TOKEN = /'(?:[^'\\]|''|\\.)*'|`(?:[^`]|``)*`|\w+|./gs
const CONSTANT = /^(?:-?\d+|true|false|(?:_\w+)?'[^']*')$/i

/** Reads `if(c, v, null)`, `if(c, null, v)` and their spellings with `case`, as the catalog prints them. */
export function conditionalIn(formula: string): Conditional | undefined {
  const [condition, then, otherwise = 'null', ...rest] = argumentsOf(bare(formula))
  if (condition === undefined || then === undefined || rest.length > 0) return undefined
  const isNull = (sql: string): boolean => /^null$/i.test(sql)
  if (isNull(then) === isNull(otherwise)) return undefined
  const value = isNull(then) ? otherwise : then
  return {
    condition: isNull(then) ? `(${condition}) is not true` : condition,
    value: CONSTANT.test(value) ? undefined : value,
  }
}

function argumentsOf(sql: string): string[] {
  const [, inIf] = /^if\((.*)\)$/is.exec(sql) ?? []
  const [, inCase] = /^case when (.*) end$/is.exec(sql) ?? []
  if (inIf === undefined && inCase === undefined) return []
  return (split(inIf ?? inCase ?? '', inIf === undefined ? /^(when|then|else)$/i : /^,$/) ?? []).map(bare)
}

/** Splits outside quotes, brackets and `case`. Undefined if the text closes one that it did not open. */
function split(sql: string, separator: RegExp): string[] | undefined {
  const parts = ['']
  let depth = 0
  for (const [token] of sql.matchAll(TOKEN)) {
    if (/^(\(|case)$/i.test(token)) depth++
    if (/^(\)|end)$/i.test(token) && --depth < 0) return undefined
    if (depth === 0 && separator.test(token)) parts.push('')
    else parts[parts.length - 1] += token
  }
  return parts
}

/** Without the brackets around the whole. */
function bare(sql: string): string {
  const inner = /^\((.*)\)$/s.exec(sql.trim())?.[1]
  return inner !== undefined && split(inner, /^,$/) ? bare(inner) : sql.trim()
}
