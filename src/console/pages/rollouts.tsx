import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import { count, figure, quoted } from '../../errors/wording.js'
import { ROLLOUT_ACTIONS, type RolloutAction } from '../../fleet/control.js'
import type { Owner } from '../../fleet/owner.js'
import { reachOf, type WatchedRollout, watchRollouts } from '../../fleet/status.js'
import { pageOfRuns } from '../../http/paging.js'
import { OPEN_STATES } from '../../ledger/rollouts.js'
import { text } from '../../operations/options.js'
import { notFound } from '../../operations/selection.js'
import { formOf, queryOf } from '../form.js'
import { Card, Empty, Fields, Notice, Time } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, Pager } from '../parts/pager.js'
import { Go } from '../parts/preview.js'
import { RunProgress, runTitle, StateBadge } from '../parts/run-view.js'
import { Count, Table } from '../parts/table.js'
import { verdictOf } from '../verdict.js'
import type { Answer, Frame, Visit } from '../visit.js'

export async function rollouts(visit: Visit<Owner>): Promise<JSX.Element> {
  const { cursor } = queryOf(visit, z.object({ cursor: text.optional() }))
  const { items, next } = await pageOfRuns((filter) => watchRollouts(visit.site, filter), { cursor, limit: PAGE_SIZE })
  return (
    <Page visit={visit} title="Rollouts" section="History">
      {items.length === 0 ? (
        <Empty title="There has been no rollout">An upgrade's preview can hand its run to workers.</Empty>
      ) : (
        <Card>
          <Rollouts visit={visit} rollouts={items} />
        </Card>
      )}
      <Pager visit={visit} path="/rollouts" next={next} />
    </Page>
  )
}

export function Rollouts({ visit, rollouts }: { visit: Frame; rollouts: readonly WatchedRollout[] }): JSX.Element {
  const rows = rollouts.map((rollout) => {
    const [run, { done, failed, total }] = [{ id: rollout.id, rollout }, reachOf(rollout)]
    return [
      <a href={visit.link('/run', { id: run.id })}>{runTitle(run)}</a>,
      <Time at={rollout.at} />,
      <StateBadge verdict={verdictOf(run, Date.now())} />,
      <Count amount={done - failed} />,
      <Count amount={failed} tone="bad" />,
      <Count amount={total - done} tone="warn" />,
    ]
  })
  const counts = [`${visit.unit}s done`, 'failed', 'not reached'].map((numbers) => ({ numbers }))
  return <Table label="Rollouts" head={['rollout', 'begun', 'state', ...counts]} rows={rows} />
}

async function findRollout({ site }: Visit<Owner>, id: string): Promise<WatchedRollout> {
  const [rollout] = await watchRollouts(site, { id })
  if (!rollout) throw notFound(`There is no rollout ${quoted(id)}.`)
  return rollout
}

export async function askToCancel(visit: Visit<Owner>): Promise<Answer> {
  const { c, link, unit } = visit
  const { id } = queryOf(visit, z.object({ id: text }))
  const rollout = await findRollout(visit, id)
  if (!OPEN_STATES.includes(rollout.state)) return c.redirect(link('/run', { id }), 303)
  const { done, total } = reachOf(rollout)
  return (
    <Page visit={visit} title="Cancel this rollout?" section="Overview" lead={runTitle({ id, rollout })}>
      <Card>
        <RunProgress visit={visit} run={{ id, rollout }} />
      </Card>
      <Notice tone="warn" title="It cannot be resumed, and it takes nothing back">
        <p>
          Each {unit} stays as it is: {figure(done)} that it has reached, and {figure(total - done)} that it has not.
          {unit === 'tenant' && ' The version stays installed, and sign-ups get it.'} To withdraw a version, use “Roll
          back” on the overview.
        </p>
      </Notice>
      <form class="row" method="post" action={link('/rollout/cancel')}>
        <Fields values={{ id, from: 'run' }} />
        <Go>Cancel the rollout</Go>
        <a class="button" href={link('/run', { id })}>
          Leave it as it is
        </a>
      </form>
    </Page>
  )
}

const steeringForm = z.object({
  id: text,
  from: text.optional(),
  retryFailed: text.optional(),
  /** How many had failed, as the page showed it. */
  failed: z.coerce.number().optional(),
})

export async function steerRollout(visit: Visit<Owner>, action: RolloutAction): Promise<Response> {
  const { c, site, link } = visit
  const { id, from, retryFailed, failed: seen } = await formOf(visit, steeringForm)
  // To resume is to accept the failures so far.
  const { failed, unit } = reachOf(await findRollout(visit, id))
  if (action === ROLLOUT_ACTIONS.resume && seen !== undefined && failed > seen)
    throw new SeedkeepError(
      'CONFIRMATION_REQUIRED',
      `It was not resumed: ${count(failed - seen, `more ${unit}`)} failed than your page showed. Look at it again.`,
    )
  await action(site, id, { retryFailed: retryFailed !== undefined })
  return c.redirect(from === 'run' ? link('/run', { id }) : link('/'), 303)
}
