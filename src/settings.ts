import * as z from 'zod'
import type { TimeFormat } from './database/dialect.js'
import type { Places } from './database/ledger-dialect.js'
import {
  canQueue,
  type DatabaseSource,
  EXPECTED_SOURCE,
  hasSchemasAndPolicies,
  isDatabaseSource,
  schemaInUrl,
} from './database/sources.js'
import { SeedkeepError } from './errors/error.js'
import type { Problem } from './errors/problem.js'
import { checkShape } from './errors/shape.js'
import type { PackageSource } from './package/load.js'
import { ENV_NAMES, type Env } from './package/modes.js'
import { DAY_MS } from './table/temporal.js'

export interface Settings {
  /** Default: `DATABASE_URL`, else `./seedkeep.db`. */
  database?: DatabaseSource
  /** The ledger's schema on PostgreSQL, and its tables' prefix elsewhere. Default: `seedkeep`. */
  ledger?: string
  /** PostgreSQL: where unqualified tables are found and declared ones are made. Unless `ledger` is set, the ledger is there too. */
  schema?: string
  /** For a role that row-level security limits: sets what the policies need, before a tenant's statements. */
  rowSecurity?: RowSecurity
  /** What `apply` takes when it is given no package. */
  packages?: readonly PackageSource[]
  /** Picks datasets by their `env`. Default: `prod`. */
  env?: Env
  /** For global rows, and for tenants that have none of their own. Default: `en`. */
  locale?: string
  /** The column that holds the tenant in existing tables. Default: `organization_id`. */
  tenantColumn?: string
  /** The app's own table of tenants. Default: Seedkeep's own list. */
  tenantSource?: TenantSource
  /** Joins Seedkeep's own list when that is empty and declared objects need a tenant. Default: `default`. */
  defaultTenant?: string | null
  /** For existing tables where convention fails. */
  tables?: Readonly<Record<string, TableSettings>>
  /** Default: 30,000. */
  lockTimeoutMs?: number
  /** How long overwritten and deleted customer values are kept for `undo` and `rollback`. Default: 90. */
  journalDays?: number
  /** How long runs stay in the history, and never less than `journalDays`. Default: 730. */
  historyDays?: number
  /** How many releases of each package are kept for `rollback`, the installed one included. Default: 10. */
  keepReleases?: number
  /** For a schema or a database per tenant, and for shards. A function is called anew for each operation. */
  sites?: readonly SiteSettings[] | (() => readonly SiteSettings[] | Promise<readonly SiteSettings[]>)
  /** The PostgreSQL database that holds the jobs of rollouts: a URL, or a `pg` Pool. Default: `database`. */
  queue?: DatabaseSource
}

/** One of many sites. It inherits the settings that it leaves out. */
export interface SiteSettings extends Omit<Settings, 'sites' | 'queue' | 'packages'> {
  id: string | number | bigint
}

export type RowSecurity = (
  query: (sql: string, params?: readonly unknown[]) => Promise<Record<string, unknown>[]>,
  tenant: string,
) => unknown

export interface TenantSource {
  table: string
  /** Default: the table's primary key. */
  id?: string
  /** SQL that picks the tenants that runs cover. */
  where?: string
  /** The column that holds the tenant's locale. */
  locale?: string
}

/** `uuid` is version 4, `cuid` is version 1, and `nanoid` has 21 characters unless it is given a length. */
export type IdFormat = (typeof ID_FORMATS)[number] | `nanoid(${number})`

/** What the app's own code knows of a column, and the database doesn't. */
export interface AppColumn {
  /** The column's name in the database, where it differs from its name here. */
  column?: string
  /** By the app's name for each value of an enum, what the database holds. */
  labels?: Readonly<Record<string, string>>
  /** What a new row gets where its record has no value. */
  default?: unknown
  /** Likewise, but made anew for each row. */
  generate?: IdFormat | 'now'
}

/** Null for a column says that the table has none, whatever its columns are called. */
export interface TableSettings {
  /** The table's name in the database, where it differs from its name here. */
  table?: string
  columns?: Readonly<Record<string, AppColumn>>
  /** How to make an id that the database has no default for. Default: `uuid`. */
  id?: IdFormat | (() => string | number | bigint)
  tenantColumn?: string | null
  softDelete?: string | null
  owner?: string | null
  createdAt?: string | null
  updatedAt?: string | null
  /** Columns that are written on insert only, and never compared or shown. */
  secret?: readonly string[]
  /** Foreign keys that the database doesn't declare: for a column, `table` or `table.column`. */
  references?: Readonly<Record<string, string>>
  /** How a SQLite table keeps times. Default: `text` in DATETIME columns, `seconds` in INTEGER ones. */
  timestamps?: TimeFormat
}

export const DEFAULT_DATABASE = './seedkeep.db'
export const DEFAULT_LEDGER = 'seedkeep'
export const LONGEST_LEDGER_NAME = 40
export const DEFAULT_TENANT_COLUMN = 'organization_id'

const ID_FORMATS = ['uuid', 'uuid7', 'cuid', 'cuid2', 'ulid', 'nanoid'] as const
const ID_FORMAT_LIST = [...ID_FORMATS, 'nanoid(LENGTH)'].map((format) => `'${format}'`).join(', ')

const name = z.string().min(1)
const column = name.nullable().optional()

const isIdFormat = (value: unknown): boolean =>
  typeof value === 'string' && (ID_FORMATS.some((format) => format === value) || /^nanoid\([1-9]\d{0,2}\)$/.test(value))

