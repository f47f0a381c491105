import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import { pageOfRuns } from '../../http/paging.js'
import type { PastRun } from '../../operations/queries/history.js'
import { countsText, packagesText } from '../../site/wording.js'
import { PAGE_SIZE, Page, type Visit } from '../layout.js'
import { Card, Count, Empty, More, Table, Time } from '../parts.js'

export async function history(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const { items, next } = await pageOfRuns((filter) => site.history(filter), {
    cursor: c.req.query('cursor'),
    limit: PAGE_SIZE,
  })
  const lead =
    'Every run that changed something. Undo puts back the customer values and rows that a run overwrote or deleted.'
  return (
    <Page visit={visit} title="History" section="History" lead={lead}>
      {items.length === 0 ? (
        <Empty title="No run has changed anything yet">Installs, upgrades, sign-ups and repairs are listed here.</Empty>
      ) : (
        <Card>
          <Runs visit={visit} runs={items} />
        </Card>
      )}
      <More href={next && link('/history', { cursor: next })} />
    </Page>
  )
}

export function Runs({ visit: { link, mayManage }, runs }: { visit: Visit; runs: readonly PastRun[] }): JSX.Element {
  return (
    <Table label="Runs" head={['when', 'run', 'package', '#tenants', 'rows', 'can be put back']}>
      {runs.map(({ id, at, operation, actor, packages, tenants, totals, journaled }) => (
        <tr>
          <td>
            <Time at={at} />
            <small>{id}</small>
          </td>
          <td>
            <b>{operation}</b>
            {actor && <small>{actor}</small>}
          </td>
          <td>{packagesText(packages)}</td>
          <Count amount={tenants} />
          <td>{countsText(totals) || <span class="muted">none changed</span>}</td>
          <td>
            {journaled === 0 && <span class="muted">nothing</span>}
            {journaled > 0 && !mayManage && count(journaled, 'row')}
            {journaled > 0 && mayManage && (
              <a class="button" href={link('/undo', { run: id })}>
                Undo {count(journaled, 'row')}…
              </a>
            )}
          </td>
        </tr>
      ))}
    </Table>
  )
}
