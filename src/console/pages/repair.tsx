import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { count } from '../../errors/wording.js'
import { checked, keySchema, text } from '../../operations/options.js'
import { countsText, titleOf } from '../../site/wording.js'
import { tryJson } from '../../table/encode.js'
import { formOf } from '../form.js'
import { Page, type Visit } from '../layout.js'
import { Empty, Fields, Notice } from '../parts.js'
import { Consent, Finished, ReportView } from '../report.js'

const rowSchema = z.object({ tenant: text, package: text, object: text, key: keySchema })

export async function repairRow(visit: Visit, operation: 'revert' | 'reseed'): Promise<JSX.Element | Response> {
  const { c, site, link, actor } = visit
  const form = await formOf(visit, z.object({ row: text, column: text.optional() }))
  const { tenant, package: id, object, key } = checked(rowSchema, tryJson(form.row), 'form.row')
  const options = { tenants: [tenant], object, key, actor }
  const report = await (operation === 'reseed'
    ? site.reseed(id, options)
    : site.revert(id, { ...options, columns: form.column === undefined ? undefined : [form.column] }))
  if (report.run && report.ok && report.warnings.length === 0)
    return c.redirect(link('/tenant', { id: tenant, run: report.run }), 303)
  return (
    <Result
      visit={visit}
      title={operation === 'revert' ? 'Revert' : 'Reseed'}
      report={report}
      back={link('/tenant', { id: tenant })}
    />
  )
}

/** What the run in the address did. It is read from the history, so that no link can make it up. */
export async function lastOutcome({ c, site, link, mayManage }: Visit): Promise<JSX.Element | undefined> {
  const id = c.req.query('run')
  const run = id === undefined ? undefined : (await site.history({ limit: 20 })).find((run) => run.id === id)
  return (
    run && (
      <Notice tone="good" title={`The ${run.operation} is done: ${countsText(run.totals)}`}>
        {run.journaled > 0 && mayManage && (
          <p>
            The journal keeps what was overwritten. <a href={link('/undo', { run: run.id })}>Undo…</a>
          </p>
        )}
      </Notice>
    )
  )
}

export async function previewUndo(visit: Visit): Promise<JSX.Element> {
  const { c, site, link } = visit
  const run = c.req.query('run') ?? ''
  const report = await site.undo(run, { dryRun: true })
  const lead = `This puts back what the run overwrote or deleted, for ${count(report.tenants, 'tenant')}. What it inserted or delivered stays.`
  return (
    <Page visit={visit} title={`Undo run ${run}`} section="History" lead={lead}>
      {!report.changed && (
        <Empty title="There is nothing to put back">
          It has been undone already, or customers have changed those rows since.
        </Empty>
      )}
      <ReportView visit={visit} report={report} />
      {report.changed && (
        <form method="post" action={link('/undo')}>
          <Fields values={{ run }} />
          <Consent {...report} />
          <button type="submit" class="primary">
            Undo
          </button>
        </form>
      )}
    </Page>
  )
}

export async function undo(visit: Visit): Promise<JSX.Element> {
  const { run, confirm } = await formOf(visit, z.object({ run: text, confirm: text.optional() }))
  const report = await visit.site.undo(run, { confirm, actor: visit.actor })
  return <Result visit={visit} title={`Undo run ${run}`} report={report} back={visit.link('/history')} />
}

function Result({
  visit,
  title,
  report,
  back,
}: {
  visit: Visit
  title: string
  report: Report
  back: string
}): JSX.Element {
  return (
    <Page visit={visit} title={title} lead={titleOf(report)}>
      <Finished visit={visit} report={report} back={back} />
    </Page>
  )
}
