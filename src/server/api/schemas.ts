import * as z from 'zod'
import type { PackageComparison } from '../../compare/compare.js'
import { FIELD_SETTINGS } from '../../compare/field-settings.js'
import type { ShippedValue } from '../../compare/values.js'
import type { Report } from '../../engine/report/report.js'
import { HAZARD_KINDS, type Hazard } from '../../errors/hazard.js'
import type { Problem, ProblemCode } from '../../errors/problem.js'
import type { FleetDrift } from '../../fleet/sites/drift.js'
import type { FleetReport } from '../../fleet/sites/report.js'
import { type FleetStatus, SITE_STATES } from '../../fleet/sites/status.js'
import type { FleetRollout, Rollout } from '../../fleet/status.js'
import { ROLLOUT_STATES } from '../../ledger/rollouts.js'
import { OUTCOMES, type Outcome } from '../../merge/counts.js'
import { DRIFT_STATES } from '../../operations/options.js'
import { HOLD_UPS } from '../../operations/queries/cell-details.js'
import type { Drift } from '../../operations/queries/drift.js'
import type { Explanation } from '../../operations/queries/explain.js'
import type { PastRun } from '../../operations/queries/history.js'
import { REASONS } from '../../operations/queries/reasons.js'
import { type PackageStatus, TENANT_STATES, type Tenant } from '../../operations/queries/status.js'
import { MODE_NAMES } from '../../package/modes.js'

// The answers, for the OpenAPI document. The compiler holds each to the library's type.

const [string, int, boolean] = [z.string(), z.number().int(), z.boolean()]
const [strings, value, mode] = [z.array(string), string.nullable(), z.enum(MODE_NAMES)]
const key = z.union([string, z.array(value)])
const list = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape))
const each = <const Name extends string, T extends z.ZodType>(names: readonly Name[], schema: T) =>
  Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, T>

const counts = z.object(each(OUTCOMES, int)).meta({ id: 'Counts' })

const problem = z
  .object({
    code: string as unknown as z.ZodType<ProblemCode>,
    message: string,
    ...each(['hint', 'file', 'path', 'object', 'field', 'key', 'tenant'], string.optional()),
    ...each(['line', 'record'], int.optional()),
  })
  .meta({ id: 'Problem' }) satisfies z.ZodType<Problem>

const hazard = z
  .object({
    kind: z.enum(HAZARD_KINDS),
    message: string,
    ...each(['object', 'field', 'hint'], string.optional()),
    rows: int.optional(),
    sites: strings.optional(),
    sample: list({ tenant: value, key: key.optional(), id: string }).optional(),
  })
  .meta({ id: 'Hazard' }) satisfies z.ZodType<Hazard>

const field = { object: string, field: string }
const shipped = z.unknown().meta({ description: 'Any JSON value, as the package has it.' }) as z.ZodType<ShippedValue>
const fromAndTo = each(['from', 'to'], shipped.optional())
const datasetChange = z.object({
  object: string,
  key: strings,
  locales: strings,
  mode,
  previousMode: mode.optional(),
  previousObject: string.optional(),
  changes: z.array(z.enum(['object', 'records', 'mode', 'columns', 'env', 'onRemove', 'when', 'inherit'])),
  records: z.object(each(['added', 'removed', 'changed'], z.array(key))),
  cells: list({ key, column: string, ...fromAndTo }),
  newRecords: list({ key, values: z.record(string, shipped) }),
  suspectedRenames: list({ from: key, to: key }),
  omitted: z.object(each(['cells', 'newRecords', 'suspectedRenames'], int)),
})

const plan = z
  .object({
    version: z.object({ from: value, to: string, downgrade: boolean }),
    objects: z.object(each(['added', 'removed'], strings)),
    fields: z.object({
      ...each(['added', 'removed'], list({ ...field, type: string, required: boolean, stored: boolean })),
      retyped: list({ ...field, from: string, to: string, category: z.enum(['safe', 'needs_confirm', 'destructive']) }),
      renamed: list({ object: string, from: string, to: string }),
      suspectedRenames: list({ ...field, candidates: strings, intended: boolean }),
      changed: list({ ...field, setting: z.enum(FIELD_SETTINGS), ...fromAndTo }),
    }),
    datasets: z.object(each(['added', 'removed', 'changed'], z.array(datasetChange.meta({ id: 'DatasetChange' })))),
    collections: z.record(string, z.object(each(['added', 'removed', 'changed'], strings))),
  })
  .meta({ id: 'PackageComparison' }) satisfies z.ZodType<PackageComparison>

const packageVersion = { id: string, version: string, installedVersion: value }
const failures = list({ tenant: string, error: problem })

