import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import type { Fleet } from '../../fleet/sites/fleet.js'
import { SITE_STATES } from '../../fleet/sites/status.js'
import { SITE_PATH } from '../../http/door.js'
import { Badge, Card, Choice, Empty, Filters } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, Pager } from '../parts/pager.js'
import { UnreadSites } from '../parts/problems.js'
import { Table } from '../parts/table.js'
import { siteLink, type Visit } from '../visit.js'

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
  const rows = shown.map((id) => [
    <a href={siteLink(visit, id, '/')}>{id}</a>,
    ...standings.map((own) => (
      <>
        <Badge state={own.get(id)?.state ?? 'unreachable'} /> <span class="muted">{own.get(id)?.version}</span>
      </>
    )),
  ])
  const next = shown.at(-1) === all.at(-1) ? null : (shown.at(-1) ?? null)
  return (
    <Page visit={visit} title="Sites" section="Sites">
      <Filters to={link(SITE_PATH)} search={{ name: 'search', label: 'Search by id', value: search }}>
        <Choice name="state" label="State" any="Any state" options={SITE_STATES} chosen={state} />
      </Filters>
      <UnreadSites visit={visit} failures={failures} />
      {shown.length === 0 ? (
        <Empty title="No site matches">
          Try a part of its id, or <a href={link(SITE_PATH)}>list them all</a>.
        </Empty>
      ) : (
        <Card title={count(all.length, 'site')}>
          <Table label="Sites" head={['site', ...packages.map(({ id }) => id)]} rows={rows} />
        </Card>
      )}
      <Pager visit={visit} path={SITE_PATH} query={{ search, state }} next={next} />
    </Page>
  )
}
