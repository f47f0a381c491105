import { getOrAdd, groupBy, unique } from '../../collections.js'
import { tokenOf } from '../../engine/consent.js'
import type { DatasetReport, Report } from '../../engine/report/report.js'
import { SAMPLES } from '../../engine/report/tally.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { count } from '../../errors/wording.js'
import type { Counts } from '../../merge/counts.js'
import { addCounts, OUTCOMES, zeroCounts } from '../../merge/counts.js'
import type { SiteFailure } from './members.js'

const WARNINGS_KEPT = 100

/** What an operation did on many sites or, in a dry run, would do. Counts are summed over them. */
export interface FleetReport
  extends Pick<
    Report,
    'ok' | 'dryRun' | 'changed' | 'inProgress' | 'packages' | 'tenants' | 'totals' | 'datasets' | 'token'
  > {
  /** `done` includes `failed`. It is less than `total` where the run was stopped, or has halted. */
  sites: { total: number; done: number; failed: number }
  /** Why it halted. */
  reason?: string
  /** A site whose tenants failed has up to 20 of them here, each as `error.tenant`. */
  failures: SiteFailure[]
  /** Each has its `sites`. */
  hazards: Hazard[]
  warnings: (Problem & { sites: string[] })[]
}

function failuresIn(site: string, { failures }: Report): SiteFailure[] {
  return failures.slice(0, SAMPLES).map(({ tenant, error }) => ({ site, error: { ...error, tenant } }))
}

/** Adds up the sites' reports as they come, so that none is kept whole. */
export class FleetTally {
  readonly #order: Map<string, number>
  readonly #done = new Set<string>()
  readonly #failures = new Map<string, SiteFailure[]>()
  readonly #risky = new Map<string, { hazards: Hazard[]; token: string }>()
  readonly #warnings = new Map<string, { warning: Problem; sites: Set<string> }>()
  readonly #packages = new Map<string, Report['packages'][number]>()
  readonly #datasets = new Map<string, DatasetReport>()
  #sums = { changed: false, tenants: 0, totals: zeroCounts() }
  reason: string | undefined

  /** `terms` go into the token: what the operation is, and which sites were asked for. */
  constructor(
    sites: readonly { id: string }[],
    readonly terms: unknown,
  ) {
    this.#order = new Map(sites.map(({ id }, at) => [id, at]))
  }

  get done(): number {
    return this.#done.size
  }

  get failed(): number {
    return this.#failures.size
  }

  hasFailed(site: string): boolean {
    return this.#failures.has(site)
  }

