// A program that uses every released type, option and result. It must go on compiling as it is.
import type * as types from 'seedkeep'
import { comparePackageVersions, defineConfig, loadPackage, openSite, SeedkeepError } from 'seedkeep'
import { fromPrisma, tablesFromPrisma } from 'seedkeep/adapters'
import * as fleet from 'seedkeep/fleet'
import { type Access, type AppOptions, createApp, type LogEntry } from 'seedkeep/server'

type Outcome = 'inserted' | 'updated' | 'unchanged' | 'kept' | 'conflicts' | 'overwritten' | 'skipped' | 'removed'
type Counts = Record<Outcome, number>
type Key = string | (string | null)[]
type Version = { id: string; version: string }
type Problem = {
  code: string
  message: string
} & Partial<Record<'hint' | 'file' | 'path' | 'object' | 'field' | 'tenant', string> & { line: number }>
type Failures = { tenant: string; error: Problem }[]

/** An optional field that is gone would still fit its old shape, so its name is asked for too. */
function has<Shape>() {
  return <Value extends Shape>(_value: keyof Shape extends keyof Value ? Value : never): void => undefined
}

const table: types.TableSettings = {
  id: () => 'a',
  tenantColumn: null,
  softDelete: 'gone',
  owner: 'owner',
  createdAt: 'made',
  updatedAt: 'changed',
  secret: ['key'],
  timestamps: 'iso',
}
export const inAppNames: types.TableSettings[] = [
  {
    table: 'roles',
    timestamps: 'iso-offset',
    columns: { level: { column: 'rank', labels: { A: 'a' }, default: 'A' } },
  },
  { columns: { at: { generate: 'now' }, code: { generate: 'nanoid(8)' } } },
  ...(['uuid', 'uuid7', 'cuid', 'cuid2', 'ulid', 'nanoid', 'nanoid(8)'] as const).map((id) => ({ id })),
  ...Object.values(tablesFromPrisma('schema.prisma')),
  ...Object.values(tablesFromPrisma(new URL('file:///prisma'), { timestamps: 'milliseconds' })),
]
export const inPrisma: types.Transaction = fromPrisma({ $queryRawUnsafe: async () => [] })
const settings: types.Settings = defineConfig({
  database: 'app.db',
  packages: ['seeds.ts'],
  env: 'dev',
  locale: 'de',
  tenantColumn: 'org_id',
  tenantSource: { table: 'org', id: 'id', where: 'active', locale: 'locale' },
  defaultTenant: null,
  tables: { role: table },
  lockTimeoutMs: 1,
  journalDays: 1,
})
const site: types.Site = await openSite(settings)
const pkg: types.Package = await loadPackage('seeds.json')
const transaction: types.Transaction = { query: async () => [] }
const mode: types.Mode = 'merge'
const write: types.WriteOptions = {
  transaction,
  dryRun: true,
  confirm: 'token',
  tenants: ['acme', 1, 2n],
  landedIds: true,
  actor: 'ops',
  signal: AbortSignal.abort(),
  onProgress: ({ done, total }) => done / total,
}
const apply: types.ApplyOptions = {
  ...write,
  ifNewer: true,
  strict: true,
  full: true,
  changeTenancy: true,
  mode,
  rename: ['a.b=c'],
}
const add: types.AddTenantOptions = { owner: 'user', locale: 'de', transaction }

const reports: types.Report[] = [
  await site.apply([pkg, 'more.json', {}], apply),
  await site.boot(pkg, { budgetMs: 1 }),
  await site.addTenant('acme', add),
  await site.forgetTenant('acme', { dryRun: true }),
  await site.adopt([pkg], { missing: 'deleted' }),
  await site.reseed('app', { object: 'role', key: ['a', 1], ifEmpty: true }),
  await site.purge('app', write),
  await site.revert('app', { object: 'role', key: 'admin', columns: ['title'] }),
  await site.claim('user', write),
  await site.undo('run', write),
  await site.uninstall('app', { forget: true }),
]
for (const report of reports) {
  has<{
    ok: boolean
    dryRun: boolean
    changed: boolean
    inProgress?: true
    remaining?: number
    run?: string
    package?: Version & { installedVersion: string | null }
    packages: Version[]
    plan?: types.PackageComparison
    environment?: types.Readings
    tenants: number
    hazards: types.Hazard[]
    token?: string
    warnings: types.Problem[]
    totals: Counts & types.Counts
    datasets: types.DatasetReport[]
    failures: Failures
  }>()(report)
  for (const warning of report.warnings) has<Problem & { code: types.ProblemCode }>()(warning)
  for (const hazard of report.hazards)
    has<{ kind: string; message: string; object?: string; field?: string; rows?: number; hint?: string }>()(hazard)
  for (const dataset of report.datasets)
    has<Counts & { object: string; keys: Record<Outcome, (Key & types.Key)[]>; landedIds?: string[] }>()(dataset)
}

has<Record<'version' | 'objects' | 'fields' | 'datasets' | 'collections', object>>()(comparePackageVersions(null, pkg))
const compare: types.CompareOptions = { full: true, tables: { users: { secret: ['password'] } } }
has<{ datasets: { changed: { cells: { key: types.Key; column: string }[] }[] } }>()(
  comparePackageVersions(pkg, pkg, compare),
)
export const read: [
  types.Tenant[],
  types.Status,
  types.Drift,
  types.Explanation,
  types.PastRun[],
  string | null,
  string[],
] = [
  await site.tenants({ transaction }),
  await site.status({ tenant: ['acme'] }),
  await site.drift({ tenant: 'acme', object: 'role', limit: 1, cursor: 'next' }),
  await site.explain('role', 'admin', { tenant: 'acme' }),
  await site.history({ limit: 1, before: 'run' }),
  await site.idOf('role', 1, { tenant: 'acme', transaction }),
  await site.seededRecordIds('role', { tenant: 'acme' }),
]
export const stop: () => void = site.on('seeded', (event: types.SeededEvent) =>
  has<{ tenant: string | null; objects: string[]; run: string }>()(event),
)
await site.settled().catch((error: unknown) => {
  if (error instanceof SeedkeepError)
    has<{ code: types.ErrorCode; problems: readonly Problem[]; hazards?: readonly types.Hazard[]; token?: string }>()(
      error,
    )
})

