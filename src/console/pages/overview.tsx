import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import type { Owner } from '../../fleet/owner.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { type FleetPackageStatus, SITE_STATES } from '../../fleet/sites/status.js'
import { SITE_PATH } from '../../http/door.js'
import { earlierReleases } from '../../operations/queries/earlier-releases.js'
import { type PackageStatus, TENANT_STATES } from '../../operations/queries/status.js'
import { Site } from '../../site/site.js'
import { packagesText } from '../../site/wording.js'
import { Card, Empty, Notice, States } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { Failures, UnreadSites } from '../parts/problems.js'
import { CatchUp } from '../parts/repair-buttons.js'
import { RunCard, Unended } from '../parts/run-view.js'
import { type Happening, whatIsHappening } from '../runs.js'
import { REFRESH, verdictOf } from '../verdict.js'
import type { Frame, Visit } from '../visit.js'
import { listRuns, Runs } from './history.js'
import { Rollouts } from './rollouts.js'

const FAILURES_SHOWN = 5
const RUNS_SHOWN = 5

export async function overview(visit: Visit): Promise<JSX.Element> {
  const { site, link } = visit
  // Read first, so that a run which has ended is never shown with the tenants of before its end.
  const happening = await whatIsHappening(visit)
  const { packages } = await site.status()
  const { runs } = await listRuns(visit, { limit: RUNS_SHOWN })
  const behind = tenantsBehind(packages)
  const hasPast = await Site.use(site, async (context) => {
    const kept: boolean[] = []
    for (const { id } of packages) kept.push((await earlierReleases(context, id)).length > 0)
    return kept
  })
  return (
    <Overview visit={visit} happening={happening} isSettled={behind === 0} isEmpty={packages.length === 0}>
      {packages.map((status, at) => (
        <PackageCard visit={visit} status={status} hasPast={hasPast[at]} />
      ))}
      {behind > 0 && happening.live.length === 0 && (
        <CatchUp visit={visit} tenant={null}>
          Preview bringing {count(behind, 'tenant')} up to date with {packagesText(packages)}
        </CatchUp>
      )}
      {runs.length > 0 && (
        <Card title="Latest runs" aside={<a href={link('/history')}>All runs</a>}>
          <Runs visit={visit} runs={runs} />
        </Card>
      )}
    </Overview>
  )
}

/** How many lag or have failed, in any package. */
export function tenantsBehind(packages: readonly PackageStatus[], except: readonly string[] = []): number {
  const behind = packages.flatMap(({ tenants }) => tenants.filter(({ state }) => ['lagging', 'failed'].includes(state)))
  return new Set(behind.flatMap(({ tenant }) => (except.includes(tenant) ? [] : tenant))).size
}

export async function fleetOverview(visit: Visit<Fleet>): Promise<JSX.Element> {
  const happening = await whatIsHappening(visit)
  const { packages, failures } = await visit.site.status()
  const isSettled = failures.length === 0 && packages.every(({ counts }) => counts.lagging + counts.failed === 0)
  const isEmpty = packages.length === 0 && failures.length === 0
  return (
    <Overview visit={visit} happening={happening} isSettled={isSettled} isEmpty={isEmpty}>
      <UnreadSites visit={visit} failures={failures} />
      {packages.map((status) => (
        <FleetPackageCard visit={visit} status={status} />
      ))}
    </Overview>
  )
}

interface OverviewProps {
  visit: Visit<Owner>
  happening: Happening
  /** Nobody lags, or has failed. */
  isSettled: boolean
  isEmpty: boolean
  children?: Child
}

