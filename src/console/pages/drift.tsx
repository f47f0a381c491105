import type { JSX } from 'hono/jsx/jsx-runtime'
import { keyLabel } from '../../catalog/keys.js'
import { count } from '../../errors/wording.js'
import type { DriftRow } from '../../operations/queries/drift.js'
import { PAGE_SIZE, Page, type Visit } from '../layout.js'
import { Action, Badge, Bar, Card, CellValue, Count, Empty, More, Table } from '../parts.js'

const SUMMARY_SHOWN = 25

export async function changes(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const { object, cursor } = c.req.query()
  const { tenants, summary, rows, next } = await site.drift({ object, cursor, limit: PAGE_SIZE })
  const lead = `What customers have changed, across ${count(tenants, 'tenant')}. A value that many of them change may be the wrong default.`
  return (
    <Page visit={visit} title={object ? `Changes to ${object}` : 'Changes'} section="Changes" lead={lead}>
      {rows.length === 0 && <Empty title="Nothing is edited or deleted">Every seeded row is as it was shipped.</Empty>}
      {summary.length > 0 && (
        <Card title="Changed most" aside={object && <a href={link('/changes')}>All objects</a>}>
          <Table label="Changed most" head={['object', 'key', 'column', '#tenants', 'share']}>
            {summary.slice(0, SUMMARY_SHOWN).map((item) => (
              <tr>
                <td>
                  <a href={link('/changes', { object: item.object })}>{item.object}</a>
                </td>
                <th scope="row">{keyLabel(item.key)}</th>
                <td>{item.column === null ? <Badge state="deleted" /> : <code>{item.column}</code>}</td>
                <Count amount={item.tenants} />
                <td class="share">
                  <Bar parts={[['good', item.tenants]]} total={tenants} />
                  {item.tenants * 100 < tenants ? '<1' : Math.round((100 * item.tenants) / tenants)}%
                </td>
              </tr>
            ))}
          </Table>
        </Card>
      )}
      {rows.length > 0 && (
        <Card title="Row by row">
          <Table label="Row by row" head={['tenant', 'object', 'key', 'state', 'now']}>
            {rows.map(({ tenant, object, key, state, cells }) => (
              <tr>
                <td>
                  {tenant === null ? (
                    <span class="muted">global</span>
                  ) : (
                    <a href={link('/tenant', { id: tenant })}>{tenant}</a>
                  )}
                </td>
                <td>{object}</td>
                <th scope="row">{keyLabel(key)}</th>
                <td>
                  <Badge state={state} />
                </td>
                <td>
                  {cells.map(({ column, current }) => (
                    <div class="now">
                      <code>{column}</code> <CellValue value={current} />
                    </div>
                  ))}
                </td>
              </tr>
            ))}
          </Table>
        </Card>
      )}
      <More href={next && link('/changes', { object, cursor: next })} />
    </Page>
  )
}

/** One tenant's rows, with what was shipped beside what is there. */
export function DriftRows({
  visit: { link, mayManage },
  rows,
}: {
  visit: Visit
  rows: readonly DriftRow[]
}): JSX.Element {
  return (
    <>
      {rows.map(({ tenant, package: id, object, key, state, dropped, cells }) => {
        const name = `${object} ${keyLabel(key)}`
        // A form would change the line breaks in a key.
        const row = JSON.stringify({ tenant, package: id, object, key })
        const repair = (operation: string, text: string, column?: string): JSX.Element | false =>
          mayManage &&
          !dropped && (
            <Action
              to={link(`/${operation}`)}
              values={{ row, column }}
              label={`${text}: ${column ? `${column} of ` : ''}${name}`}
            >
              {text}
            </Action>
          )
        const title = (
          <>
            <span class="muted">{object}</span> <bdi>{keyLabel(key)}</bdi> <Badge state={state} />
            {dropped && <span class="muted"> no longer shipped</span>}
          </>
        )
        return (
          <Card
            title={title}
            aside={
              state === 'deleted' ? repair('reseed', 'Reseed') : cells.length > 1 && repair('revert', 'Revert all')
            }
          >
            {cells.map(({ column, shipped, current, conflict, overlaps }) => (
              <div class="cell">
                <div>
                  <code>{column}</code>
                  {conflict && <small>The author changed {overlaps?.join(', ') ?? 'it'} too</small>}
                </div>
                <div class="side">
                  <small>Shipped</small>
                  <CellValue value={shipped} />
                </div>
                <div class="side current">
                  <small>Current</small>
                  <CellValue value={current} />
                </div>
                {repair('revert', 'Revert', column)}
              </div>
            ))}
          </Card>
        )
      })}
    </>
  )
}
