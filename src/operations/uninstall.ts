import type { z } from 'zod'
import type { Session } from '../database/dialect.js'
import type { Context } from '../engine/context.js'
import { notInstalled } from '../engine/plan/target.js'
import { emptyReport, type Report } from '../engine/report/report.js'
import { SeedkeepError } from '../errors/error.js'
import { count, quoted } from '../errors/wording.js'
import { forgetArchive } from '../ledger/archive.js'
import { addDetail } from '../ledger/details.js'
import { tenantsWithEntries } from '../ledger/entries.js'
import { forgetPackage, parseLineage } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { addToRun, newRunId } from '../ledger/runs.js'
import { type LedgerSite, readSite, writeSite } from '../ledger/site.js'
import { readTenants } from '../ledger/tenants.js'
import { zeroCounts } from '../merge/counts.js'
import { checkedThenDone } from './ledger-only.js'
import type { uninstallOptions } from './options.js'

/** Stops following a package. Its tables and rows stay and, unless it is forgotten, so does the memory of them. */
export function uninstall(
  context: Context,
  id: string,
  { dryRun = false, forget, actor }: z.output<typeof uninstallOptions>,
): Promise<Report> {
  return checkedThenDone(context, 'exclusive', dryRun, async (session, writes) => {
    const site = await readSite(session)
    const { state } = site
    const installed = state.packages.find((known) => known.id === id && (forget || !known.uninstalled))
    if (!installed)
      throw notInstalled(
        id,
        state.packages.filter(({ uninstalled }) => !uninstalled).map(({ id }) => id),
      )
    const dependents = state.packages.filter(
      ({ uninstalled, dependencies = {} }) => !uninstalled && Object.hasOwn(dependencies, id),
    )
    if (dependents.length > 0)
      throw new SeedkeepError(
        'PACKAGE_NEEDED',
        `${quoted(id)} is needed by ${dependents.map((other) => quoted(other.id)).join(', ')}, which must be uninstalled first.`,
      )
    const objects = state.objects.flatMap((object, at) => (object.package === id ? [at] : []))
    if (forget) await assertHandedOver(session, site, id, objects)
    const { version } = installed
    const subject = { id, version, installedVersion: installed.uninstalled ? null : version }
    const report = emptyReport({ changed: true, package: subject, packages: [subject] })
    if (!writes) return report

    installed.uninstalled = true
    if (forget) {
      state.packages = state.packages.filter((known) => known !== installed)
      await forgetPackage(session, id, objects)
      if (state.keepsPast) await forgetArchive(session, id)
    }
    await supersedeRollouts(session, state)
    await writeSite(session, state)
    const run = newRunId()
    await addToRun(session, {
      id: run,
      at: new Date().toISOString(),
      operation: 'uninstall',
      actor: actor ?? null,
      packages: [{ id, version }],
      tenants: 0,
      totals: zeroCounts(),
    })
    if (state.keepsPast) await addDetail(session, run, { tenants: [], failed: 0, from: {}, isLast: true })
    return { ...report, run }
  })
}

/**
 * Throws if a record has moved to another package and some tenant has yet to follow. Its edits and deletions are still
 * noted under this package, and would be forgotten with it.
 */
async function assertHandedOver(
  session: Session,
  { state, lineages }: LedgerSite,
  id: string,
  objects: readonly number[],
): Promise<void> {
  for (const other of state.packages.filter((known) => known.id !== id && !known.uninstalled)) {
    const slots = parseLineage(lineages.get(other.release) ?? '')
      .slots.flat()
      .flatMap(([first, length]) => Array.from({ length }, (_, at) => first + at))
    const tenants = await readTenants(session, await tenantsWithEntries(session, objects, slots))
    const lagging = [...tenants.values()].filter(({ standings }) => !standings.get(other.id)?.purged)
    if (lagging.length > 0)
      throw new SeedkeepError(
        'PACKAGE_NEEDED',
        `Records have moved from ${quoted(id)} to ${quoted(other.id)}, but not yet in ${count(lagging.length, 'tenant')}. Run apply first.`,
      )
  }
}
