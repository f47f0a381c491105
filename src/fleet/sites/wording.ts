import type { Report } from '../../engine/report/report.js'
import type { Problem } from '../../errors/problem.js'
import { count, figure } from '../../errors/wording.js'
import { titleOf } from '../../site/wording.js'
import type { SiteFailure } from './members.js'
import type { FleetReport } from './report.js'

// How the CLI and the console both put a fleet's report into words.

const SITES_NAMED = 5

export function onSites(sites: readonly string[], message: string): string {
  if (sites.length === 0) return message
  const more = sites.length > SITES_NAMED ? ` and ${count(sites.length - SITES_NAMED, 'other site')}` : ''
  return `${sites.slice(0, SITES_NAMED).join(', ')}${more}: ${message}`
}

/** All but its failures, in the form of one site's report. Hazards and warnings name their sites. */
export function asOneReport({ hazards, warnings, packages, sites: _, ...rest }: FleetReport): Report {
  const named = <T extends { message: string; sites?: string[] }>({ sites = [], ...one }: T) => ({
    ...one,
    message: onSites(sites, one.message),
  })
  // Sites on different versions have different comparisons. That with the most to change stands for them all.
  const size = ({ plan }: Report['packages'][number]): number => (plan?.version.from ? JSON.stringify(plan).length : 0)
  const shown = new Map(packages.toSorted((one, other) => size(one) - size(other)).map((one) => [one.id, one]))
  return {
    ...rest,
    packages: [...shown.values()],
    hazards: hazards.map(named),
    warnings: warnings.map(named),
    failures: [],
  }
}

export function fleetTitle(report: FleetReport): string {
  const sites = count(report.sites.total, 'site')
  return report.packages.length > 0 ? `${titleOf({ ...asOneReport(report), tenants: 0 })}, ${sites}` : sites
}

export function fleetConclusion({ dryRun, changed, sites, reason }: FleetReport): string {
  const failed =
    sites.failed > 0
      ? `${figure(sites.failed)} of ${count(sites.total, 'site')} ${dryRun ? 'would fail' : 'failed'}.`
      : ''
  const left = `with ${count(sites.total - sites.done, 'site')} to go`
  if (reason) return `Halted ${left}: ${reason}`
  if (sites.done < sites.total) return `Stopped ${left}. Run it again to finish. ${failed}`.trim()
  if (!changed) return failed || 'Nothing to change.'
  return `${dryRun ? 'This was a dry run: nothing was written.' : 'Done.'} ${failed}`.trim()
}

/** Sites that failed in the same way are told once, by name. */
export function failuresInWords(failures: readonly SiteFailure[]): { who: string; error: Problem }[] {
  const alike = new Map<string, { sites: string[]; error: Problem }>()
  for (const { site, error } of failures) {
    const key = JSON.stringify(error)
    alike.set(key, { error, sites: [...(alike.get(key)?.sites ?? []), site] })
  }
  return [...alike.values()].map(({ sites, error: { tenant, ...error } }) => ({
    who: `${sites.length > 1 ? 'sites' : 'site'} ${sites.join(', ')}${tenant ? `, tenant ${tenant}` : ''}`,
    error,
  }))
}
