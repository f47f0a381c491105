import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { checkWithoutDatabase } from '../catalog/check.js'
import type { KeyInput } from '../catalog/keys.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { DatasetDefinition, ObjectDefinition, Package } from '../package/artifact.js'
import { FOLDER } from '../package/files/source-file.js'
import { readArtifact } from '../package/read.js'
import { toJson } from '../package/to-json.js'
import { isJsonObject } from '../table/json.js'
import type { CelExpression, ChildrenIn, Ref, Seed } from './seed-types.js'

export type { CelExpression, Children, Ref } from './seed-types.js'

/** An expression that is evaluated when its cell is first written. What you interpolate goes in as a value, never as code. */
export function cel(
  parts: TemplateStringsArray,
  ...values: readonly (string | number | bigint | boolean | null | CelExpression)[]
): CelExpression {
  const spelled = values.map((value) =>
    typeof value === 'string'
      ? JSON.stringify(value)
      : typeof value === 'object' && value
        ? `(${value.source})`
        : String(value),
  )
  return { dialect: 'cel', source: String.raw(parts, ...spelled) }
}

/** The id of a record's row in each tenant. It may stand in any column, and at any depth of a JSON value. */
export function ref(object: string | { name: string }, key: KeyInput): Ref {
  return { dialect: 'ref', object: typeof object === 'string' ? object : object.name, key }
}

/** Throws with every problem that shows without a database. Record files are read later, from beside the calling module. */
export function definePackage<const Definition extends Package>(definition: Definition): Definition {
  const known: Problem[] = []
  const { problems } = checkWithoutDatabase(readArtifact(toJson(definition, {}, known), {}, known), known)
  if (problems.length > 0) throw invalidPackage(problems)
  return Object.defineProperty({ ...definition }, FOLDER, { value: callersFolder(), enumerable: true })
}

function callersFolder(): string | undefined {
  const { prepareStackTrace } = Error
  const holder: { stack?: NodeJS.CallSite[] } = {}
  try {
    Error.prepareStackTrace = (_, sites) => sites
    Error.captureStackTrace(holder, definePackage)
    const file = holder.stack?.[0]?.getFileName()
    return file ? dirname(file.startsWith('file:') ? fileURLToPath(file) : file) : undefined
  } finally {
    Error.prepareStackTrace = prepareStackTrace
  }
}

/** Keeps the object's exact field types and options, for `defineSeed` to check records against. */
export function defineObject<const Definition extends ObjectDefinition>(definition: Definition): Definition {
  return definition
}

// One signature, since with overloads the compiler blames the object for a fault in a record.
/** A dataset for a declared object or, given the type of its rows, for an existing table. */
export function defineSeed<const Source extends object, const Nested = unknown>(
  object: (Source & ObjectDefinition) | string,
  seed: { nested?: Nested } & NoInfer<Seed<Source & ChildrenIn<Nested>>>,
): DatasetDefinition {
  return withNames({ object, ...(seed as object) })
}

/** The settings with each declared object's name in its place, also in `nested`. */
function withNames(settings: { object?: unknown; nested?: unknown }): DatasetDefinition {
  const { object, nested } = settings
  const children = isJsonObject(nested)
    ? Object.entries(nested).map(([name, child]) => [name, isJsonObject(child) ? withNames(child) : child])
    : undefined
  const name = (isJsonObject(object) ? object.name : object) as string
  return { ...(settings as object), object: name, ...(children && { nested: Object.fromEntries(children) }) }
}
