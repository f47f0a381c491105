import type { JSX } from 'hono/jsx/jsx-runtime'
import { count, figure } from '../../errors/wording.js'
import { type PackageStatus, TENANT_STATES } from '../../operations/queries/status.js'
import { Page, type Visit } from '../layout.js'
import { Action, Bar, Card, Empty, Notice, Problems, toneOf } from '../parts.js'
import { Runs } from './history.js'
import { openRollouts, RolloutCard } from './rollouts.js'

const FAILURES_SHOWN = 5

export async function overview(visit: Visit): Promise<JSX.Element> {
  const { site, link } = visit
  const [{ packages }, runs] = [await site.status(), await site.history({ limit: 5 })]
  const { rollouts, isLive } = await openRollouts(site)
  const isBehind = packages.some(({ counts }) => counts.lagging + counts.failed > 0)
  return (
    <Page visit={visit} title="Overview" section="Overview" isLive={isLive}>
      {rollouts.map((rollout) => (
        <RolloutCard visit={visit} rollout={rollout} />
      ))}
      {packages.length === 0 && (
        <Empty title="No package is installed">
          Build one with <code>seedkeep build</code>, and <a href={link('/upgrade')}>drop it in</a>.
        </Empty>
      )}
      {packages.map((status) => (
        <PackageCard visit={visit} status={status} />
      ))}
      {isBehind && rollouts.length === 0 && (
        <Action to={link('/upgrade/preview')} values={{ installed: 'yes' }}>
          Preview bringing every tenant up to date
        </Action>
      )}
      {runs.length > 0 && (
        <Card title="Latest runs" aside={<a href={link('/history')}>All runs</a>}>
          <Runs visit={visit} runs={runs} />
        </Card>
      )}
    </Page>
  )
}

function PackageCard({ visit: { link }, status }: { visit: Visit; status: PackageStatus }): JSX.Element {
  const { id, version, mode, counts, tenants } = status
  const failures = tenants.flatMap(({ tenant, error }) => (error ? [{ ...error, tenant, hint: undefined }] : []))
  const title = (
    <>
      <bdi>{id}</bdi> <span class="badge">{version}</span> {mode && <span class="badge">mode {mode}</span>}
    </>
  )
  return (
    <Card title={title} aside={<span class="muted">{count(tenants.length, 'tenant')}</span>}>
      <Bar parts={TENANT_STATES.map((state) => [toneOf(state), counts[state]])} total={tenants.length} />
      <ul class="legend">
        {TENANT_STATES.filter((state) => state !== 'purged' || counts.purged > 0).map((state) => (
          <li class={toneOf(state)}>
            <a href={link('/tenants', { state })}>
              <b>{figure(counts[state])}</b> {state}
            </a>
          </li>
        ))}
      </ul>
      {failures.length > 0 && (
        <Notice
          tone="bad"
          title={failures.length > FAILURES_SHOWN ? `Why the first ${FAILURES_SHOWN} failed` : 'Why they failed'}
        >
          <Problems problems={failures.slice(0, FAILURES_SHOWN)} />
        </Notice>
      )}
    </Card>
  )
}
