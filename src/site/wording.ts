import type { DatasetReport, EditReport, Report } from '../engine/report/report.js'
import { count, figure } from '../errors/wording.js'
import { type Counts, OUTCOMES } from '../merge/counts.js'
import type { PastRun } from '../operations/queries/history.js'

// How the CLI and the console both put a report into words.

export const EDIT_HEADINGS: Record<EditReport['outcome'], string> = {
  kept: "Kept: the customer's edit stays",
  merged: "Merged: the customer's edit stays, and the author's change has arrived too",
  conflict: "In conflict: the author changed it too, and the customer's edit stays",
  overwritten: "Overwritten: the author's value replaces the customer's edit",
}

/** The counts that are not zero, in words. */
export function countsText(totals: Counts): string {
  return OUTCOMES.filter((outcome) => outcome !== 'unchanged' && totals[outcome] > 0)
    .map((outcome) => `${figure(totals[outcome])} ${outcome === 'conflicts' ? 'in conflict' : outcome}`)
    .join(', ')
}

export function nameOf({ object, locales }: Pick<DatasetReport, 'object' | 'locales'>): string {
  return locales.length > 0 ? `${object} (${locales.join(', ')})` : object
}

export function titleOf({ packages, tenants }: Report): string {
  const names = packages.map(
    ({ id, version, installedVersion }) =>
      `${id} ${installedVersion && installedVersion !== version ? `${installedVersion} → ` : ''}${version}`,
  )
  return `${names.join(', ') || 'No package is installed'}${tenants > 0 ? `, ${count(tenants, 'tenant')}` : ''}`
}

export function packagesText(packages: readonly { id: string; version: string }[]): string {
  return packages.map(({ id, version }) => `${id} ${version}`).join(', ')
}

/** What a run was, as in "addTenant acme" or "undo of 0my2tv3uyf90y". */
export function runText({ operation, tenant, undid }: PastRun): string {
  return [operation, tenant, undid.length > 0 && `of ${undid.join(', ')}`].filter(Boolean).join(' ')
}

export function versionsText({ packages, from }: PastRun): string {
  return packages
    .map(({ id, version }) => `${id} ${from[id] && from[id] !== version ? `${from[id]} → ` : ''}${version}`)
    .join(', ')
}

/** Whatever keeps a run from having simply succeeded. */
export function runTroubles({ failed, finished, undoneBy }: PastRun): string[] {
  return [
    ...(failed ? [`${count(failed, 'tenant')} failed`] : []),
    ...(finished === false ? ['not finished'] : []),
    ...(undoneBy.length > 0 ? [`undone by ${undoneBy.join(', ')}`] : []),
  ]
}
