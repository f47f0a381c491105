import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { checkWithoutDatabase } from '../catalog/check.js'
import type { KeyInput } from '../catalog/keys.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type {
  CelCondition,
  ColumnSettings,
  DatasetDefinition,
  FieldDefinition,
  ObjectDefinition,
  Package,
} from '../package/artifact.js'
import type { FieldTypeOf } from '../package/field-types.js'
import { FOLDER } from '../package/files/source-file.js'
import { readArtifact } from '../package/read.js'
import { toJson } from '../package/to-json.js'

export interface CelExpression {
  dialect: 'cel'
  source: string
}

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

export interface Ref {
  dialect: 'ref'
  object: string
  key: KeyInput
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

type Reference = KeyInput | { externalId: KeyInput } | Ref
type JsonValue =
  | string
  | number
  | bigint
  | boolean
  | null
  | Ref
  | readonly JsonValue[]
  | { readonly [key: string]: JsonValue | undefined }

type OneValue<Field extends FieldDefinition> = Field['type'] extends 'lookup' | 'master_detail' | 'tree' | 'user'
  ? Reference
  : Field extends {
        type: 'select' | 'radio' | 'multiselect' | 'checkboxes'
        options: readonly [unknown, ...unknown[]] & readonly { value: infer Option }[]
      }
    ? Option
    : Field['type'] extends FieldTypeOf<'decimal'>
      ? number | bigint | `${number}`
      : Field['type'] extends FieldTypeOf<'boolean'>
        ? boolean
        : Field['type'] extends FieldTypeOf<'date' | 'timestamp'>
          ? string | Date
          : Field['type'] extends FieldTypeOf<'json'>
            ? JsonValue
            : string

type FieldValue<Field extends FieldDefinition> = Field extends { multiple: true } | { type: FieldTypeOf<'list'> }
  ? readonly OneValue<Field>[]
  : OneValue<Field>

/** A declared object's row, without its computed fields. */
type RowOf<Definition extends ObjectDefinition> = {
  [Name in keyof Definition['fields'] as Definition['fields'][Name]['type'] extends 'formula' | 'summary'
    ? never
    : Name]: FieldValue<Definition['fields'][Name]> | null
} & Omit<
  { id: string; owner_id: string | null; created_at: string | Date; updated_at: string | Date },
  keyof Definition['fields']
>

/** A foreign key is written as its target's key. Its column's type can't tell that it is one, so its name does. */
type ExistingRow<Row> = {
  [Name in keyof Row]: Name extends `${string}${'Id' | '_id' | 'ID'}`
    ? Row[Name] | Reference
    : Row[Name] | { externalId: KeyInput }
}

type Cells<Row> = { readonly [Name in keyof Row]?: Row[Name] | CelExpression | Ref }
type KeyField<Row> = (keyof Row & string) | '$key'

export interface SeedDefinition<Row>
  extends Omit<DatasetDefinition, 'object' | 'externalId' | 'columns' | 'onRemove' | 'records'> {
  externalId?: KeyField<Row> | readonly KeyField<Row>[]
  columns?: { readonly [Name in keyof Row]?: ColumnSettings }
  onRemove?: 'keep' | 'delete' | { set: Cells<Row> }
  records?: readonly (Cells<Row> & {
    readonly $key?: string
    readonly $when?: CelCondition
    readonly $was?: KeyInput | readonly KeyInput[]
  })[]
}

/** The key defaults to `name`, so a row without that column must name its own, unless it needs none. */
type Keyed<Row> = SeedDefinition<Row> &
  ('name' extends keyof Row ? unknown : { externalId: unknown } | { mode: 'insert' })

/** A table's name alone infers a type with no keys, and any column goes. */
type RowFor<Source> = Source extends ObjectDefinition
  ? RowOf<Source>
  : ExistingRow<keyof Source extends never ? Record<string, unknown> : Source>

// One signature, since with overloads the compiler blames the object for a fault in a record.
/** A dataset for a declared object or, given the type of its rows, for an existing table. */
export function defineSeed<const Source extends object>(
  object: (Source & ObjectDefinition) | string,
  seed: NoInfer<Keyed<RowFor<Source>>>,
): DatasetDefinition {
  return { object: typeof object === 'string' ? object : object.name, ...(seed as object) }
}
