import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { count, quoted } from '../../errors/wording.js'
import type { Owner } from '../../fleet/owner.js'
import { timeOf } from '../../ledger/runs.js'
import { text } from '../../operations/options.js'
import type { RecordedRun } from '../../operations/queries/history.js'
import { notFound } from '../../operations/selection.js'
import { queryOf } from '../form.js'
import { Card, Notice, Time } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { asShown, Rows, splitSkipped, Totals, Warnings } from '../parts/report.js'
import { Repeated, RunNotice, RunProgress, runTitle, Steering } from '../parts/run-view.js'
import { knownRuns } from '../runs.js'
import { type KnownRun, refreshFor } from '../verdict.js'
import { type Frame, tenantLink, type Visit } from '../visit.js'

/** One run, whichever door it came through. Opening it only reads. */
export async function run(visit: Visit<Owner>): Promise<JSX.Element> {
  const { id } = queryOf(visit, z.object({ id: text }))
  const [known] = await knownRuns(visit, [id])
  if (!known) throw notFound(`There is no run ${quoted(id)}.`, 'History lists those that are kept.')
  const { action, record, rollout } = known
  const report = action?.body.report && asShown(action.body.report)
  const totals = (rollout ?? report ?? record)?.totals
  const actor = action?.body.actor ?? record?.actor
  const lead = (
    <>
      Run {id}, begun <Time at={new Date(timeOf(id)).toISOString()} seconds />
      {actor && ` by ${actor}`}
    </>
  )
  const warnings = [...splitSkipped(report?.warnings ?? []).warnings, ...(rollout?.warnings ?? [])]
  return (
    <Page visit={visit} title={runTitle(known)} section="History" lead={lead} refresh={refreshFor(known, Date.now())}>
      <Repeated visit={visit} />
      <RunNotice visit={visit} run={known} />
      {record && <Undoings visit={visit} record={record} />}
      {(rollout || (!report && (record?.finished === false || action?.body.progress))) && (
        <Card title="Progress" aside={rollout && <Steering visit={visit} rollout={rollout} from="run" />}>
          <RunProgress visit={visit} run={known} />
        </Card>
      )}
      {totals && Object.values(totals).some(Boolean) && <Totals totals={totals} />}
      {report && !rollout && <Rows visit={visit} datasets={report.datasets} />}
      <Warnings visit={visit} warnings={warnings} />
      <Onward visit={visit} run={known} />
    </Page>
  )
}

function Undoings({ visit: { link }, record }: { visit: Frame; record: RecordedRun }): JSX.Element {
  const { undid, undoneBy, story } = record
  const runs = (ids: string[]): JSX.Element[] =>
    ids.map((id, at) => (
      <>
        {at > 0 && ', '}
        <a href={link('/run', { id })}>{id}</a>
      </>
    ))
  return (
    <>
      {undid.length > 0 && <p class="aside">It takes back run {runs(undid)}.</p>}
      {undoneBy.length > 0 && (
        <Notice
          tone="warn"
          title={
            <>
              It has since been taken back{story.isUndoneInPart && ' in part'}, by run {runs(undoneBy)}
            </>
          }
        />
      )}
    </>
  )
}

function Onward({ visit, run: { id, record } }: { visit: Frame; run: KnownRun }): JSX.Element {
  const { link, mayManage } = visit
  return (
    <div class="row">
      <a class="button" href={link('/')}>
        Go to the overview
      </a>
      {record?.tenant && (
        <a class="button" href={tenantLink(visit, undefined, record.tenant)}>
          Go to the tenant
        </a>
      )}
      {mayManage && record && record.journaled > 0 && (
        <a class="button" href={link('/undo', { run: id })}>
          Undo {count(record.journaled, 'row')}…
        </a>
      )}
    </div>
  )
}
