import { quotedKey, someKeys } from '../../catalog/keys.js'
import type { EditReport, Report } from '../../engine/report/report.js'
import { SAMPLES } from '../../engine/report/tally.js'
import { formatProblem, type Problem } from '../../errors/problem.js'
import { count } from '../../errors/wording.js'
import { OUTCOMES } from '../../merge/counts.js'
import { type Difference, differencesOf } from '../../site/differences.js'
import { EDIT_HEADINGS, nameOf, titleOf } from '../../site/wording.js'
import { differenceLines } from './comparison.js'
import { confirmingCommand } from './errors.js'
import { fenced, markdownDifferences, markdownHeading } from './markdown.js'
import { indent, inline, print, printError, table } from './terminal.js'

const FAILURES_SHOWN = 20

export function printReport(
  report: Report,
  { title = titleOf(report), isAsking = false, ending = conclusion(report), full = false } = {},
): void {
  const sections = [
    [inline(title)],
    report.dryRun ? differenceLines(differencesIn(report, full)) : [],
    ...rowSections(report, full),
    hazardLines(report, isAsking),
    isAsking ? [] : [ending],
  ]
  // The engine has warned about overwritten edits itself.
  const warnings = report.warnings.filter(({ code }) => report.dryRun || code !== 'EDITS_OVERWRITTEN')
  printWarnings(warnings)
  const texts = sections.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'))
  print(texts.join(texts.length > 2 ? '\n\n' : '. '))
  printFailures(report.failures, '--json lists them all.')
}

/** The warnings and failures are in it too, since a reviewer sees nothing else. */
export function printMarkdownPlan(
  report: Report,
  full = false,
  {
    title = titleOf(report),
    ending = conclusion(report),
    failures = { heading: 'Tenants that would fail', lines: failureLines(report.failures, '--json lists them all.') },
  } = {},
): void {
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? ['', markdownHeading(4, heading), '', ...fenced('text', lines)] : []
  const rows = rowSections(report, full).filter((lines) => lines.length > 0)
  const lines = [
    markdownHeading(3, title),
    ...markdownDifferences(differencesIn(report, full)),
    ...section(
      'Rows',
      rows.flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines)),
    ),
    ...section(failures.heading, failures.lines),
    ...section('Warnings', report.warnings.map(warningText)),
    // The command that confirms is left out: it names the database, and Markdown gets published.
    ...section(
      'Needs confirming',
      report.hazards.map(({ message, hint }) => (hint ? `${message}\n  ${hint}` : message)),
    ),
    ...(report.token ? ['', `To go ahead, apply it with \`--confirm ${report.token}\`.`] : []),
    '',
    ending,
  ]
  print(lines.join('\n'))
}

export function printWarnings(warnings: readonly Problem[]): void {
  for (const warning of warnings) printError(`warning: ${warningText(warning)}`)
}

function warningText(warning: Problem): string {
  return `${warning.tenant ? `tenant ${warning.tenant}: ` : ''}${formatProblem(warning)}`
}

export function printFailures(failures: Report['failures'], whereToLook: string, total = failures.length): void {
  for (const line of failureLines(failures, whereToLook, total)) printError(line)
}

function failureLines(failures: Report['failures'], whereToLook: string, total = failures.length): string[] {
  const lines = failures
    .slice(0, FAILURES_SHOWN)
    .map(({ tenant, error }) => `error: tenant ${tenant}: ${formatProblem(error)}`)
  return total > lines.length ? [...lines, `…and ${total - lines.length} more. ${whereToLook}`] : lines
}

function differencesIn({ packages, environment: readings }: Report, full: boolean): Difference[] {
  return packages.flatMap(({ plan }) => (plan ? differencesOf(plan, { readings, full }) : []))
}

function rowSections(report: Report, full: boolean): string[][] {
  return [
    countLines(report),
    ...Object.keys(EDIT_HEADINGS).map((outcome) => editLines(report, outcome as EditReport['outcome'])),
    keyLines(report, report.dryRun ? ['inserted', 'updated', 'skipped', 'removed'] : ['skipped', 'removed'], full),
  ]
}

function countLines({ datasets, totals }: Report): string[] {
  if (datasets.length === 0) return []
  if (datasets.some(({ adopted }) => adopted)) {
    return table(
      ['dataset', 'unedited', 'edited', 'missing'],
      datasets.map((dataset) => [
        nameOf(dataset),
        dataset.adopted?.unedited ?? 0,
        dataset.adopted?.edited ?? 0,
        dataset.adopted?.missing ?? 0,
      ]),
    )
  }
  const rows = datasets.map((dataset) => [
    nameOf(dataset),
    dataset.mode,
    ...OUTCOMES.map((outcome) => dataset[outcome]),
  ])
  const total = ['total', '', ...OUTCOMES.map((outcome) => totals[outcome])]
  return table(['dataset', 'mode', ...OUTCOMES], rows.length > 1 ? [...rows, total] : rows)
}

function editLines({ datasets }: Report, outcome: EditReport['outcome']): string[] {
  const lines = datasets.flatMap(({ object, edits }) =>
    edits
      .filter((edit) => edit.outcome === outcome)
      .map(({ site, tenant, key, columns }) => {
        const whose = [site, tenant].filter(Boolean).join(' / ')
        return inline(`  ${whose && `${whose}: `}${object} ${quotedKey(key)} (${columns.join(', ')})`)
      }),
  )
  return lines.length > 0 ? [EDIT_HEADINGS[outcome], ...lines] : []
}

function keyLines({ datasets }: Report, outcomes: readonly (typeof OUTCOMES)[number][], full: boolean): string[] {
  return outcomes.flatMap((outcome) => {
    const lines = datasets
      .filter(({ keys }) => keys[outcome].length > 0)
      .map((dataset) => inline(`  ${nameOf(dataset)}: ${someKeys(dataset.keys[outcome], full ? SAMPLES : undefined)}`))
    const heading =
      outcome === 'skipped'
        ? 'Skipped: deleted by the customer, or with no row to go to'
        : `${outcome[0]?.toUpperCase()}${outcome.slice(1)}`
    return lines.length > 0 ? [heading, ...lines] : []
  })
}

function hazardLines({ hazards, token, dryRun }: Report, isAsking: boolean): string[] {
  if (!token) return []
  const lines = hazards.map(({ message, hint }) => indent(dryRun && hint ? `${message}\n  ${hint}` : message))
  return dryRun
    ? ['Needs confirming', ...lines, ...(isAsking ? [] : ['To go ahead, run:', indent(confirmingCommand(token))])]
    : ['Confirmed', ...lines]
}

function conclusion({ dryRun, changed, run, failures, remaining }: Report): string {
  const failed =
    failures.length > 0
      ? `${count(failures.length, 'tenant')} ${dryRun ? 'would fail' : 'failed, and stayed as before'}.`
      : ''
  if (remaining) return `Stopped with ${count(remaining, 'tenant')} to go. Run it again to finish. ${failed}`.trim()
  if (!changed) return failed || 'Nothing to change.'
  return `${dryRun ? 'This was a dry run: nothing was written.' : run ? `Done, as run ${run}.` : 'Done.'} ${failed}`.trim()
}
