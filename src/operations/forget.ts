import type { z } from 'zod'
import type { Session } from '../database/dialect.js'
import type { Context } from '../engine/context.js'
import { notInstalled } from '../engine/plan/target.js'
import { unknownTenants } from '../engine/plan/tenants.js'
import { emptyReport, type Report } from '../engine/report/report.js'
import { transaction } from '../engine/transaction.js'
import { SeedkeepError } from '../errors/error.js'
import { quoted } from '../errors/wording.js'
import { forgetPackage } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { addToRun, newRunId } from '../ledger/runs.js'
import { readSite, writeSite } from '../ledger/site.js'
import { forgetTenants, readTenants } from '../ledger/tenants.js'
import { zeroCounts } from '../merge/counts.js'
import type { uninstallOptions } from './options.js'
import { readSiteAndRoster } from './queries/status.js'

/** Checks first without writing, so that a refusal creates no file, and then again under the site's lock. */
async function checkedThenDone(
  context: Context,
  lock: 'shared' | 'exclusive',
  dryRun: boolean,
  work: (session: Session, writes: boolean) => Promise<Report>,
): Promise<Report> {
  const preview = await context.database.read((session) => work(session, false))
  if (dryRun || !preview.changed) return { ...preview, dryRun }
  return transaction(context, async (session) => {
    await session.dialect.lockSite(session.query, lock)
    return work(session, true)
  })
}

/** Drops all that the ledger holds of a tenant, its journal included. Its rows stay. */
export function forgetTenant(context: Context, id: string, { dryRun = false }): Promise<Report> {
  return checkedThenDone(context, 'shared', dryRun, async (session, writes) => {
    const { site, roster, tables } = await readSiteAndRoster(session, context, [id])
    const known = roster.tenants[0]?.id ?? id
    const changed = site.format > 0 && (await readTenants(session, [known])).size > 0
    if (!changed && roster.unknown.length > 0) throw await unknownTenants(session, tables, site.format > 0, [id])
    if (writes) {
      await session.dialect.lockTenants(session.query, [known])
      await forgetTenants(session, [known])
    }
    return emptyReport({ changed, tenants: 1 })
  })
}

/** Stops following a package. Its tables and rows stay and, unless it is forgotten, so does the memory of them. */
export function uninstall(
  context: Context,
  id: string,
  { dryRun = false, forget, actor }: z.output<typeof uninstallOptions>,
): Promise<Report> {
  return checkedThenDone(context, 'exclusive', dryRun, async (session, writes) => {
    const { state } = await readSite(session)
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
    const { version } = installed
    const subject = { id, version, installedVersion: installed.uninstalled ? null : version }
    const report = emptyReport({ changed: true, package: subject, packages: [subject] })
    if (!writes) return report

    installed.uninstalled = true
    if (forget) {
      state.packages = state.packages.filter((known) => known !== installed)
      await forgetPackage(
        session,
        id,
        state.objects.flatMap((object, at) => (object.package === id ? [at] : [])),
      )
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
    return { ...report, run }
  })
}