const field: types.FieldDefinition = { type: 'text', renamedFrom: 'old', convertedFrom: 'number' }
export const object: types.ObjectDefinition = { name: 'role', fields: { name: field }, removedFields: ['gone'] }
export const dataset: types.DatasetDefinition = {
  object: 'role',
  externalId: ['name'],
  mode,
  onRemove: 'delete',
  file: 'a.csv',
}

const rollout: fleet.RolloutOptions = { canary: 1, maxFailures: 1, confirm: true }
const worker: fleet.WorkerOptions = { concurrency: 1, untilIdle: true, signal: write.signal, onBatch: () => undefined }
export const started: fleet.RolloutReport = await fleet.startRollout(site, pkg, rollout)
await fleet.runWorker(site, worker)
const back: fleet.FleetRollbackOptions = { to: '1.0.0', canary: 1, maxFailures: 1, confirm: true }
export const rolledBack: fleet.RolloutReport = await fleet.startRollback(site, ['app'], back)
await site.rollback('app', { to: '1.0.0', dryRun: true } satisfies import('seedkeep').RollbackOptions)
await site.history({ operation: 'apply', tenant: 1 })
const cells: types.CellOptions = { object: 'role', row: 1, columns: ['label'], expect: { label: 'Ours' } }
await Promise.all([site.resolve('app', cells), site.revert('app', cells), site.explain('role', { row: 1 })])
await site.link('app', { object: 'role', key: 'Admin', row: 1 } satisfies types.LinkOptions)
await site.sync(1, { dryRun: true })
has<string | undefined>()((await site.addTenant(1, { ids: true })).ids?.role?.Admin)
export const paid: types.DatasetDefinition = { object: 'report', when: 'os.org.paid', locale: 'de', inherit: true }
await site.drift({ state: ['conflict'], undelivered: true })
export const merged: types.DatasetDefinition['columns'] = {
  body: { merge: 'lines' },
  first: { merge: { one: ['board'] } },
}
for (const call of [fleet.rolloutStatus, fleet.pauseRollout, fleet.resumeRollout, fleet.cancelRollout])
  has<fleet.Rollout & { id: string; state: string; totals: Counts; failures: Failures }>()(await call(site, 'id'))

const access: Access = { role: 'read', actor: 'ops' }
const options: AppOptions = {
  token: 'a',
  readToken: 'b',
  authorize: async (request) => (request.headers.has('cookie') ? access : null),
  basePath: '/admin',
  maxBodyBytes: 1,
  log: (entry: LogEntry) => has<{ time: string; method: string; path: string; status: number; ms: number }>()(entry),
}
export const response: Response = await createApp(site, options).fetch(new Request('http://localhost/health'))
await site.close()
export const grants: types.NestedDefinition = { object: 'grant', parent: 'role_id', value: 'right_id', mode: 'merge' }
export const nested: types.DatasetDefinition['nested'] = { grants: { ...grants, nested: { grants } } }
export type Hints = types.Children<{ name: string; text: string }, 'name'>

const entry: types.SiteSettings = { id: 1, schema: 't_1', locale: 'de' }
const many: fleet.Fleet = await fleet.openFleet({ sites: async () => [entry], queue: 'postgres://localhost/jobs' })
const pace = { sites: [1], concurrency: 2, canary: 1, canarySites: [1], canaryTenants: [1], maxFailures: 0 }
type Reach = { total: number; done: number; failed: number }
type SiteFailures = { site: string; error: types.Problem }[]
for (const result of [
  await many.apply('seeds.json', pace satisfies fleet.SitesApplyOptions),
  await many.boot(undefined, { budgetMs: 1 }),
  await many.rollback('app', { to: '1.0.0' } satisfies fleet.SitesRollbackOptions),
  (await fleet.startRollout(many, 'seeds.json', pace)) satisfies fleet.FleetRolloutReport,
  await fleet.startRollback(many, 'app', pace),
])
  has<fleet.FleetReport & { ok: boolean; totals: Counts; sites: Reach; failures: SiteFailures; token?: string }>()(
    result,
  )
has<fleet.FleetStatus & { failures: SiteFailures }>()(await many.status({ sites: [1] }))
has<fleet.FleetDrift & { rows: { site: string }[] }>()(await many.drift({ limit: 1 }))
has<fleet.FleetHistory & { runs: { site: string }[] }>()(await many.history({ limit: 1 }))
has<[types.Site, types.Report, string[]]>()([
  await many.site(1),
  await many.addSite(entry, { packages: 'seeds.json' }),
  await many.sites(),
])
has<fleet.FleetRollout & { sites: Reach }>()(
  await fleet.resumeRollout(many, 'id', { retryFailed: true } satisfies fleet.ResumeOptions),
)
await fleet.runWorker(many, {
  onBatch: (report, _, id) => has<[Reach, string]>()([report.sites, id]),
} satisfies fleet.FleetWorkerOptions)
await fleet.startRollout(site, 'seeds.json', { canaryTenants: [1] })
createApp(many)
