import { count } from '../../errors/wording.js'
import type { Report } from '../../site/report.js'
import { EXIT, type SiteFlags, type WriteFlags } from '../flags.js'
import { printReport } from '../output/report.js'
import { printStatus } from '../output/status.js'
import { print, printJson, table } from '../output/terminal.js'
import { withSite } from '../site.js'
import { confirming } from '../write.js'

/** With `--json`: the report for one tenant, or a list of reports for several. */
export function add(ids: string[], flags: WriteFlags & { owner?: string; locale?: string }): Promise<number> {
  return withSite(flags, async (site) => {
    const reports: Report[] = []
    for (const id of ids) {
      const report = await confirming(site, flags, (site, options) =>
        site.addTenant(id, { ...options, owner: flags.owner, locale: flags.locale }),
      )
      if (!report) return EXIT.needsConfirmation
      reports.push(report)
      if (!flags.json)
        printReport(report, {
          title: `Tenant ${id}${report.packages.length === 0 ? ' (no package is installed yet)' : ''}`,
        })
    }
    if (flags.json) printJson(reports.length === 1 ? reports[0] : reports)
    return reports.every(({ ok }) => ok) ? EXIT.done : EXIT.failed
  })
}

export async function list(flags: SiteFlags): Promise<number> {
  const tenants = await withSite(flags, (site) => site.tenants())
  if (flags.json) printJson(tenants)
  else if (tenants.length === 0) print('There are no tenants.')
  else
    print(
      ...table(
        ['tenant', 'owner', 'locale'],
        tenants.map(({ id, owner, locale }) => [id, owner ?? '', locale ?? '']),
      ),
      count(tenants.length, 'tenant'),
    )
  return EXIT.done
}

export async function status(flags: SiteFlags & { tenant?: string[] }): Promise<number> {
  const found = await withSite(flags, (site) => site.status({ tenant: flags.tenant }))
  if (flags.json) printJson(found)
  else printStatus(found)
  return EXIT.done
}
