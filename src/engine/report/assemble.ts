import { groupBy } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { count } from '../../errors/wording.js'
import { breachProblem } from '../../schema/declared/unique-indexes.js'
import { hazardsOf } from '../consent.js'
import type { NamedRow } from '../handoff.js'
import type { Run } from '../operation.js'
import type { RunPlan } from '../plan/plan.js'
import type { Target } from '../plan/target.js'
import type { Request } from '../request.js'
import type { DatasetReport, Report } from './report.js'
import { SAMPLES, type Tally } from './tally.js'

/** What a run did, or a dry run would do. */
export interface Outcome {
  plan: RunPlan
  tally: Tally
  remaining?: number
  /** The deletions that were confirmed, whether or not this process got to them. */
  confirmed?: NamedRow[]
}

export function reportOf(run: Run, { plan, tally, remaining = 0, confirmed = [] }: Outcome): Report {
  const { request, operation } = run
  const dryRun = request.dryRun ?? false
  const packages = packagesOf(plan.target, request)
  const [only] = packages.length === 1 ? packages : []
  const datasets = inPackageOrder(tally.datasets(), plan.target)
  const failed = new Set(tally.failures.map(({ tenant }) => tenant))
  const breaches = dryRun ? [] : plan.breaches.filter(({ tenant }) => !failed.has(tenant)).slice(0, SAMPLES)
  return {
    ok: failed.size === 0 && remaining === 0,
    dryRun,
    changed: tally.changed,
    ...(remaining > 0 && { remaining }),
    ...(tally.historic && !dryRun && { run: run.id }),
    ...(only && { package: { id: only.id, version: only.version, installedVersion: only.installedVersion } }),
    ...(only?.plan && { plan: only.plan }),
    packages,
    ...(request.incoming.length > 0 && { environment: plan.readings }),
    tenants: plan.workload.tenants,
    ...hazardsOf(run, plan, [...confirmed, ...tally.deletions]),
    warnings: [
      ...plan.warnings,
      ...breaches.map(breachProblem),
      ...tally.warnings(),
      ...tally.suggestions.values(),
      ...matchWarnings(tally),
      ...(operation.overwritesEdits ? [] : overwriteWarnings(datasets, run)),
    ],
    totals: tally.totals(),
    datasets: request.landedIds ? datasets.map((dataset) => ({ landedIds: [], ...dataset })) : datasets,
    failures: tally.failures,
    ...(request.ids && !dryRun && { ids: idsByObject(tally) }),
  }
}

function idsByObject({ ids }: Tally): Report['ids'] {
  const objects = [...groupBy(ids, ({ object }) => object)]
  return Object.fromEntries(
    objects.map(([object, own]) => [object, Object.fromEntries(own.map(({ key, id }) => [key, id]))]),
  )
}

/** A package that `ifNewer` turned away is listed too. */
function packagesOf({ packages, site }: Target, { incoming }: Request): Report['packages'] {
  const turnedAway = incoming.filter(
    ({ definition }) => !packages.some(({ installed }) => installed.id === definition.id),
  )
  return [
    ...packages.map(({ installed: { id, version }, installedVersion, plan }) => ({
      id,
      version,
      installedVersion,
      ...(plan && { plan }),
    })),
    ...turnedAway.map(({ definition: { id, version } }) => ({
      id,
      version,
      installedVersion: site.state.packages.find((known) => known.id === id)?.version ?? null,
    })),
  ]
}

function inPackageOrder(datasets: DatasetReport[], { packages }: Target): DatasetReport[] {
  const order = packages.flatMap(({ release }) =>
    release.definition.datasets.map(({ object }) => `${release.package} ${object}`),
  )
  const position = ({ package: id, object }: DatasetReport): number =>
    order.indexOf(`${id} ${object}`) + 1 || order.length + 1
  return datasets.sort((one, other) => position(one) - position(other))
}

function matchWarnings({ matched: { first, again } }: Tally): Problem[] {
  const found = (records: number, where: string): string =>
    `${count(records, 'record')} found a row with the same key ${where}; such rows count as the customer's own`
  const hint = 'If an earlier script seeded them, run `seedkeep adopt` before the first apply.'
  return [
    ...(first > 0 ? [{ code: 'ROWS_MATCHED' as const, message: found(first, 'already there'), hint }] : []),
    ...(again > 0
      ? [
          {
            code: 'ROWS_MATCHED' as const,
            message: `${found(again, 'in place of the seeded one')}, and links follow them`,
          },
        ]
      : []),
  ]
}

function overwriteWarnings(datasets: readonly DatasetReport[], { id, request: { dryRun } }: Run): Problem[] {
  const toKeep = "To keep such edits, use mode 'merge' (--mode merge)."
  return datasets
    .filter(({ overwritten }) => overwritten > 0)
    .map(({ object, overwritten }) => ({
      code: 'EDITS_OVERWRITTEN',
      object,
      message: `customers' edits ${dryRun ? 'would be' : 'were'} overwritten in ${count(overwritten, 'row')}`,
      hint: dryRun ? toKeep : `\`seedkeep undo ${id}\` puts them back. ${toKeep}`,
    }))
}
