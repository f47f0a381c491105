import { formatProblem } from '../../errors/problem.js'
import { count, figure } from '../../errors/wording.js'
import type { SiteFailure } from '../../fleet/sites/members.js'
import type { FleetReport } from '../../fleet/sites/report.js'
import { type FleetPackageStatus, type FleetStatus, SITE_STATES } from '../../fleet/sites/status.js'
import { asOneReport, failuresInWords, fleetConclusion, fleetTitle } from '../../fleet/sites/wording.js'
import { TENANT_STATES } from '../../operations/queries/status.js'
import { printMarkdownPlan, printReport } from './report.js'
import { stateTable } from './status.js'
import { inline, print, printError } from './terminal.js'

const FAILURES_SHOWN = 20

export function printFleetReport(
  report: FleetReport,
  { isAsking = false, ending = fleetConclusion(report), full = false } = {},
): void {
  printReport(asOneReport(report), { title: fleetTitle(report), isAsking, ending, full })
  printSiteFailures(report.failures)
}

export function printFleetMarkdown(report: FleetReport, full = false): void {
  const failures = { heading: 'Sites that would fail', lines: failureLines(report.failures) }
  printMarkdownPlan(asOneReport(report), full, { title: fleetTitle(report), ending: fleetConclusion(report), failures })
}

export function printSiteFailures(failures: readonly SiteFailure[]): void {
  for (const line of failureLines(failures)) printError(line)
}

function failureLines(failures: readonly SiteFailure[]): string[] {
  const lines = failuresInWords(failures).map(({ who, error }) => `error: ${inline(who)}: ${formatProblem(error)}`)
  const more = lines.splice(FAILURES_SHOWN).length
  return more > 0 ? [...lines, `…and ${more} more. --json lists them all.`] : lines
}

export function printFleetStatus({ packages, sites, failures }: FleetStatus): void {
  const read = sites.total - sites.failed
  print(
    packages.length === 0
      ? `No package is installed on ${read === 1 ? 'the one site' : `any of the ${count(read, 'site')}`} that could be read.`
      : packages.map((status) => linesOf(status).join('\n')).join('\n\n'),
  )
  printSiteFailures(failures)
}

function linesOf({ id, version, counts, sites }: FleetPackageStatus): string[] {
  const summary = SITE_STATES.filter((state) => counts[state] > 0).map(
    (state) => `${count(counts[state], 'site')} ${state}`,
  )
  return [
    inline(`${id} ${version}: ${summary.join(', ')}`),
    ...stateTable(sites, ['site', 'state', 'version', 'tenants', ''], ({ site, state, version, tenants, error }) => [
      site,
      state,
      version ?? 'none',
      TENANT_STATES.flatMap((name) => (tenants[name] > 0 ? `${figure(tenants[name])} ${name}` : [])).join(', '),
      error ? `${error.tenant}: ${formatProblem({ ...error, hint: undefined })}` : '',
    ]),
  ]
}
