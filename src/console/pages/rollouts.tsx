import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { count, figure } from '../../errors/wording.js'
import type { RolloutAction } from '../../fleet/control.js'
import type { Owner } from '../../fleet/owner.js'
import { type AnyRollout, listRollouts, reachOf } from '../../fleet/status.js'
import { OPEN_STATES } from '../../ledger/rollouts.js'
import { text } from '../../operations/options.js'
import { countsText, packagesText } from '../../site/wording.js'
import { formOf } from '../form.js'
import type { Frame, Visit } from '../layout.js'
import { Action, Badge, Bar, Card, Notice } from '../parts.js'

/** `isLive`: one of them is getting on, so the page is to reload. */
export async function openRollouts(owner: Owner): Promise<{ rollouts: AnyRollout[]; isLive: boolean }> {
  const rollouts = (await listRollouts(owner, { limit: 20 })).filter(({ state }) => OPEN_STATES.includes(state))
  return { rollouts, isLive: rollouts.some(({ state, workers }) => state === 'running' && workers > 0) }
}

export async function steerRollout(visit: Visit<Owner>, action: RolloutAction): Promise<Response> {
  const { c, site, link } = visit
  const { id, retryFailed } = await formOf(visit, z.object({ id: text, retryFailed: text.optional() }))
  await action(site, id, { retryFailed: retryFailed !== undefined })
  return c.redirect(link('/'), 303)
}

export function RolloutCard({
  visit: { link, mayManage },
  rollout,
}: {
  visit: Frame
  rollout: AnyRollout
}): JSX.Element {
  const { id, state, packages, totals, workers, reason } = rollout
  const { unit, total, done, failed } = reachOf(rollout)
  const button = (action: string, text: string, more = {}): JSX.Element => (
    <Action to={link(`/rollout/${action}`)} values={{ id, ...more }}>
      {text}
    </Action>
  )
  const title = (
    <>
      Rollout of {packagesText(packages)} <Badge state={state} />
    </>
  )
  const buttons = [
    state === 'running' ? button('pause', 'Pause') : button('resume', 'Resume'),
    state !== 'running' && failed > 0 && button('resume', 'Retry the failed', { retryFailed: 'yes' }),
    button('cancel', 'Cancel'),
  ]
  return (
    <Card title={title} aside={mayManage && buttons}>
      <Bar
        parts={[
          ['good', done - failed],
          ['bad', failed],
        ]}
        total={total}
      />
      <p class="muted">
        {[`${figure(done)} of ${count(total, unit)}`, count(workers, 'worker'), countsText(totals)]
          .filter(Boolean)
          .join(' · ')}
      </p>
      {reason && <Notice tone="bad" title={reason} />}
      {state === 'running' && workers === 0 && (
        <Notice tone="warn" title="No worker is running">
          <p>
            Start one or more with <code>seedkeep worker</code>.
          </p>
        </Notice>
      )}
    </Card>
  )
}
