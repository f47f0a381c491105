import type { JSX } from 'hono/jsx/jsx-runtime'
import { keyLabel } from '../catalog/keys.js'
import type { EditReport, Report } from '../engine/report/report.js'
import { SAMPLES } from '../engine/report/tally.js'
import { count, figure, printable } from '../errors/wording.js'
import type { SiteFailure } from '../fleet/sites/members.js'
import type { FleetReport } from '../fleet/sites/report.js'
import { asOneReport, failuresInWords, fleetConclusion } from '../fleet/sites/wording.js'
import { OUTCOMES, type Outcome } from '../merge/counts.js'
import { type Difference, differencesOf, SIGN_WORDS } from '../site/differences.js'
import { EDIT_HEADINGS, nameOf } from '../site/wording.js'
import { type Frame, siteLink } from './layout.js'
import { Card, Count, Notice, Problems, Table, type Tone } from './parts.js'

const DIFFERENCES_SHOWN = 12

const OUTCOME_TONES: Partial<Record<Outcome, Tone>> = {
  inserted: 'good',
  updated: 'good',
  conflicts: 'warn',
  overwritten: 'bad',
  removed: 'bad',
}
const SIGN_TONES: Record<Difference['sign'], Tone> = { '+': 'good', '-': 'bad', '~': 'plain', '?': 'warn' }

/** The same whether it is a site's report or a fleet's. */
export function asShown(report: Report | FleetReport): Report {
  return 'sites' in report ? asOneReport(report) : report
}

export function SiteFailures({ title, failures }: { title: string; failures: readonly SiteFailure[] }): JSX.Element {
  return (
    <>
      {failures.length > 0 && (
        <Notice tone="bad" title={title}>
          <Problems problems={failuresInWords(failures).map(({ who, error }) => ({ ...error, tenant: who }))} />
        </Notice>
      )}
    </>
  )
}

/** What a run did, or would do. */
export function ReportView({ visit, report: given }: { visit: Frame; report: Report | FleetReport }): JSX.Element {
  const report = asShown(given)
  const { failures, warnings, packages, environment, datasets, totals, dryRun } = report
  const differences = packages.flatMap(({ plan }) => (plan ? differencesOf(plan, { readings: environment }) : []))
  const touched = datasets.filter((dataset) =>
    OUTCOMES.some((outcome) => outcome !== 'unchanged' && dataset[outcome] > 0),
  )
  return (
    <>
      {'sites' in given && <SiteFailures title={fleetConclusion(given)} failures={given.failures} />}
      {failures.length > 0 && (
        <Notice
          tone="bad"
          title={`${count(failures.length, 'tenant')} ${dryRun ? 'would fail, and stay' : 'failed, and stayed'} as before`}
        >
          <Problems problems={failures.map(({ tenant, error }) => ({ ...error, tenant }))} />
        </Notice>
      )}
      {datasets.length > 0 && (
        <dl class="totals">
          {OUTCOMES.map((outcome) => (
            <div>
              <dt>{outcome}</dt>
              <dd class={totals[outcome] === 0 ? 'muted' : OUTCOME_TONES[outcome]}>{figure(totals[outcome])}</dd>
            </div>
          ))}
        </dl>
      )}
      {dryRun && differences.length > 0 && <Differences differences={differences} />}
      {touched.length > 0 && (
        <Card title="Rows by dataset">
          <Table label="Rows by dataset" head={['dataset', 'mode', ...OUTCOMES.map((outcome) => `#${outcome}`)]}>
            {touched.map((dataset) => (
              <tr>
                <th scope="row">{nameOf(dataset)}</th>
                <td class="muted">{dataset.mode}</td>
                {OUTCOMES.map((outcome) => (
                  <Count amount={dataset[outcome]} tone={OUTCOME_TONES[outcome]} />
                ))}
              </tr>
            ))}
          </Table>
        </Card>
      )}
      {(['overwritten', 'conflict', 'merged', 'kept'] as const).map((outcome) => (
        <Edits visit={visit} report={report} outcome={outcome} />
      ))}
      {warnings.length > 0 && (
        <details class="card" open={warnings.length <= 5}>
          <summary>{count(warnings.length, 'warning')}</summary>
          <Problems problems={warnings} />
        </details>
      )}
    </>
  )
}

