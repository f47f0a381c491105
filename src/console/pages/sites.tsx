import type { JSX } from 'hono/jsx/jsx-runtime'
import { count, figure } from '../../errors/wording.js'
import { hasHome } from '../../fleet/owner.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { type FleetPackageStatus, SITE_STATES } from '../../fleet/sites/status.js'
import { PAGE_SIZE, Page, siteLink, type Visit } from '../layout.js'
import { Badge, Bar, Card, Empty, More, Notice, Table, toneOf } from '../parts.js'
import { SiteFailures } from '../report.js'
import { openRollouts, RolloutCard } from './rollouts.js'

export async function fleetOverview(visit: Visit<Fleet>): Promise<JSX.Element> {
  const { site: fleet, link } = visit
  const { packages, failures, sites } = await fleet.status()
  const { rollouts, isLive } = (await hasHome(fleet)) ? await openRollouts(fleet) : { rollouts: [], isLive: false }
  return (
    <Page visit={visit} title="Overview" section="Overview" isLive={isLive}>
      {rollouts.map((rollout) => (
        <RolloutCard visit={visit} rollout={rollout} />
      ))}
      <SiteFailures title={`${count(sites.failed, 'site')} could not be read`} failures={failures} />
      {packages.length === 0 && (
        <Empty title="No package is installed">
          Build one with <code>seedkeep build</code>, and <a href={link('/upgrade')}>drop it in</a>.
        </Empty>
      )}
      {packages.map((status) => (
        <PackageCard visit={visit} status={status} />
      ))}
    </Page>
  )
}

function PackageCard({ visit: { link }, status }: { visit: Visit<Fleet>; status: FleetPackageStatus }): JSX.Element {
  const { id, version, counts, sites } = status
  const title = (
    <>
      <bdi>{id}</bdi> <span class="badge">{version}</span>
    </>
  )
  return (
    <Card title={title} aside={<span class="muted">{count(sites.length, 'site')}</span>}>
      <Bar parts={SITE_STATES.map((state) => [toneOf(state), counts[state]])} total={sites.length} />
      <ul class="legend">
        {SITE_STATES.map((state) => (
          <li class={toneOf(state)}>
            <a href={link('/sites', { state })}>
              <b>{figure(counts[state])}</b> {state}
            </a>
          </li>
        ))}
      </ul>
      <SiteFailures
        title="Why they failed"
        failures={sites.flatMap(({ site, error }) => (error ? { site, error } : []))}
      />
    </Card>
  )
}

/** Only the page's own sites are read, unless it picks them by their state. */
export async function sites(visit: Visit<Fleet>): Promise<JSX.Element> {
  const { c, site: fleet, link } = visit
  const { search = '', cursor } = c.req.query()
  const state = SITE_STATES.find((name) => name === c.req.query('state'))
  const named = (await fleet.sites()).filter((id) => id.toLowerCase().includes(search.trim().toLowerCase()))
  const start = (ids: string[]): number => (cursor === undefined ? 0 : ids.indexOf(cursor) + 1)
  const { packages, failures } = await fleet.status({
    sites: state ? named : named.slice(start(named), start(named) + PAGE_SIZE),
  })
  const standings = packages.map(({ sites }) => new Map(sites.map((one) => [one.site, one])))
  const all = named.filter((id) => !state || standings.some((own) => own.get(id)?.state === state))
  const shown = all.slice(start(all), start(all) + PAGE_SIZE)
  return (
    <Page visit={visit} title="Sites" section="Sites">
      <search>
        <form class="row filters" action={link('/sites')}>
          <input type="search" name="search" value={search} aria-label="Search by id" placeholder="Search by id" />
          <select name="state" aria-label="State">
            <option value="">Any state</option>
            {SITE_STATES.map((name) => (
              <option selected={name === state}>{name}</option>
            ))}
          </select>
          <button type="submit">Search</button>
        </form>
      </search>
      <SiteFailures title="Some sites could not be read" failures={failures} />
      {shown.length === 0 ? (
        <Notice tone="plain" title="No site matches" />
      ) : (
        <Card title={count(all.length, 'site')}>
          <Table label="Sites" head={['site', ...packages.map(({ id }) => ` ${id}`)]}>
            {shown.map((id) => (
              <tr>
                <th scope="row">
                  <a href={siteLink(visit, id, '/')}>{id}</a>
                </th>
                {standings.map((own) => (
                  <td>
                    <Badge state={own.get(id)?.state ?? 'unreachable'} />{' '}
                    <span class="muted">{own.get(id)?.version}</span>
                  </td>
                ))}
              </tr>
            ))}
          </Table>
        </Card>
      )}
      <More href={shown.at(-1) === all.at(-1) ? null : link('/sites', { search, state, cursor: shown.at(-1) })} />
    </Page>
  )
}
