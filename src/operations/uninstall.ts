import type { z } from 'zod'
import type { Context } from '../engine/context.js'
import { notInstalled } from '../engine/plan/target.js'
import { emptyReport, type Report } from '../engine/report/report.js'
import { SeedkeepError } from '../errors/error.js'
import { quoted } from '../errors/wording.js'
import { forgetPackage } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { addToRun, newRunId } from '../ledger/runs.js'
import { readSite, writeSite } from '../ledger/site.js'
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