const columnSchema = z
  .strictObject({
    column: name.optional(),
    labels: z.record(name, z.string()).optional(),
    // A rollout stores the settings as JSON.
    default: z.custom<unknown>((value) => z.json().safeParse(value).success, 'expected a JSON value').optional(),
    generate: z
      .custom<IdFormat | 'now'>((value) => value === 'now' || isIdFormat(value), `expected ${ID_FORMAT_LIST} or 'now'`)
      .optional(),
  })
  .refine((own) => own.default === undefined || own.generate === undefined, 'give either default or generate')

export const tenantIdSchema = z
  .union([z.string(), z.number().int(), z.bigint()], 'expected a tenant id')
  .transform(String)
  .pipe(
    z
      .string()
      .min(1, 'a tenant id cannot be empty')
      .max(255)
      .regex(/^\P{Cc}*$/u, 'a tenant id cannot hold a control character'),
  )

const settingsSchema = z.strictObject({
  database: z
    .custom<DatabaseSource>(isDatabaseSource, EXPECTED_SOURCE)
    .default(() => process.env.DATABASE_URL || DEFAULT_DATABASE),
  ledger: z
    .string()
    .regex(
      new RegExp(`^[a-z][a-z0-9_]{0,${LONGEST_LEDGER_NAME - 1}}$`),
      `expected up to ${LONGEST_LEDGER_NAME} lower-case letters, digits and underscores`,
    )
    .refine((text) => !/^(pg_|sqlite(_|$)|public$|information_schema$)/.test(text), "this name is the database's own")
    .optional(),
  schema: name
    .regex(/^\P{Cc}*$/u, 'it holds a control character')
    .refine((text) => Buffer.byteLength(text) <= 63, 'the name is longer than 63 bytes')
    .optional(),
  rowSecurity: z.custom<RowSecurity>((value) => typeof value === 'function', 'expected a function').optional(),
  packages: z
    .array(
      z.custom<PackageSource>(
        (value) => typeof value === 'string' || (typeof value === 'object' && value !== null),
        'expected a package or its path',
      ),
    )
    .default([]),
  env: z.enum(ENV_NAMES).default('prod'),
  locale: name.default('en'),
  tenantColumn: name.default(DEFAULT_TENANT_COLUMN),
  tenantSource: z
    .strictObject({ table: name, id: name.optional(), where: name.optional(), locale: name.optional() })
    .optional(),
  defaultTenant: tenantIdSchema.nullable().default('default'),
  tables: z
    .record(
      z.string(),
      z.strictObject({
        table: name.optional(),
        columns: z.record(name, columnSchema).optional(),
        id: z
          .custom<IdFormat | (() => string)>(
            (value) => typeof value === 'function' || isIdFormat(value),
            `expected ${ID_FORMAT_LIST} or a function`,
          )
          .optional(),
        tenantColumn: column,
        softDelete: column,
        owner: column,
        createdAt: column,
        updatedAt: column,
        secret: z.array(name).optional(),
        references: z.record(name, name).optional(),
        timestamps: z.enum(['text', 'iso', 'iso-offset', 'seconds', 'milliseconds']).optional(),
      }),
    )
    .default({}),
  lockTimeoutMs: z
    .number()
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .default(30_000),
  journalDays: z.number().min(0).default(90),
  historyDays: z.number().min(0).default(730),
  keepReleases: z.number().int().min(1).default(10),
  sites: z
    .custom<Settings['sites']>(
      (value) => Array.isArray(value) || typeof value === 'function',
      'expected a list of sites, or a function that gives one',
    )
    .optional(),
  queue: z.custom<DatabaseSource>(canQueue, 'expected a postgres:// URL, or a pg Pool').optional(),
})

export type ResolvedSettings = z.output<typeof settingsSchema>

/** For `seedkeep.config.ts`. Throws with every setting that is wrong. */
export function defineConfig(settings: Settings): Settings {
  resolveSettings(settings)
  return settings
}

export function resolveSettings(settings: unknown, file?: string): ResolvedSettings {
  const problems: Problem[] = []
  const resolved = checkShape(settingsSchema, settings, file ? { file } : {}, problems, 'INVALID_SETTINGS')
  if (!resolved) throw invalidSettings(problems)
  return resolved
}

/** Where the ledger and the app's unqualified tables are. Throws where the settings don't suit the database. */
export function placesOf({ database, ledger, schema }: ResolvedSettings): Omit<Places, 'ledgerTables'> {
  const inUrl = schemaInUrl(database)
  const refuse = (path: string, message: string): SeedkeepError =>
    invalidSettings([{ code: 'INVALID_SETTINGS', path, message }])
  if (schema !== undefined && !hasSchemasAndPolicies(database))
    throw refuse('schema', 'this kind of database has no schemas. Give each site a database of its own.')
  if (ledger !== undefined && ledger === (schema ?? inUrl))
    throw refuse(
      'ledger',
      "the ledger cannot take the schema of the app's tables for its own. Leave it out, and set schema.",
    )
  return {
    ledger: ledger === undefined ? { name: DEFAULT_LEDGER, schema } : { name: ledger },
    schema: schema ?? inUrl,
    fallsBack: schema === undefined,
  }
}

/** The time before which the journal keeps nothing. */
export function journalHorizon({ journalDays }: ResolvedSettings, now: Date): number {
  return now.getTime() - journalDays * DAY_MS
}

export function historyHorizon(settings: ResolvedSettings, now: Date): number {
  return Math.min(journalHorizon(settings, now), now.getTime() - settings.historyDays * DAY_MS)
}

export function invalidSettings(problems: Problem[]): SeedkeepError {
  return new SeedkeepError('INVALID_SETTINGS', 'The settings are not valid:', { problems })
}