/** What can break something comes first, and always shows. Plain additions come last, and a long tail is folded away. */
function Differences({ differences }: { differences: Difference[] }): JSX.Element {
  const rank = ({ isBreaking, sign }: Difference): number => (isBreaking ? 0 : sign === '+' ? 2 : 1)
  const sorted = differences.toSorted((one, other) => rank(one) - rank(other))
  const breaking = differences.filter(({ isBreaking }) => isBreaking).length
  const rest = sorted.splice(Math.max(breaking, DIFFERENCES_SHOWN))
  return (
    <Card
      title="What differs"
      aside={<span class="muted">{`${count(differences.length, 'change')}, ${breaking} breaking`}</span>}
    >
      <Diff differences={sorted} />
      {rest.length > 0 && (
        <details>
          <summary>{figure(rest.length)} more</summary>
          <Diff differences={rest} />
        </details>
      )}
    </Card>
  )
}

function Diff({ differences }: { differences: Difference[] }): JSX.Element {
  return (
    <ul class="diff">
      {differences.map(({ sign, what, detail, isBreaking, lines }) => (
        <li class={SIGN_TONES[sign]}>
          <span class="sign" role="img" aria-label={SIGN_WORDS[sign]}>
            {sign === '-' ? '−' : sign}
          </span>
          <span>
            <code>{what}</code> <span class="detail">{detail}</span>
          </span>
          {isBreaking && <span class="badge bad">breaking</span>}
          {lines.length > 0 && <DetailLines lines={lines} />}
        </li>
      ))}
    </ul>
  )
}

function DetailLines({ lines }: Pick<Difference, 'lines'>): JSX.Element {
  return (
    <div class="lines">
      {lines.map(({ sign, text }) => (
        <div class={sign === '+' || sign === '-' ? SIGN_TONES[sign] : sign === ' ' ? 'muted' : undefined}>
          {printable(`${sign} ${text}`)}
        </div>
      ))}
    </div>
  )
}

function Edits({
  visit,
  report,
  outcome,
}: {
  visit: Frame
  report: Report
  outcome: EditReport['outcome']
}): JSX.Element {
  const edits = report.datasets.flatMap(({ object, edits }) =>
    edits.filter((edit) => edit.outcome === outcome).map((edit) => ({ ...edit, object })),
  )
  return (
    <>
      {edits.length > 0 && (
        <details class="card" open={outcome === 'overwritten'}>
          <summary>{EDIT_HEADINGS[outcome]}</summary>
          <Table label={EDIT_HEADINGS[outcome]} head={['tenant', 'object', 'key', 'columns']}>
            {edits.map(({ site, tenant, object, key, columns }) => (
              <tr>
                <td>
                  {site && <a href={siteLink(visit, site, '/changes')}>{site}</a>}
                  {site && ' / '}
                  {tenant === null ? (
                    'global'
                  ) : (
                    <a
                      href={
                        site ? siteLink(visit, site, '/tenant', { id: tenant }) : visit.link('/tenant', { id: tenant })
                      }
                    >
                      {tenant}
                    </a>
                  )}
                </td>
                <td>{object}</td>
                <td>{keyLabel(key)}</td>
                <td>{columns.join(', ')}</td>
              </tr>
            ))}
          </Table>
          <p class="muted">Up to {SAMPLES} rows of each dataset are listed.</p>
        </details>
      )}
    </>
  )
}

/** Inside the form that goes ahead: the hazards, and a box to tick that sends their token. */
export function Consent({ hazards, token }: Pick<Report, 'hazards' | 'token'>): JSX.Element {
  return (
    <>
      {token && (
        <Notice tone="warn" title="This needs confirming">
          <Problems problems={hazards} />
          <label class="check">
            <input type="checkbox" name="confirm" value={token} required /> I accept{' '}
            {hazards.length === 1 ? 'this' : 'all of these'}
          </label>
        </Notice>
      )}
    </>
  )
}

export function Finished({
  visit,
  report,
  back,
}: {
  visit: Frame
  report: Report | FleetReport
  back: string
}): JSX.Element {
  const { run } = asShown(report)
  const ending = !report.changed ? 'There was nothing to change' : run ? `Done, as run ${run}` : 'Done'
  return (
    <div class="finished">
      {(report.ok || report.changed) && <Notice tone={report.changed ? 'good' : 'plain'} title={ending} />}
      <ReportView visit={visit} report={report} />
      <a class="button" href={back}>
        Continue
      </a>
    </div>
  )
}
