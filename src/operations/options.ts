import * as z from 'zod'
import type { Key, KeyInput } from '../catalog/keys.js'
import { asList } from '../collections.js'
import type { RenamedField } from '../compare/fields.js'
import type { Transaction } from '../database/sources.js'
import type { Progress } from '../engine/request.js'

import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { checkShape } from '../errors/shape.js'
import { MODE_NAMES, type Mode } from '../package/modes.js'
import { tenantIdSchema } from '../settings.js'

export type { Progress }

export type TenantId = string | number | bigint

export interface TransactionOption {
  /** The caller's open transaction. Seedkeep then uses that connection alone, and throws on any failure. */
  transaction?: Transaction
}

export interface WriteOptions extends TransactionOption {
  /** Report what would happen, and write nothing. */
  dryRun?: boolean
  /** A report's token, which accepts the hazards that it listed, or true, which accepts any. */
  confirm?: string | boolean
  /** Default: all. */
  tenants?: readonly TenantId[]
  /** List each dataset's row ids in the report. */
  landedIds?: boolean
  /** Who the run is for. It is only a label in the history. */
  actor?: string
  /** Stops the run before its next batch of tenants. The report then has `remaining`. */
  signal?: AbortSignal
  /** Called before the first batch of tenants, and after each. */
  onProgress?: (progress: Progress) => void
}

export interface ApplyOptions extends WriteOptions {
  /** Change nothing if the package is lower than the installed version, or was superseded. */
  ifNewer?: boolean
  /** Treat warnings about the package as errors. */
  strict?: boolean
  /** List every changed cell and new record in the report's `plan`, and not just the first of each dataset. */
  full?: boolean
  /** Accept a `tenantSource` or tenant column other than the site was seeded with. Tenants that it lacks are forgotten. */
  changeTenancy?: boolean
  /** Takes the place of `upsert` and `update` in this package, from now on. */
  mode?: Mode
  /** Links removed fields to added ones, as `'OBJECT.OLD=NEW'` or `{ 'OBJECT.OLD': 'NEW' }`. */
  rename?: string | readonly string[] | Readonly<Record<string, string>>
}

export interface AddTenantOptions extends Omit<WriteOptions, 'tenants'> {
  /** The tenant's first admin, who owns its seeded rows. */
  owner?: TenantId
  locale?: string
  /** Give the ids of the tenant's rows in the report, by object and key. */
  ids?: boolean
}

export interface BootOptions extends Omit<ApplyOptions, 'ifNewer'> {
  /** How long to wait for the run. Default: until it is done. */
  budgetMs?: number
}

/** For the operations that write to the ledger alone. */
export type LedgerOptions = Pick<WriteOptions, 'dryRun' | 'confirm' | 'transaction' | 'actor'>

export interface ReadOptions extends TransactionOption {
  tenant?: TenantId
}

export const DRIFT_STATES = ['edited', 'conflict', 'deleted', 'undelivered'] as const
export type DriftState = (typeof DRIFT_STATES)[number]

export interface ExplainOptions extends ReadOptions {
  /** A row's id, in the place of the key. */
  row?: KeyInput
}

export interface DriftOptions extends ReadOptions {
  object?: string
  /** Only the rows in these states. */
  state?: DriftState | readonly DriftState[]
  /** In the place of customers' edits, list the author's changes that a tenant has not got. */
  undelivered?: boolean
  /** Rows per page. Default: 100. */
  limit?: number
  /** The last page's `next`. */
  cursor?: string
}

export interface HistoryOptions extends TransactionOption {
  /** Default: 100. */
  limit?: number
  /** List the runs that came before this one. */
  before?: string
  /** Such as `apply` or `addTenant`. */
  operation?: string
  /** List the runs that changed this tenant's rows, or failed for it. */
  tenant?: TenantId
}

const RENAME = /^([^.]+)\.([^=]+)=(.+)$/

const renames = z
  .union(
    [z.string(), z.array(z.string()), z.record(z.string(), z.string())],
    "expected 'OBJECT.OLD=NEW', or a list of those",
  )
  .transform((given) =>
    typeof given === 'string'
      ? [given]
      : Array.isArray(given)
        ? given
        : Object.entries(given).map((pair) => pair.join('=')),
  )
  .pipe(z.array(z.string().regex(RENAME, 'expected OBJECT.OLD=NEW')))
  .transform((links) =>
    links.map((link): RenamedField => {
      const [, object = '', from = '', to = ''] = RENAME.exec(link) ?? []
      return { object, from, to }
    }),
  )