  /** With no report, the site was left alone. */
  add(site: string, report?: Report): void {
    if (!report?.remaining || report.failures.length > 0) this.#done.add(site)
    if (!report) return
    const { changed, tenants, totals } = this.#sums
    this.#sums = {
      changed: changed || report.changed,
      tenants: tenants + report.tenants,
      totals: addCounts(totals, report.totals),
    }
    if (report.failures.length > 0) this.#failures.set(site, failuresIn(site, report))
    if (!this.#risky.has(site)) this.addHazards(site, report)
    for (const warning of report.warnings) this.warn(warning, site)
    for (const one of report.packages)
      getOrAdd(this.#packages, `${one.id} ${one.installedVersion} ${one.version}`, () => one)
    for (const dataset of report.datasets) {
      const key = identityOf(dataset)
      const own = { ...dataset, edits: dataset.edits.map((edit) => ({ site, ...edit })) }
      const known = this.#datasets.get(key)
      this.#datasets.set(key, known ? joined(known, own) : own)
    }
  }

  addHazards(site: string, { hazards, token }: Pick<Report, 'hazards' | 'token'>): void {
    if (token) this.#risky.set(site, { hazards, token })
  }

  fail(failure: SiteFailure): void {
    this.#done.add(failure.site)
    this.#failures.set(failure.site, [failure])
  }

  warn(warning: Problem, site?: string): void {
    const key = JSON.stringify(warning)
    if (this.#warnings.size >= WARNINGS_KEPT && !this.#warnings.has(key)) return
    const { sites } = getOrAdd(this.#warnings, key, () => ({ warning, sites: new Set<string>() }))
    if (site !== undefined) sites.add(site)
  }

  /**
   * The token names a site only where its own rows are at stake. So it holds when a site with the same hazards as
   * others cannot be reached, or has been done by an earlier try.
   */
  risks(): Pick<FleetReport, 'hazards' | 'token'> {
    const sites = this.#inOrder(this.#risky.keys())
    const own = sites.map((site) => ({ site, ...(this.#risky.get(site) as { hazards: Hazard[]; token: string }) }))
    if (own.length === 0) return { hazards: [] }
    const parts = own.map(({ site, hazards, token }) => (hazards.some(({ rows }) => rows) ? `${token} ${site}` : token))
    const all = own.flatMap(({ site, hazards }) => hazards.map((hazard) => ({ site, hazard })))
    const alike = groupBy(all, ({ hazard: { kind, object, field, rows, message } }) =>
      JSON.stringify([kind, object, field, rows === undefined && message]),
    )
    return {
      hazards: [...alike.values()].map(summed),
      token: tokenOf([this.terms, unique(parts).sort()]),
    }
  }

  report(dryRun = false): FleetReport {
    const sites = { total: this.#order.size, done: this.done, failed: this.failed }
    return {
      ok: sites.failed === 0 && sites.done === sites.total,
      dryRun,
      ...this.#sums,
      sites,
      ...(this.reason && { reason: this.reason }),
      packages: [...this.#packages.values()],
      datasets: [...this.#datasets.values()],
      failures: this.#inOrder(this.#failures.keys()).flatMap((site) => this.#failures.get(site) ?? []),
      ...this.risks(),
      warnings: [...this.#warnings.values()].map(({ warning, sites }) => ({ ...warning, sites: this.#inOrder(sites) })),
    }
  }

  #inOrder(sites: Iterable<string>): string[] {
    return [...sites].sort((one, other) => (this.#order.get(one) ?? 0) - (this.#order.get(other) ?? 0))
  }
}

/** One hazard for the same on several sites. Its wording and its sample are the first site's. */
function summed(found: readonly { site: string; hazard: Hazard }[]): FleetReport['hazards'][number] {
  const [{ site, hazard }] = found as [(typeof found)[number]]
  const sites = found.map((one) => one.site)
  if (hazard.rows === undefined || found.length === 1) return { ...hazard, sites }
  const rows = found.reduce((sum, one) => sum + (one.hazard.rows ?? 0), 0)
  return { ...hazard, rows, sites, message: `${count(rows, 'row')} in all. On ${site}: ${hazard.message}` }
}

/** One site's report from its two runs: that for the canary's tenants, and then that for all. */
export function withCanaryRun(canary: Report, all: Report): Report {
  // The second run has counted the rows that the first wrote as unchanged.
  const unchanged = (first: Counts, second: Counts): number =>
    Math.max(0, second.unchanged - first.inserted - first.updated)
  const sum = (datasets: readonly DatasetReport[]): Map<string, DatasetReport> =>
    new Map([...groupBy(datasets, identityOf)].map(([key, alike]) => [key, alike.reduce(joined)]))
  const datasets = sum(canary.datasets)
  for (const [key, second] of sum(all.datasets)) {
    const first = datasets.get(key)
    datasets.set(key, first ? { ...joined(first, second), unchanged: unchanged(first, second) } : second)
  }
  return {
    ...all,
    changed: canary.changed || all.changed,
    packages: canary.packages,
    warnings: [...canary.warnings, ...all.warnings],
    totals: { ...addCounts(canary.totals, all.totals), unchanged: unchanged(canary.totals, all.totals) },
    datasets: [...datasets.values()],
  }
}

function identityOf(dataset: DatasetReport): string {
  return JSON.stringify([dataset.package, dataset.object, dataset.mode, dataset.locales])
}

function joined(one: DatasetReport, other: DatasetReport): DatasetReport {
  const keys = { ...one.keys }
  for (const outcome of OUTCOMES.filter(
    (outcome) => keys[outcome].length < SAMPLES && other.keys[outcome].length > 0,
  )) {
    const all = [...keys[outcome], ...other.keys[outcome]]
    keys[outcome] = [...new Map(all.map((key) => [JSON.stringify(key), key])).values()].slice(0, SAMPLES)
  }
  const byOutcome = groupBy([...one.edits, ...other.edits], ({ outcome }) => outcome)
  const edits = [...byOutcome.values()].flatMap((some) => some.slice(0, SAMPLES))
  return { ...one, ...addCounts(one, other), keys, edits }
}
