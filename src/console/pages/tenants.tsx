import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import { pageOfTenants, standingsOf } from '../../http/paging.js'
import { TENANT_STATES, type TenantStatus } from '../../operations/queries/status.js'
import { Badge, Card, Choice, Empty, Filters } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, Pager } from '../parts/pager.js'
import { Table } from '../parts/table.js'
import type { Visit } from '../visit.js'

export async function tenants(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const { search, cursor } = c.req.query()
  const state = TENANT_STATES.find((name) => name === c.req.query('state'))
  const { packages } = await site.status()
  const all =
    packages.length > 0 ? standingsOf(packages, state) : (await site.tenants()).map(({ id }) => ({ id, standings: [] }))
  const { items, next, total } = pageOfTenants(all, { search: search?.trim(), cursor, limit: PAGE_SIZE })
  const rows = items.map(({ id, standings }) => [
    <a href={link('/tenant', { id })}>{id}</a>,
    ...standings.map((standing, at) => <Standing standing={standing} installed={packages[at]?.version} />),
  ])
  const lead = (
    <>
      What they all share is among the <a href={link('/global')}>global rows</a>.
    </>
  )
  return (
    <Page visit={visit} title="Tenants" section="Tenants" lead={lead}>
      <Filters to={link('/tenants')} search={{ name: 'search', label: 'Search by id', value: search }}>
        <Choice name="state" label="State" any="Any state" options={TENANT_STATES} chosen={state} />
      </Filters>
      {items.length > 0 ? (
        <Card title={count(total, 'tenant')}>
          <Table label="Tenants" head={['tenant', ...packages.map(({ id }) => id)]} rows={rows} />
        </Card>
      ) : search || state || cursor ? (
        <Empty title="No tenant matches">
          Try a part of its id, or <a href={link('/tenants')}>list them all</a>.
        </Empty>
      ) : (
        <Empty title="There are no tenants yet">
          They appear as they sign up, or with <code>seedkeep tenant add</code>.
        </Empty>
      )}
      <Pager visit={visit} path="/tenants" query={{ search, state }} next={next} />
    </Page>
  )
}

/** A package's content can change while its version stays. */
export function Standing(props: { standing: TenantStatus; installed: string | undefined }): JSX.Element {
  const { state, version } = props.standing
  const isEarlier = state === 'lagging' && version === props.installed
  return (
    <>
      <Badge state={state} />{' '}
      <span class="muted">{isEarlier ? `an earlier ${version}` : (version ?? 'never seeded')}</span>
    </>
  )
}