export const reportSchema = z
  .object({
    ...each(['ok', 'dryRun', 'changed'], boolean),
    run: string.optional(),
    package: z.object(packageVersion).optional(),
    plan: plan.optional(),
    packages: list({ ...packageVersion, plan: plan.optional() }),
    environment: z
      .object({
        fields: list({
          ...field,
          change: z.enum(['removed', 'suspected', 'renamed', 'retyped']),
          rows: int.nullable(),
          unconvertible: int.nullable().optional(),
        }),
        objects: list({ object: string, rows: int.nullable() }),
      })
      .optional(),
    tenants: int,
    hazards: z.array(hazard),
    token: string.optional(),
    warnings: z.array(problem),
    totals: counts,
    datasets: list({
      package: string,
      object: string,
      mode,
      locales: strings,
      ...counts.shape,
      keys: z.object(each<Outcome, z.ZodArray<typeof key>>(OUTCOMES, z.array(key))),
      edits: list({
        site: string.optional(),
        tenant: value,
        key,
        columns: strings,
        outcome: z.enum(['kept', 'merged', 'conflict', 'overwritten']),
      }),
      landedIds: strings.optional(),
    }),
    failures,
    ids: z.record(string, z.record(string, string)).optional(),
  })
  .meta({ id: 'Report' }) satisfies z.ZodType<Report>

export const failureSchema = z
  .object({
    success: z.literal(false),
    error: z.object({
      code: string,
      message: string,
      problems: z.array(problem),
      hazards: z.array(hazard).optional(),
      token: string.optional(),
    }),
  })
  .meta({ id: 'Failure' })

export const pageSchema = <Item extends z.ZodType>(item: Item) => z.object({ items: z.array(item), next: value })

export const tenantSchema = z.object({ id: string, owner: value, locale: value }) satisfies z.ZodType<Tenant>

export const packageStatusSchema = z.object({
  id: string,
  version: string,
  mode: mode.nullable(),
  counts: z.object(each(TENANT_STATES, int)),
  tenants: list({ tenant: string, state: z.enum(TENANT_STATES), version: value, error: problem.optional() }),
}) satisfies z.ZodType<PackageStatus>

const row = { tenant: value, package: string, object: string, key, id: value }

const cellDetails = {
  ancestor: value.optional(),
  overlaps: strings.optional(),
  keys: z.object({ shipped: strings, current: z.array(value) }).optional(),
}

export const driftSchema = z.object({
  tenants: int,
  summary: list({ object: string, key, column: value, tenants: int }),
  rows: list({
    ...row,
    state: z.enum(DRIFT_STATES),
    dropped: z.literal(true).optional(),
    cells: list({
      column: string,
      shipped: value,
      current: value,
      conflict: boolean,
      ...cellDetails,
      undelivered: z.enum(HOLD_UPS).optional(),
    }),
  }),
  next: value,
}) satisfies z.ZodType<Drift>

export const explanationSchema = z.object({
  ...row,
  origin: z.enum(['seeded', 'matched']).nullable(),
  installedVersion: string,
  version: value,
  lastWrite: z.object({ run: string, at: string, operation: string, version: value }).nullable(),
  cells: list({
    column: string,
    ...each(['base', 'current', 'shipped'], value),
    edited: boolean,
    conflict: z.literal(true).optional(),
    ...cellDetails,
  }),
  reasons: list({ reason: z.enum(REASONS), message: string, command: value }),
}) satisfies z.ZodType<Explanation>

const run = { id: string, at: string, packages: list({ id: string, version: string }), totals: counts }

export const runSchema = z.object({
  ...run,
  operation: string,
  actor: value,
  tenants: int,
  journaled: int,
  from: z.record(string, value),
  failed: int.nullable(),
  finished: z.boolean().nullable(),
  tenant: value,
  undid: z.array(string),
  undoneBy: z.array(string),
}) satisfies z.ZodType<PastRun>

export const rolloutSchema = z
  .object({
    ...run,
    state: z.enum(ROLLOUT_STATES),
    reason: value,
    canary: int,
    maxFailures: int.nullable(),
    tenants: z.object(each(['total', 'done', 'failed'], int)),
    failures,
    warnings: z.array(problem),
    workers: int,
  })
  .meta({ id: 'Rollout' }) satisfies z.ZodType<Rollout>

const siteFailures = list({ site: string, error: problem })
const reach = z.object(each(['total', 'done', 'failed'], int))

export const fleetReportSchema = reportSchema
  .omit({ run: true, package: true, plan: true, environment: true, ids: true })
  .extend({
    sites: reach,
    reason: string.optional(),
    failures: siteFailures,
    warnings: z.array(problem.extend({ sites: strings })),
  })
  .meta({ id: 'FleetReport' }) satisfies z.ZodType<FleetReport>

export const fleetStatusSchema = z.object({
  sites: reach.omit({ done: true }),
  packages: list({
    id: string,
    version: string,
    counts: z.object(each(SITE_STATES, int)),
    sites: list({
      site: string,
      state: z.enum(SITE_STATES),
      version: value,
      tenants: packageStatusSchema.shape.counts,
      error: problem.optional(),
    }),
  }),
  failures: siteFailures,
}) satisfies z.ZodType<FleetStatus>

export const fleetDriftSchema = driftSchema.extend({
  rows: z.array(driftSchema.shape.rows.element.extend({ site: string })),
  failures: siteFailures,
}) satisfies z.ZodType<FleetDrift>

export const fleetHistorySchema = pageSchema(runSchema.extend({ site: string })).extend({ failures: siteFailures })

export const fleetRolloutSchema = rolloutSchema
  .omit({ tenants: true })
  .extend({ sites: reach, failures: siteFailures })
  .meta({ id: 'FleetRollout' }) satisfies z.ZodType<FleetRollout>
