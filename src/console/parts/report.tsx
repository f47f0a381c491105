import type { JSX } from 'hono/jsx/jsx-runtime'
import { keyLabel, someKeys } from '../../catalog/keys.js'
import type { DatasetReport, EditReport, Report } from '../../engine/report/report.js'
import { SAMPLES } from '../../engine/report/tally.js'
import type { Problem } from '../../errors/problem.js'
import { count, figure } from '../../errors/wording.js'
import { asOneReport, fleetTitle } from '../../fleet/sites/wording.js'
import { type Counts, OUTCOMES, type Outcome } from '../../merge/counts.js'
import { EDIT_HEADINGS, nameOf, titleOf } from '../../site/wording.js'
import type { AnyReport } from '../actions/actions.js'
import type { Tone } from '../verdict.js'
import { type Frame, tenantLink } from '../visit.js'
import { Card } from './basics.js'
import { Problems } from './problems.js'
import { Count, Table } from './table.js'

const WARNINGS_OPEN = 5
const WRITTEN = ['inserted', 'updated', 'removed'] as const

const OUTCOME_TONES: Partial<Record<Outcome, Tone>> = {
  inserted: 'good',
  updated: 'good',
  conflicts: 'warn',
  overwritten: 'bad',
  removed: 'bad',
}

/** The same whether it is a site's report or a fleet's. */
export function asShown(report: AnyReport): Report {
  return 'sites' in report ? asOneReport(report) : report
}

export function reportTitle(report: AnyReport): string {
  return 'sites' in report ? fleetTitle(report) : titleOf(report)
}

/** The packages and their versions, as in "app 1.0.0 → 2.0.0". */
export function versionsIn(report: AnyReport): string {
  return titleOf({ ...asShown(report), tenants: 0 })
}

export function Totals({ totals }: { totals: Counts }): JSX.Element {
  return (
    <dl class="totals">
      {OUTCOMES.map((outcome) => (
        <div>
          <dt>{outcome}</dt>
          <dd class={totals[outcome] === 0 ? 'muted' : OUTCOME_TONES[outcome]}>{figure(totals[outcome])}</dd>
        </div>
      ))}
    </dl>
  )
}

/** What became of the rows, or would: by dataset, and then customers' edits one by one. */
export function Rows({ visit, datasets }: { visit: Frame; datasets: readonly DatasetReport[] }): JSX.Element {
  const touched = datasets.filter((one) => OUTCOMES.some((outcome) => outcome !== 'unchanged' && one[outcome] > 0))
  const outcomes = OUTCOMES.filter((outcome) => touched.some((dataset) => dataset[outcome] > 0))
  return (
    <>
      {touched.length > 0 && (
        <Card title="Rows by dataset">
          <Table
            label="Rows by dataset"
            head={['dataset', 'mode', ...outcomes.map((numbers) => ({ numbers }))]}
            rows={touched.map((dataset) => [
              <>
                {nameOf(dataset)}
                {WRITTEN.map(
                  (outcome) =>
                    dataset.keys[outcome].length > 0 && (
                      <small>{`${outcome}: ${someKeys(dataset.keys[outcome])}`}</small>
                    ),
                )}
              </>,
              <span class="muted">{dataset.mode}</span>,
              ...outcomes.map((outcome) => <Count amount={dataset[outcome]} tone={OUTCOME_TONES[outcome]} />),
            ])}
          />
        </Card>
      )}
      {(['overwritten', 'conflict', 'merged', 'kept'] as const).map((outcome) => (
        <Edits visit={visit} datasets={datasets} outcome={outcome} />
      ))}
    </>
  )
}

function Edits(props: {
  visit: Frame
  datasets: readonly DatasetReport[]
  outcome: EditReport['outcome']
}): JSX.Element {
  const { visit, datasets, outcome } = props
  const samples = datasets.map(({ object, edits }) =>
    edits.filter((edit) => edit.outcome === outcome).map((edit) => ({ ...edit, object })),
  )
  const rows = samples
    .flat()
    .map(({ site, tenant, object, key, columns }) => [
      <a href={tenantLink(visit, site, tenant, { search: `${object} ${keyLabel(key)}` })}>
        {[site, tenant ?? 'global'].filter(Boolean).join(' / ')}
      </a>,
      object,
      <bdi>{keyLabel(key)}</bdi>,
      columns.join(', '),
    ])
  return (
    <>
      {rows.length > 0 && (
        <details class="card" open={outcome === 'overwritten'}>
          <summary>{EDIT_HEADINGS[outcome]}</summary>
          <Table label={EDIT_HEADINGS[outcome]} head={['tenant', 'object', 'key', 'columns']} rows={rows} />
          {samples.some(({ length }) => length >= SAMPLES) && (
            <p class="muted">Only the first {SAMPLES} rows of each dataset are listed.</p>
          )}
        </details>
      )}
    </>
  )
}

export function Warnings({ visit, warnings }: { visit: Frame; warnings: readonly Problem[] }): JSX.Element {
  return (
    <>
      {warnings.length > 0 && (
        <details class="card" open={warnings.length <= WARNINGS_OPEN}>
          <summary>{count(warnings.length, 'warning')}</summary>
          <Problems visit={visit} problems={warnings} />
        </details>
      )}
    </>
  )
}

/** What an undo leaves out decides whether it is complete, so it is shown apart from the other warnings. */
export function splitSkipped(all: readonly Problem[]): Record<'skipped' | 'warnings', Problem[]> {
  return {
    skipped: all.filter(({ code }) => code === 'UNDO_SKIPPED'),
    warnings: all.filter(({ code }) => code !== 'UNDO_SKIPPED'),
  }
}
