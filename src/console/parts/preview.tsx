import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { count, figure } from '../../errors/wording.js'
import { differencesOf } from '../../site/differences.js'
import type { Foresight } from '../actions/deed.js'
import { newTicket, type Refusal } from '../actions/press.js'
import type { Query } from '../links.js'
import type { Frame } from '../visit.js'
import { Fields, Notice } from './basics.js'
import { Differences } from './differences.js'
import { Failures, Problems } from './problems.js'
import { asShown, Rows, splitSkipped, Totals, Warnings } from './report.js'

export const PREVIEW_LEAD = 'This is a preview: nothing has been written.'

const REFUSALS: Record<Refusal, string> = {
  outdated:
    'Nothing was written: things have changed since the page that you pressed on. This is what it would do now.',
  unconfirmed: 'Nothing was written: the hazards were not accepted.',
}

/** A press that led to a preview, and not to a run. The preview takes over its ticket. */
export interface Refused {
  ticket?: string
  refusal?: Refusal
}

interface PreviewProps extends Refused {
  visit: Frame
  foresight: Foresight
  /** Where its buttons post, and what they send. */
  to: string
  values: Query
  /** They are shown only if there is something to do. */
  buttons: Child
  /** What comes between the report and the buttons. */
  options?: Child
  /** What comes first. */
  children?: Child
}

/** What a deed would do, in the form that does it. */
export function Preview(props: PreviewProps): JSX.Element {
  const { visit, foresight, to, values, buttons, options, children, refusal, ticket = newTicket() } = props
  const report = asShown(foresight.report)
  const { packages, environment, datasets, totals, changed } = report
  const differences = packages.flatMap(({ plan }) => (plan ? differencesOf(plan, { readings: environment }) : []))
  const { skipped, warnings } = splitSkipped(report.warnings)
  if (refusal) visit.c.status(409)
  return (
    <form method="post" action={to} enctype="multipart/form-data">
      {/* Enter in a field presses a form's first button, and must not choose one for the operator. */}
      <button type="submit" disabled hidden />
      <Fields values={{ ...values, ticket, gist: foresight.gist }} />
      {refusal && <Notice tone="bad" title={REFUSALS[refusal]} />}
      {children}
      <Failing visit={visit} foresight={foresight} />
      {skipped.length > 0 && (
        <Notice tone="warn" title={changed ? 'Not all of it can be put back' : 'Nothing can be put back'}>
          <Problems visit={visit} problems={skipped} />
        </Notice>
      )}
      <Consent visit={visit} report={report} />
      {datasets.length > 0 && <Totals totals={totals} />}
      {differences.length > 0 && <Differences differences={differences} />}
      <Rows visit={visit} datasets={datasets} />
      <Warnings visit={visit} warnings={warnings} />
      {options}
      {changed && visit.mayManage && <div class="row go-ahead">{buttons}</div>}
      {changed && !visit.mayManage && <Notice tone="plain" title="You may preview, but not apply" />}
    </form>
  )
}

function Failing({ visit, foresight: { report } }: Pick<PreviewProps, 'visit' | 'foresight'>): JSX.Element {
  const title =
    'sites' in report
      ? `${figure(report.sites.failed)} of ${count(report.sites.total, 'site')} would fail`
      : `${count(report.failures.length, 'tenant')} would fail, and stay as before`
  return (
    <>
      {report.failures.length > 0 && (
        <Notice tone="bad" title={title}>
          <Failures visit={visit} failures={report.failures} />
        </Notice>
      )}
    </>
  )
}

/** The hazards, and for whoever may go ahead a box to tick that sends their token. */
function Consent({ visit, report: { hazards, token, changed } }: { visit: Frame; report: Report }): JSX.Element {
  return (
    <>
      {token && (
        <Notice tone="warn" title="This needs confirming">
          <Problems problems={hazards} />
          {visit.mayManage && changed && (
            <label class="check">
              <input type="checkbox" name="confirm" value={token} required /> I accept{' '}
              {hazards.length === 1 ? 'this' : 'all of these'}
            </label>
          )}
        </Notice>
      )}
    </>
  )
}

export function Go({ children }: { children?: Child }): JSX.Element {
  return (
    <button type="submit" class="primary">
      {children}
    </button>
  )
}

/** What `OnWorkers` sends. */
export const WORKER_FIELDS = { how: z.enum(['apply', 'rollout']).optional(), canary: z.coerce.number().optional() }

/** The button that hands a run to workers. */
export function OnWorkers({ due, children }: { due: number; children?: Child }): JSX.Element {
  return (
    <>
      <button type="submit" name="how" value="rollout">
        {children}
      </button>
      <label class="check">
        with a canary of <input type="number" name="canary" min="0" value={Math.ceil(due / 100)} />
      </label>
    </>
  )
}
