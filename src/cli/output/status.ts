import { formatProblem } from '../../errors/problem.js'
import { figure } from '../../errors/wording.js'
import { type PackageStatus, type Status, TENANT_STATES } from '../../operations/queries/status.js'
import { print, table } from './terminal.js'

const ROWS_SHOWN = 30

export function printStatus({ packages }: Status): void {
  print(
    packages.length === 0
      ? 'No package is installed.'
      : packages.map((status) => linesOf(status).join('\n')).join('\n\n'),
  )
}

function linesOf({ id, version, mode, counts, tenants }: PackageStatus): string[] {
  const summary = TENANT_STATES.filter((state) => counts[state] > 0).map((state) => `${figure(counts[state])} ${state}`)
  return [
    `${id} ${version}${mode ? ` (mode ${mode})` : ''}: ${summary.join(', ') || 'no tenants'}`,
    ...stateTable(tenants, ['tenant', 'state', 'version', ''], ({ tenant, state, version, error }) => [
      tenant,
      state,
      version ?? 'none',
      error ? formatProblem({ ...error, hint: undefined }) : '',
    ]),
  ]
}

/** A table of tenants or sites, the failed ones first. Where there are many, it leaves out those that are current. */
export function stateTable<T extends { state: string }>(
  all: readonly T[],
  header: readonly string[],
  rowOf: (one: T) => string[],
): string[] {
  const notable = all
    .filter(({ state }) => all.length <= ROWS_SHOWN || state !== 'current')
    .sort((one, other) => Number(other.state === 'failed') - Number(one.state === 'failed'))
  const rows = notable.slice(0, ROWS_SHOWN).map(rowOf)
  return [
    ...(rows.length > 0 ? table(header, rows) : []),
    ...(notable.length > rows.length ? [`  …and ${notable.length - rows.length} more. --json lists them all.`] : []),
  ]
}
