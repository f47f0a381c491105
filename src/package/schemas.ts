import * as z from 'zod'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import { FIELD_TYPES } from './field-types.js'
import { ENV_NAMES, MODE_NAMES, STRATEGY_NAMES } from './modes.js'

/** PostgreSQL cuts longer names short without a word. */
export const NAME_BYTES = 63

const text = z
  .string()
  .min(1, 'it is empty')
  .regex(/^\P{Cc}*$/u, 'it holds a control character')
const names = z.union([text, z.array(text)], 'expected a name or a list of names')
const jsonObject = z.custom<JsonObject>(isJsonObject, 'expected an object')
const list = z.custom<Json[]>(Array.isArray, 'expected a list')

export const nameSchema = text.refine(
  (name) => Buffer.byteLength(name) <= NAME_BYTES,
  `the name is longer than ${NAME_BYTES} bytes`,
)

export const manifestSchema = z.object({
  id: text,
  version: text,
  dependencies: z.record(z.string(), z.string()).optional(),
})
export const collectionsSchema = z.object({
  objects: list.nullish(),
  objectExtensions: list.nullish(),
  data: list.nullish(),
})
export const envelopeSchema = collectionsSchema.extend({ manifest: manifestSchema, packages: list.nullish() })
/** An artifact of several packages needs no manifest of its own. */
export const bundleSchema = envelopeSchema.partial({ manifest: true })

const indexes = z
  .array(z.object({ fields: z.array(text).min(1), unique: z.union([z.boolean(), text]).optional() }))
  .nullish()

export const objectSchema = z.object({
  name: nameSchema
    .refine((name) => !/^(seedkeep|sqlite)_/i.test(name), 'names that start with seedkeep_ or sqlite_ are reserved')
    .refine((name) => !name.includes('.'), "a declared object's name cannot hold a dot"),
  fields: jsonObject,
  indexes,
  tenancy: z.object({ enabled: z.boolean().optional() }).nullish(),
  external: z.unknown().optional(),
  removedFields: z.array(text).optional(),
})

export const extensionSchema = z.object({
  extend: text,
  fields: jsonObject.nullish(),
  indexes,
  removedFields: z.array(text).optional(),
})

export const fieldSchema = z.object({
  type: z.enum(FIELD_TYPES),
  required: z.boolean().nullish(),
  unique: z.union([z.boolean(), text]).nullish(),
  index: z.boolean().nullish(),
  multiple: z.boolean().nullish(),
  reference: text.nullish(),
  options: z
    .array(z.object({ value: z.union([z.string(), z.number(), z.boolean()]), default: z.boolean().optional() }))
    .nullish(),
  defaultValue: z.custom<Json>().optional(),
  renamedFrom: names.optional(),
  convertedFrom: names.optional(),
})

export const datasetSchema = z.strictObject({
  object: text,
  externalId: z.union([text, z.array(text).min(1)], 'expected a field name or a list of them').optional(),
  mode: z.enum(MODE_NAMES).optional(),
  env: z.union([z.enum(ENV_NAMES), z.array(z.enum(ENV_NAMES))], 'expected an env or a list of them').optional(),
  locale: names.optional(),
  scope: z.enum(['tenant', 'global']).optional(),
  when: z
    .union(
      [z.string(), z.object({ dialect: z.literal('cel'), source: z.string() })],
      'expected a condition, as cel`…` gives it',
    )
    .optional(),
  inherit: z.boolean().optional(),
  columns: z
    .record(
      z.string(),
      z.strictObject({
        applyOn: z.enum(['create', 'always']).optional(),
        merge: z
          .union(
            [z.enum(STRATEGY_NAMES), z.strictObject({ one: z.union([z.literal(true), z.array(text).min(1)]) })],
            "expected 'lines', 'json', 'set', { one: true } or { one: [COLUMN, …] }",
          )
          .optional(),
        renamedFrom: names.optional(),
      }),
    )
    .optional(),
  renamedFrom: names.optional(),
  onRemove: z
    .union(
      [z.enum(['keep', 'delete']), z.strictObject({ set: jsonObject })],
      "expected 'keep', 'delete' or { set: { … } }",
    )
    .optional(),
  records: list.optional(),
  nested: jsonObject.optional(),
  file: text.optional(),
  values: z.literal('text').optional(),
  decimal: z.enum(['.', ',']).optional(),
  dateOrder: z.enum(['dmy', 'mdy']).optional(),
  delimiter: z.string().length(1).optional(),
  encoding: text.optional(),
  sheet: text.optional(),
  formulaGuard: z.boolean().optional(),
  nulls: z.array(z.string()).optional(),
  skipColumns: z.array(text).optional(),
})