export const text = z
  .string()
  .min(1, 'it is empty')
  .regex(/^[^\0]*$/, 'it holds a NUL')
export const actorSchema = text.max(255)
export const ownerSchema = z.union([text, z.number().int(), z.bigint()], 'expected a user id').transform(String)
export const callback = <T>(): z.ZodType<T> =>
  z.custom<T>((value) => typeof value === 'function', 'expected a function')
const transactionOption = {
  transaction: z.custom<Transaction>((value) => Object(value) === value, 'expected an open transaction').optional(),
}

export const writeOptions = z.strictObject({
  ...transactionOption,
  dryRun: z.boolean().optional(),
  confirm: z.union([text, z.boolean()], 'expected a token, or true').optional(),
  tenants: z
    .array(tenantIdSchema)
    .transform((ids) => [...new Set(ids)])
    .optional(),
  landedIds: z.boolean().optional(),
  actor: actorSchema.optional(),
  signal: z.instanceof(AbortSignal, { error: 'expected an AbortSignal' }).optional(),
  onProgress: callback<(progress: Progress) => void>().optional(),
})

export const applyOptions = writeOptions.extend({
  ifNewer: z.boolean().optional(),
  strict: z.boolean().optional(),
  full: z.boolean().optional(),
  changeTenancy: z.boolean().optional(),
  mode: z.enum(MODE_NAMES).optional(),
  rename: renames.optional(),
})

export const addTenantOptions = writeOptions
  .omit({ tenants: true })
  .extend({ owner: ownerSchema.optional(), locale: text.optional(), ids: z.boolean().optional() })

export const bootOptions = applyOptions.omit({ ifNewer: true }).extend({
  budgetMs: z
    .number()
    .min(0)
    .max(2 ** 31 - 1)
    .optional(),
})
export const ledgerOptions = writeOptions.pick({ dryRun: true, confirm: true, transaction: true, actor: true })
export const uninstallOptions = ledgerOptions.extend({ forget: z.boolean().optional() })

export const limitSchema = z.number().int().min(1).max(10_000).default(100)

export const readOptions = z.strictObject({ ...transactionOption, tenant: tenantIdSchema.optional() })
export const statusOptions = readOptions.extend({
  tenant: z.union([tenantIdSchema, z.array(tenantIdSchema)]).optional(),
})
export const driftOptions = readOptions.extend({
  object: text.optional(),
  state: z.preprocess((given) => asList(given), z.array(z.enum(DRIFT_STATES)).min(1)).optional(),
  undelivered: z.boolean().optional(),
  limit: limitSchema,
  cursor: text.optional(),
})
export const OPERATIONS = [
  'apply',
  'addTenant',
  'adopt',
  'claim',
  'link',
  'purge',
  'reseed',
  'resolve',
  'revert',
  'rollback',
  'sync',
  'undo',
  'uninstall',
]

export const historyFilters = {
  operation: text.refine((name) => OPERATIONS.includes(name), `expected one of ${OPERATIONS.join(', ')}`).optional(),
  tenant: tenantIdSchema.optional(),
}

export const historyOptions = z.strictObject({
  ...transactionOption,
  ...historyFilters,
  limit: limitSchema,
  before: z
    .string()
    .regex(/^[\da-z]{13}$/, "expected a run's id")
    .optional(),
})

/** An unknown option is refused: a misspelt `dryRun` must never write. */
export function checked<T>(schema: z.ZodType<T>, input: unknown, name: string): T {
  const problems: Problem[] = []
  const result = checkShape(schema, input, { path: name }, problems, 'INVALID_REQUEST')
  if (problems.length > 0) throw new SeedkeepError('INVALID_REQUEST', 'The request is not valid:', { problems })
  return result as T
}

const keyPart = z.union([z.string(), z.number(), z.bigint(), z.boolean()]).transform(String)
export const keySchema: z.ZodType<Key, KeyInput> = z.union(
  [
    keyPart,
    z
      .array(keyPart.nullable())
      .readonly()
      .transform((parts) => (parts.length === 1 && parts[0] ? parts[0] : [...parts])),
  ],
  "expected a record's key",
)

export const explainOptions = readOptions.extend({ row: keySchema.optional() })

export function listsUndelivered({ undelivered, state }: Pick<DriftOptions, 'undelivered' | 'state'>): boolean {
  return undelivered || asList(state).includes('undelivered')
}