function Overview({
  visit,
  happening: { live, above, last, ended },
  isSettled,
  isEmpty,
  children,
}: OverviewProps): JSX.Element {
  const { link } = visit
  // An upgrade that was not installed leaves everyone up to date with the old version, and must not pass for done.
  const tone = last && verdictOf(last, Date.now()).tone
  const isRefused = last?.record?.story.isRefused || last?.action?.body.error
  const isTroubled = last && (isRefused || (!isSettled && (tone === 'warn' || tone === 'bad')))
  return (
    <Page
      visit={visit}
      title="Overview"
      section="Overview"
      refresh={live.length + above.length > 0 ? REFRESH.live : REFRESH.idle}
    >
      <div>
        {above.map((run) => (
          <Unended run={run} link={visit.topLink}>
            <p>It is the whole fleet's.</p>
          </Unended>
        ))}
        {(live.length === 0 && isTroubled ? [last] : live).map((run) => (
          <RunCard visit={visit} run={run} />
        ))}
      </div>
      {isEmpty && (
        <Empty title="No package is installed">
          Build one with <code>seedkeep build</code>, and <a href={link('/upgrade')}>drop it in</a>.
        </Empty>
      )}
      {children}
      {ended.length > 0 && (
        <Card title="Latest rollouts" aside={<a href={link('/rollouts')}>All rollouts</a>}>
          <Rollouts visit={visit} rollouts={ended} />
        </Card>
      )}
    </Page>
  )
}

interface PackageProps {
  visit: Frame
  status: { id: string; version: string; mode?: string | null }
  size: number
  /** False where there is no release to go back to. */
  hasPast?: boolean
  children?: Child
}

function Package({ visit, status: { id, version, mode }, size, hasPast = true, children }: PackageProps): JSX.Element {
  const title = (
    <>
      <bdi>{id}</bdi> <span class="badge">{version}</span> {mode && <span class="badge">mode {mode}</span>}
    </>
  )
  const aside = (
    <>
      <span class="muted">{count(size, visit.unit)}</span>
      {visit.mayManage && hasPast && (
        <a class="button" href={visit.link('/rollback', { package: id })} aria-label={`Roll back ${id}`}>
          Roll back…
        </a>
      )}
    </>
  )
  return (
    <Card title={title} aside={aside}>
      {children}
    </Card>
  )
}

function PackageCard(props: { visit: Frame; status: PackageStatus; hasPast?: boolean }): JSX.Element {
  const { visit, status, hasPast } = props
  const { counts, tenants } = status
  const failures = tenants.flatMap(({ tenant, error }) =>
    error ? { tenant, error: { ...error, hint: undefined } } : [],
  )
  const states = TENANT_STATES.filter((state) => state !== 'purged' || counts.purged > 0)
  return (
    <Package visit={visit} status={status} size={tenants.length} hasPast={hasPast}>
      {tenants.length === 0 ? (
        <p class="muted">
          There are no tenants. <a href={visit.link('/global')}>See the global rows</a>.
        </p>
      ) : (
        <States
          counts={states.map((state) => [state, counts[state]])}
          href={(state) => visit.link('/tenants', { state })}
        />
      )}
      {failures.length > 0 && (
        <Notice tone="bad" title="Why they failed">
          <Failures visit={visit} failures={failures.slice(0, FAILURES_SHOWN)} total={failures.length} />
        </Notice>
      )}
    </Package>
  )
}

function FleetPackageCard({ visit, status }: { visit: Frame; status: FleetPackageStatus }): JSX.Element {
  const { counts, sites, version } = status
  const failures = sites.flatMap(({ site, error }) => (error ? { site, error } : []))
  return (
    <Package visit={visit} status={status} size={sites.length}>
      <States
        counts={SITE_STATES.map((state) => [state, counts[state]])}
        href={(state) => visit.link(SITE_PATH, { state })}
      />
      {counts.lagging + counts.failed > 0 && (
        <p class="muted">
          Each site has only its own version. To bring them all to {version},{' '}
          <a href={visit.link('/upgrade')}>drop that package in</a> again.
        </p>
      )}
      {failures.length > 0 && (
        <Notice tone="bad" title="Why they failed">
          <Failures visit={visit} failures={failures} />
        </Notice>
      )}
    </Package>
  )
}
