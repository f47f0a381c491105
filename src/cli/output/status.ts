import { formatProblem } from '../../errors/problem.js'
import { figure } from '../../errors/wording.js'
import { type PackageStatus, type Status, TENANT_STATES } from '../../operations/queries/status.js'
import { print, table } from './terminal.js'

const TENANTS_SHOWN = 30

export function printStatus({ packages }: Status): void {
  print(
    packages.length === 0
      ? 'No package is installed.'
      : packages.map((status) => linesOf(status).join('\n')).join('\n\n'),
  )
}

/** In a large fleet only the tenants that are not current are listed. */
function linesOf({ id, version, mode, counts, tenants }: PackageStatus): string[] {
  const summary = TENANT_STATES.filter((state) => counts[state] > 0).map((state) => `${figure(counts[state])} ${state}`)
  const notable = tenants
    .filter(({ state }) => tenants.length <= TENANTS_SHOWN || state !== 'current')
    .sort((one, other) => Number(other.state === 'failed') - Number(one.state === 'failed'))
  const rows = notable
    .slice(0, TENANTS_SHOWN)
    .map(({ tenant, state, version, error }) => [
      tenant,
      state,
      version ?? 'none',
      error ? formatProblem({ ...error, hint: undefined }) : '',
    ])
  return [
    `${id} ${version}${mode ? ` (mode ${mode})` : ''}: ${summary.join(', ') || 'no tenants'}`,
    ...(rows.length > 0 ? table(['tenant', 'state', 'version', ''], rows) : []),
    ...(notable.length > rows.length ? [`  …and ${notable.length - rows.length} more. --json lists them all.`] : []),
  ]
}
