import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { count, figure } from '../../errors/wording.js'
import { reachOf, type WatchedRollout } from '../../fleet/status.js'
import { OPEN_STATES } from '../../ledger/rollouts.js'
import type { PastRun } from '../../operations/queries/history.js'
import { countsText, packagesText, versionsText } from '../../site/wording.js'
import type { Happening } from '../runs.js'
import { type KnownRun, type Verdict, verdictOf } from '../verdict.js'
import type { Frame } from '../visit.js'
import { Badge, Bar, Button, Card, Notice } from './basics.js'
import { Failure, Failures, Problems, Words } from './problems.js'
import { asShown, splitSkipped } from './report.js'

const OPERATION_NAMES: Record<string, string> = {
  apply: 'Upgrade',
  addTenant: 'Sign-up',
  adopt: 'Adoption',
  rollback: 'Rollback',
}

function operationName(operation: string): string {
  return OPERATION_NAMES[operation] ?? operation.replace(/^./, (first) => first.toUpperCase())
}

export function runTitle({ action, record, rollout }: KnownRun): string {
  if (rollout) {
    const name = rollout.isRollback ? 'Rollback on workers' : 'Rollout'
    return `${name}: ${record ? versionsText(record) : packagesText(rollout.packages)}`
  }
  if (action) return action.body.title
  const { operation, tenant } = record as PastRun
  return `${operationName(operation)}: ${tenant ?? versionsText(record as PastRun)}`
}

/** How it stands, with who failed and what was left out. */
export function RunNotice({ visit, run, children }: { visit: Frame; run: KnownRun; children?: Child }): JSX.Element {
  const { action, record, rollout } = run
  const { tone, title, more } = verdictOf(run, Date.now())
  const { report, error } = action?.body ?? {}
  const failures = rollout?.failures ?? report?.failures ?? record?.story.failures ?? []
  const total = rollout ? reachOf(rollout).failed : (action?.body.failed ?? record?.failed ?? 0)
  const skipped = report ? splitSkipped(asShown(report).warnings).skipped : (record?.story.skipped ?? [])
  return (
    <>
      <Notice tone={tone} title={<Words text={title} />}>
        {children}
        {more && (
          <p>
            <Words text={more} />
          </p>
        )}
        {failures.length > 0 && <Failures visit={visit} failures={failures} total={total} />}
        {skipped.length > 0 && <Problems visit={visit} problems={skipped} />}
      </Notice>
      {error && <Failure error={error} />}
    </>
  )
}

/** How far it has got, where that is counted. */
export function RunProgress({ visit, run: { action, record, rollout } }: { visit: Frame; run: KnownRun }): JSX.Element {
  const reach = rollout ? reachOf(rollout) : action?.body.progress && { failed: 0, ...action.body.progress }
  const totals = (rollout ?? record ?? action?.body.report)?.totals
  const words = [
    reach
      ? `${figure(reach.done)} of ${count(reach.total, visit.unit)}`
      : record && `Rows changed in ${count(record.tenants, 'tenant')}`,
    reach?.failed && `${figure(reach.failed)} failed`,
    totals && countsText(totals),
  ]
  const failed = reach?.failed || Math.min(reach?.done ?? 0, record?.failed ?? 0)
  return (
    <div class="progress">
      {reach && (
        <Bar
          parts={[
            ['good', reach.done - failed],
            ['bad', failed],
          ]}
          total={reach.total}
        />
      )}
      <p class="muted">{words.filter(Boolean).join(' · ')}</p>
      {rollout && <p class="muted">{canaryText(rollout)}</p>}
    </div>
  )
}

function canaryText(rollout: WatchedRollout): string {
  const { canary, isInCanary, state, maxFailures } = rollout
  const { unit, total, done } = reachOf(rollout)
  const limit = maxFailures === null ? '' : ` It halts once more than ${count(maxFailures, unit)} have failed.`
  const size = `canary of ${count(canary, unit)}`
  if (canary === 0) return `It has no canary.${limit}`
  if (!OPEN_STATES.includes(state)) return `It had a ${size}.`
  if (isInCanary) return `Stage 1 of 2: the ${size} goes first, and the others wait.${limit}`
  const stage = state === 'running' ? 'is under way' : 'is on hold'
  return `The ${size} has had its turn. Stage 2 of 2 ${stage}, with ${count(total - done, unit)} to go.${limit}`
}

/** The buttons that steer a rollout. They come back to the page `from`. */
export function Steering(props: {
  visit: Frame
  rollout: WatchedRollout
  from: 'overview' | 'run'
}): JSX.Element | null {
  const { visit, rollout, from } = props
  if (!visit.mayManage) return null
  const { id, state, mayRetry } = rollout
  const { failed } = reachOf(rollout)
  const isOpen = OPEN_STATES.includes(state)
  const button = (action: string, text: string, more = {}): JSX.Element => (
    <Button to={visit.link(`/rollout/${action}`)} values={{ id, from, failed: String(failed), ...more }}>
      {text}
    </Button>
  )
  return (
    <>
      {state === 'running' && button('pause', 'Pause')}
      {isOpen && state !== 'running' && button('resume', 'Resume')}
      {mayRetry && state !== 'running' && button('resume', 'Retry the failed', { retryFailed: 'yes' })}
      {isOpen && (
        <a class="button" href={visit.link('/cancel', { id })}>
          Cancel…
        </a>
      )}
    </>
  )
}

export function StateBadge({ verdict: { state, tone } }: { verdict: Verdict }): JSX.Element {
  return <Badge state={state} tone={tone} />
}

/** A run in short, for the overview. */
export function RunCard({ visit, run }: { visit: Frame; run: KnownRun }): JSX.Element {
  const title = (
    <>
      <a href={visit.link('/run', { id: run.id })}>{runTitle(run)}</a>{' '}
      <StateBadge verdict={verdictOf(run, Date.now())} />
    </>
  )
  return (
    <Card title={title} aside={run.rollout && <Steering visit={visit} rollout={run.rollout} from="overview" />}>
      <RunProgress visit={visit} run={run} />
      <RunNotice visit={visit} run={run} />
    </Card>
  )
}

/** For a preview: the runs that have not ended, which this one would not wait for. */
export function Meanwhile({ visit, happening: { live, above } }: { visit: Frame; happening: Happening }): JSX.Element {
  const notice = (run: KnownRun, link: Frame['link']): JSX.Element => (
    <Unended run={run} link={link}>
      {run.rollout && <p>This run goes ahead of it, whatever its canary or a pause would hold back.</p>}
    </Unended>
  )
  return (
    <>
      {live.map((run) => notice(run, visit.link))}
      {above.map((run) => notice(run, visit.topLink))}
    </>
  )
}

export function Unended({
  run,
  link,
  children,
}: {
  run: KnownRun
  link: Frame['link']
  children?: Child
}): JSX.Element {
  const title = (
    <>
      <a href={link('/run', { id: run.id })}>{runTitle(run)}</a> has not ended{' '}
      <StateBadge verdict={verdictOf(run, Date.now())} />
    </>
  )
  return (
    <Notice tone="warn" title={title}>
      {children}
    </Notice>
  )
}

/** For the page that a form leads to when it is sent again. */
export function Repeated({ visit }: { visit: Frame }): JSX.Element {
  const title = 'That form had been sent before, so nothing was done now. This is what it did then.'
  return <>{visit.c.req.query('again') && <Notice tone="warn" title={title} />}</>
}
