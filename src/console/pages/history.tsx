import type { JSX } from 'hono/jsx/jsx-runtime'
import { count } from '../../errors/wording.js'
import { pageOfRuns } from '../../http/paging.js'
import type { PastRun } from '../../operations/queries/history.js'
import { countsText, runText, runTroubles, versionsText } from '../../site/wording.js'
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
      {runs.map((run) => (
        <tr>
          <td>
            <Time at={run.at} />
            <small>{run.id}</small>
          </td>
          <td>
            <b>{runText(run)}</b>
            {run.actor && <small>{run.actor}</small>}
          </td>
          <td>{versionsText(run)}</td>
          <Count amount={run.tenants} />
          <td>
            {countsText(run.totals) || <span class="muted">none changed</span>}
            {runTroubles(run).map((trouble) => (
              <small>{trouble}</small>
            ))}
          </td>
          <td>
            {run.journaled === 0 && <span class="muted">nothing</span>}
            {run.journaled > 0 && !mayManage && count(run.journaled, 'row')}
            {run.journaled > 0 && mayManage && (
              <a class="button" href={link('/undo', { run: run.id })}>
                Undo {count(run.journaled, 'row')}…
              </a>
            )}
          </td>
        </tr>
      ))}
    </Table>
  )
}
