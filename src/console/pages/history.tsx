import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { count } from '../../errors/wording.js'
import { hasHome, type Owner } from '../../fleet/owner.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import { acrossHistories } from '../../fleet/sites/history.js'
import type { SiteFailure } from '../../fleet/sites/members.js'
import { sitesHistoryOptions } from '../../fleet/sites/options.js'
import { type RunFilter, timeOf } from '../../ledger/runs.js'
import { historyFilters, historyOptions, OPERATIONS } from '../../operations/options.js'
import { recordedRuns } from '../../operations/queries/history.js'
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
  const { cursor, operation, failed, tenant } = queryOf(visit, historyQuery)
  const filter = { before: cursor, operation, tenant, hasFailures: failed !== undefined, limit: PAGE_SIZE + 1 }
  const { runs, failures } = await listRuns(visit, filter)
  const shown = runs.slice(0, PAGE_SIZE)
  const lead = (
    <>
      The runs that changed something or failed for a tenant, and those begun here that failed.{' '}
      {(await hasHome(site)) && <a href={link('/rollouts')}>Rollouts</a>}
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
  const { runs, failures } = await recordedIn(visit, filter)
  const unrecorded = (await failedActions(visit, filter)).filter(({ id }) => !runs.some((run) => run.id === id))
  const all = [...runs, ...unrecorded].sort((one, other) => Number(one.id < other.id) - Number(one.id > other.id))
  return { runs: all.slice(0, filter.limit), failures }
}

/** A run that fails before it writes, or on a site that cannot be reached, is in no site's history. */
async function failedActions({ actions }: Visit<Owner>, { before, operation, tenant }: RunFilter): Promise<KnownRun[]> {
  const found = tenant === undefined ? await actions.find({ before, isUnrecorded: true }) : []
  return found
    .filter(({ body }) => (body.error ?? body.failed) && body.operation === (operation ?? body.operation))
    .map((action) => ({ id: action.run, action }))
}

async function recordedIn(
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
  return <Table label="Runs" head={head} rows={runs.map((run) => cellsOf(visit, run))} />
}

function cellsOf(visit: Frame, run: ListedRun): Child[] {
  const { id, site, record, action } = run
  const { at = new Date(timeOf(id)).toISOString(), actor = action?.body.actor, tenant, story } = record ?? {}
  const { tenants, totals = action?.body.report?.totals, journaled = 0, undoneBy = [] } = record ?? {}
  return [
    <>
      <a href={siteLink(visit, site, '/run', { id })}>{runTitle(run)}</a>
      <small>
        {[site && `site ${site}`, tenant && record && versionsText(record), actor].filter(Boolean).join(' · ')}
      </small>
    </>,
    <Time at={at} />,
    <>
      <StateBadge verdict={verdictOf(run, Date.now())} />
      {undoneBy.length > 0 && <small>taken back{story?.isUndoneInPart && ' in part'} since</small>}
    </>,
    tenants !== undefined && <Count amount={tenants} />,
    (totals && countsText(totals)) || <span class="muted">none changed</span>,
    journaled > 0 && visit.mayManage && (
      <a class="button" href={siteLink(visit, site, '/undo', { run: id })}>
        Undo {count(journaled, 'row')}…
      </a>
    ),
  ]
}
