import { count, figure } from '../../errors/wording.js'
import type { Rollout } from '../../fleet/status.js'
import { countsText, packagesText } from '../../site/wording.js'
import { printFailures, printWarnings } from './report.js'
import { inline, print } from './terminal.js'

export function printRollout(rollout: Rollout): void {
  const { id, state, packages, tenants, canary, totals, workers } = rollout
  const some = (amount: number, what: string): string => (amount > 0 ? `, ${figure(amount)} ${what}` : '')
  printWarnings(rollout.warnings)
  print(
    inline(`Rollout ${id} of ${packagesText(packages)}: ${state}`),
    `  tenants  ${figure(tenants.done)} of ${figure(tenants.total)} done${some(tenants.failed, 'of them failed')}${some(canary, 'in the canary')}`,
    `  rows     ${countsText(totals) || 'none changed'}`,
    ...(state === 'running' ? [`  workers  ${workers}`] : []),
    ...adviceOn(rollout),
  )
  printFailures(rollout.failures, '`seedkeep status --json` lists them all.', tenants.failed)
}

function adviceOn({ state, reason, workers, tenants }: Rollout): string[] {
  if (state === 'running') return workers === 0 ? ['No worker is running. Start one or more: seedkeep worker'] : []
  if (state === 'paused') return ['To go on: seedkeep rollout resume']
  if (state === 'halted') return [reason ?? '', 'To go on with the others: seedkeep rollout resume']
  const left = tenants.total - tenants.done + tenants.failed
  return state !== 'superseded' && left > 0 ? [`To upgrade the ${count(left, 'tenant')} left: seedkeep rollout`] : []
}
