import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { count } from '../../errors/wording.js'
import { hasHome, type Owner } from '../../fleet/owner.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import { acrossHistories } from '../../fleet/sites/history.js'
import type { SiteFailure } from '../../fleet/sites/members.js'
import { sitesHistoryOptions } from '../../fleet/sites/options.js'
import type { RunFilter } from '../../ledger/runs.js'
import { historyFilters, historyOptions, OPERATIONS } from '../../operations/options.js'
import { type RecordedRun, recordedRuns } from '../../operations/queries/history.js'
import { Site } from '../../site/site.js'
import { countsText, versionsText } from '../../site/wording.js'
import { queryOf } from '../form.js'
import { Card, Choice, Empty, Filters, Time } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, Pager } from '../parts/pager.js'
import { UnreadSites } from '../parts/problems.js'
import { runTitle, StateBadge } from '../parts/run-view.js'
import { Count, Table } from '../parts/table.js'
import { knownRuns } from '../runs.js'
import { type KnownRun, verdictOf } from '../verdict.js'
import { type Frame, siteLink, type Visit } from '../visit.js'

/** In a fleet's history, a run is one site's. */
type ListedRun = KnownRun & { site?: string }

const historyQuery = z.object({
  ...historyFilters,
  failed: z.literal('yes').optional(),
  cursor: historyOptions.shape.before,
})

export async function history(visit: Visit<Owner>): Promise<JSX.Element> {
  const { site, link, level } = visit
  const { cursor, operation, failed, ...rest } = queryOf(visit, historyQuery)
  const tenant = rest.tenant?.trim() || undefined
  const filter = { before: cursor, operation, tenant, hasFailures: failed !== undefined, limit: PAGE_SIZE + 1 }
  const { runs, failures } = await listRuns(visit, filter)
  const shown = runs.slice(0, PAGE_SIZE)
  const lead = (
    <>
      Every run that changed something, or failed. {(await hasHome(site)) && <a href={link('/rollouts')}>Rollouts</a>}
    </>
  )
  return (
    <Page visit={visit} title="History" section="History" lead={lead}>
      <Filters
        to={link('/history')}
        search={level === 'fleet' ? undefined : { name: 'tenant', label: "A tenant's whole id", value: tenant }}
      >
        <Choice name="operation" label="Operation" any="Any operation" options={OPERATIONS} chosen={operation} />
        <label class="check">
          <input type="checkbox" name="failed" value="yes" checked={failed !== undefined} /> Only with failures
        </label>
      </Filters>
      <UnreadSites visit={visit} failures={failures} />
      {shown.length > 0 ? (
        <Card>
          <Runs visit={visit} runs={shown} />
        </Card>
      ) : (operation ?? tenant ?? failed ?? cursor) ? (
        <Empty title="No run matches">
          <a href={link('/history')}>List them all</a>.
        </Empty>
      ) : (
        <Empty title="No run has changed anything yet">Installs, upgrades, sign-ups and repairs are listed here.</Empty>
      )}
      <Pager
        visit={visit}
        path="/history"
        query={{ operation, tenant, failed }}
        next={runs.length > PAGE_SIZE ? (shown.at(-1)?.id ?? null) : null}
      />
    </Page>
  )
}

export async function listRuns(
  visit: Visit<Owner>,
  filter: RunFilter,
): Promise<{ runs: ListedRun[]; failures: SiteFailure[] }> {
  const { site } = visit
  if (site instanceof Fleet) {
    const options = { ...sitesHistoryOptions.parse({}), ...filter }
    const { runs, failures } = await Fleet.use(site, (members) => acrossHistories(recordedRuns, members, options))
    return { runs: runs.map((record) => ({ id: record.id, site: record.site, record })), failures }
  }
  const records = await Site.use(site, (context) => recordedRuns(context, filter))
  const ids = records.map(({ id }) => id)
  return { runs: await knownRuns(visit, ids, records), failures: [] }
}

export function Runs({ visit, runs }: { visit: Frame; runs: readonly ListedRun[] }): JSX.Element {
  const head = ['run', 'when', 'result', { numbers: 'tenants' }, 'rows', '']
  return <Table label="Runs" head={head} rows={runs.map((run) => cellsOf(visit, run, run.record as RecordedRun))} />
}

function cellsOf(visit: Frame, run: ListedRun, record: RecordedRun): Child[] {
  const { id, site } = run
  const { at, actor, tenant, tenants, totals, journaled, undoneBy, story } = record
  return [
    <>
      <a href={siteLink(visit, site, '/run', { id })}>{runTitle(run)}</a>
      <small>{[site && `site ${site}`, tenant && versionsText(record), actor].filter(Boolean).join(' · ')}</small>
    </>,
    <Time at={at} />,
    <>
      <StateBadge verdict={verdictOf(run, Date.now())} />
      {undoneBy.length > 0 && <small>taken back{story.isUndoneInPart && ' in part'} since</small>}
    </>,
    <Count amount={tenants} />,
    countsText(totals) || <span class="muted">none changed</span>,
    journaled > 0 && visit.mayManage && (
      <a class="button" href={siteLink(visit, site, '/undo', { run: id })}>
        Undo {count(journaled, 'row')}…
      </a>
    ),
  ]
}
