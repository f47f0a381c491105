import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import { pageOfTenants, standingsOf } from '../../http/paging.js'
import { TENANT_STATES, type TenantStatus } from '../../operations/queries/status.js'
import { PAGE_SIZE, Page, type Visit } from '../layout.js'
import { Badge, Card, Empty, More, Notice, Problems, Table } from '../parts.js'
import { DriftRows } from './drift.js'
import { lastOutcome } from './repair.js'

export async function tenants(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const { search, cursor } = c.req.query()
  const state = TENANT_STATES.find((name) => name === c.req.query('state'))
  const { packages } = await site.status()
  const all =
    packages.length > 0 ? standingsOf(packages, state) : (await site.tenants()).map(({ id }) => ({ id, standings: [] }))
  const { items, next, total } = pageOfTenants(all, { search: search?.trim(), cursor, limit: PAGE_SIZE })
  return (
    <Page visit={visit} title="Tenants" section="Tenants">
      <search>
        <form class="row filters" action={link('/tenants')}>
          <input type="search" name="search" value={search} aria-label="Search by id" placeholder="Search by id" />
          <select name="state" aria-label="State">
            <option value="">Any state</option>
            {TENANT_STATES.map((name) => (
              <option selected={name === state}>{name}</option>
            ))}
          </select>
          <button type="submit">Search</button>
        </form>
      </search>
      {items.length > 0 && (
        <Card title={count(total, 'tenant')}>
          <Table label="Tenants" head={['tenant', ...packages.map(({ id }) => ` ${id}`)]}>
            {items.map(({ id, standings }) => (
              <tr>
                <th scope="row">
                  <a href={link('/tenant', { id })}>{id}</a>
                </th>
                {standings.map((standing, at) => (
                  <td>
                    <Standing standing={standing} installed={packages[at]?.version} />
                  </td>
                ))}
              </tr>
            ))}
          </Table>
        </Card>
      )}
      {items.length === 0 && (search || state) && (
        <Empty title="No tenant matches">
          Try a part of its id, or <a href={link('/tenants')}>list them all</a>.
        </Empty>
      )}
      {items.length === 0 && !search && !state && (
        <Empty title="There are no tenants yet">
          They appear as they sign up, or with <code>seedkeep tenant add</code>.
        </Empty>
      )}
      <More href={next && link('/tenants', { search, state, cursor: next })} />
    </Page>
  )
}

/** A package's content can change while its version stays. */
function Standing({
  standing: { state, version },
  installed,
}: {
  standing: TenantStatus
  installed: string | undefined
}): JSX.Element {
  const isEarlier = state === 'lagging' && version === installed
  return (
    <>
      <Badge state={state} />{' '}
      <span class="muted">{isEarlier ? `an earlier ${version}` : (version ?? 'never seeded')}</span>
    </>
  )
}

export async function tenant(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const { id = '', cursor } = c.req.query()
  const { packages } = await site.status({ tenant: id })
  const { rows, next } = await site.drift({ tenant: id, cursor, limit: PAGE_SIZE })
  const standings = packages.flatMap((status) =>
    status.tenants.map((standing) => ({ ...standing, id: status.id, installed: status.version })),
  )
  const failures = standings.flatMap(({ error }) => (error ? [{ ...error, tenant: undefined }] : []))
  const lead = standings.map((standing) => (
    <span class="standing">
      <bdi>{standing.id}</bdi> <Standing standing={standing} installed={standing.installed} />
    </span>
  ))
  return (
    <Page visit={visit} title={id} section="Tenants" lead={lead}>
      {await lastOutcome(visit)}
      {failures.length > 0 && (
        <Notice tone="bad" title="Its last run failed">
          <Problems problems={failures} />
        </Notice>
      )}
      {rows.length > 0 && standings.some(({ state }) => state === 'lagging' || state === 'failed') && (
        <Notice tone="warn" title="Reverting or reseeding a row also brings this tenant up to the installed version" />
      )}
      {rows.length === 0 ? (
        <Empty title="Nothing is edited or deleted">This tenant has left every seeded row as it was shipped.</Empty>
      ) : (
        <DriftRows visit={visit} rows={rows} />
      )}
      <More href={next && link('/tenant', { id, cursor: next })} />
    </Page>
  )
}
