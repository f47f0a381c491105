import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { type PackageSources, readIncoming, sourcesFor } from '../engine/request.js'
import { apply } from '../operations/apply.js'
import { type ApplyOptions, applyOptions, checked } from '../operations/options.js'
import { Site } from './site.js'

/**
 * A plan for someone who may only read. They choose the package, and could learn what any table holds by naming it
 * there, so it reads only the tables that are seeded already.
 */
export function readersPlan(site: Site, packages: PackageSources | undefined, given: ApplyOptions): Promise<Report> {
  return Site.use(site, async (context) => {
    const options = checked(applyOptions, { ...given, dryRun: true }, 'options')
    const incoming = await readIncoming(sourcesFor(context, packages))
    return asReader(context, (limited) => apply(limited, incoming, options))
  })
}

export async function asReader(context: Context, plan: (context: Context) => Promise<Report>): Promise<Report> {
  const unread = new Set<string>()
  const report = await plan({ ...context, unread, memory: {} })
  if (unread.size === 0) return report
  const message = `the counts leave out what is in ${[...unread].sort().join(', ')}: a plan with the read token reads only tables that are seeded already`
  return {
    ...report,
    warnings: [...report.warnings, { code: 'NOT_PREVIEWED', message, hint: 'Plan with the manage token.' }],
  }
}
