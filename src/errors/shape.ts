import type { z } from 'zod'
import type { Place, Problem, ProblemCode } from './problem.js'
import { quoted, suggestOrList } from './wording.js'

/** Checks `input` against `schema`, and adds a problem for each thing that is wrong with it. */
export function checkShape<T>(
  schema: z.ZodType<T>,
  input: unknown,
  place: Place,
  problems: Problem[],
  code: ProblemCode = 'INVALID_SHAPE',
): T | undefined {
  // A schema checks only a few inputs, so compiling it would not pay.
  const result = schema.safeParse(input, { reportInput: true, jitless: true })
  if (result.success) return result.data
  for (const issue of result.error.issues) {
    for (const { path, message, hint } of describe(issue, schema)) {
      problems.push({ code, ...place, path: pathText(place.path, path), message, ...(hint && { hint }) })
    }
  }
  return undefined
}

interface Finding {
  path: PropertyKey[]
  message: string
  hint?: string
}

function describe(issue: z.core.$ZodIssue, schema: z.ZodType): Finding[] {
  const { path } = issue
  if (issue.code === 'unrecognized_keys') {
    const known = keysAt(schema, path)
    return issue.keys.map((key) => ({
      path: [...path, key],
      message: `there is no setting ${quoted(key)}`,
      hint: suggestOrList(key, known),
    }))
  }
  const name = path.findLast((step) => typeof step === 'string')
  if (issue.input === undefined && name !== undefined) return [{ path, message: `${quoted(name)} is missing` }]
  if (issue.code === 'invalid_value') {
    const given = typeof issue.input === 'string' ? issue.input : typeof issue.input
    return [
      {
        path,
        message: `${quoted(given)} is not a known ${name ?? 'value'}`,
        hint: suggestOrList(given, issue.values.map(String).filter(Boolean)),
      },
    ]
  }
  if (issue.code === 'invalid_union') {
    const closest = issue.errors.find((errors) =>
      errors.every((error) => error.code !== 'invalid_type' || error.path.length > 0),
    )
    const fitting =
      typeof issue.input === 'string'
        ? closest
        : issue.errors.findLast((errors) => errors.every((error) => error.path.length > 0))
    if (fitting) return fitting.flatMap((inner) => describe({ ...inner, path: [...path, ...inner.path] }, schema))
  }
  return [{ path, message: issue.message.replace(/^Invalid input: /, '') }]
}

/** The keys that the object schema at `path` allows. */
function keysAt(schema: z.core.$ZodType, path: PropertyKey[]): string[] {
  const { def } = (schema as z.core.$ZodTypes)._zod
  if ('innerType' in def) return keysAt(def.innerType, path)
  if (def.type === 'record') return keysAt(def.valueType, path.slice(1))
  if (def.type !== 'object') return []
  if (path.length === 0) return Object.keys(def.shape)
  const inner = def.shape[String(path[0])]
  return inner ? keysAt(inner, path.slice(1)) : []
}

export function pathText(start: string | undefined, steps: readonly PropertyKey[]): string {
  const rest = steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('')
  return `${start ?? ''}${rest}`.replace(/^\./, '')
}
