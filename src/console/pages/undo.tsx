import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { count } from '../../errors/wording.js'
import { text } from '../../operations/options.js'
import type { Site } from '../../site/site.js'
import { type Deed, type Foresight, foresee } from '../actions/deed.js'
import { PRESS_FIELDS, press, refusalOf } from '../actions/press.js'
import { formOf, queryOf } from '../form.js'
import { Empty } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { Go, PREVIEW_LEAD, Preview, type Refused } from '../parts/preview.js'
import type { Answer, Frame, Visit } from '../visit.js'

function deedOf(run: string): Deed<Site> {
  return { operation: 'undo', terms: run, isExact: true, perform: (site, options) => site.undo(run, options) }
}

export async function previewUndo(visit: Visit): Promise<JSX.Element> {
  const { run } = queryOf(visit, z.object({ run: text }))
  return <UndoPage visit={visit} run={run} foresight={await foresee(visit.site, deedOf(run))} />
}

export async function undo(visit: Visit): Promise<Answer> {
  const { run, ...form } = await formOf(visit, z.object({ ...PRESS_FIELDS, run: text }))
  return press(visit, form, async () => {
    const deed = deedOf(run)
    const foresight = await foresee(visit.site, deed)
    const refusal = refusalOf(form, foresight)
    if (!refusal) return { title: `Undo: run ${run}`, deed, foresight }
    return { page: <UndoPage visit={visit} run={run} foresight={foresight} refusal={refusal} ticket={form.ticket} /> }
  })
}

function UndoPage(props: Refused & { visit: Frame; run: string; foresight: Foresight }): JSX.Element {
  const { visit, run, foresight } = props
  const { report, due } = foresight
  const lead = (
    <>
      Undo puts back what <a href={visit.link('/run', { id: run })}>the run</a> overwrote or deleted. What it inserted
      or delivered stays. {PREVIEW_LEAD}
    </>
  )
  const buttons = <Go>{due > 0 ? `Undo for ${count(due, 'tenant')}` : 'Undo'}</Go>
  return (
    <Page visit={visit} title={`Undo run ${run}`} section="History" lead={lead}>
      <Preview {...props} to={visit.link('/undo')} values={{ run }} buttons={buttons}>
        {!report.changed && report.ok && report.warnings.length === 0 && (
          <Empty title="There is nothing to put back">Those rows hold what they held before the run.</Empty>
        )}
      </Preview>
    </Page>
  )
}
