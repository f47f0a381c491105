import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { breachProblem } from '../schema/declared/unique-indexes.js'
import type { Survey } from './plan/plan.js'
import type { DatasetReport, Report } from './report/report.js'
import type { Tally } from './report/tally.js'
import type { Run } from './run.js'

export function reportOf({ id, request, gate, remaining }: Run, survey: Survey, tally: Tally): Report {
  const dryRun = request.dryRun ?? false
  const hazards = gate.hazards()
  const packages = packagesOf(survey, request)
  const [only] = packages.length === 1 ? packages : []
  const datasets = inPackageOrder(tally.datasets(), survey)
  const failed = new Set(tally.failures.map(({ tenant }) => tenant))
  const breaches = dryRun ? [] : survey.breaches.filter(({ tenant }) => !failed.has(tenant)).slice(0, 20)
  return {
    ok: failed.size === 0 && remaining === 0,
    dryRun,
    changed: tally.changed,
    ...(remaining > 0 && { remaining }),
    ...(tally.historic && !dryRun && { run: id }),
    ...(only && { package: { id: only.id, version: only.version, installedVersion: only.installedVersion } }),
    ...(only?.plan && { plan: only.plan }),
    packages,
    ...(request.incoming.length > 0 && { environment: survey.readings }),
    tenants: survey.tenants.length,
    hazards,
    ...(hazards.length > 0 && { token: gate.token(survey.prepared) }),
    warnings: [
      ...survey.warnings,
      ...breaches.map(breachProblem),
      ...tally.warnings(),
      ...matchWarnings(tally),
      ...overwriteWarnings(datasets, request, id),
    ],
    totals: tally.totals(),
    datasets: request.landedIds ? datasets.map((dataset) => ({ landedIds: [], ...dataset })) : datasets,
    failures: tally.failures,
  }
}

/** A package that `ifNewer` turned away is listed too. */
function packagesOf({ prepared: { subjects, site } }: Survey, { incoming }: Run['request']): Report['packages'] {
  const turnedAway = incoming.filter(
    ({ definition }) => !subjects.some(({ installed }) => installed.id === definition.id),
  )
  return [
    ...subjects.map(({ installed: { id, version }, installedVersion, plan }) => ({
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

function inPackageOrder(datasets: DatasetReport[], { prepared }: Survey): DatasetReport[] {
  const order = prepared.subjects.flatMap(({ release }) =>
    release.definition.datasets.map(({ object }) => `${release.package} ${object}`),
  )
  const position = ({ package: id, object }: DatasetReport): number =>
    order.indexOf(`${id} ${object}`) + 1 || order.length + 1
  return datasets.sort((one, other) => position(one) - position(other))
}

function matchWarnings({ matched }: Tally): Problem[] {
  const message = `${count(matched, 'record')} found a row with the same key already there; such rows count as the customer's own`
  return matched > 0
    ? [
        {
          code: 'ROWS_MATCHED',
          message,
          hint: 'If an earlier script seeded them, run `seedkeep adopt` before the first apply.',
        },
      ]
    : []
}

function overwriteWarnings(
  datasets: readonly DatasetReport[],
  { dryRun, intent }: Run['request'],
  run: string,
): Problem[] {
  const toKeep = "To keep such edits, use mode 'merge' (--mode merge)."
  return datasets
    .filter(({ overwritten }) => overwritten > 0 && intent.kind !== 'revert')
    .map(({ object, overwritten }) => ({
      code: 'EDITS_OVERWRITTEN',
      object,
      message: `customers' edits ${dryRun ? 'would be' : 'were'} overwritten in ${count(overwritten, 'row')}`,
      hint: dryRun ? toKeep : `\`seedkeep undo ${run}\` puts them back. ${toKeep}`,
    }))
}
