import { count, figure } from '../../errors/wording.js'
import { type AnyRollout, reachOf } from '../../fleet/status.js'
import { countsText, packagesText } from '../../site/wording.js'
import { printFailures, printWarnings } from './report.js'
import { printSiteFailures } from './sites.js'
import { inline, print } from './terminal.js'

export function printRollout(rollout: AnyRollout): void {
  const { id, state, packages, canary, totals, workers } = rollout
  const { unit, total, done, failed } = reachOf(rollout)
  const some = (amount: number, what: string): string => (amount > 0 ? `, ${figure(amount)} ${what}` : '')
  printWarnings(rollout.warnings)
  print(
    inline(`Rollout ${id} of ${packagesText(packages)}: ${state}`),
    `  ${`${unit}s`.padEnd(7)}  ${figure(done)} of ${figure(total)} done${some(failed, 'of them failed')}${some(canary, 'in the canary')}`,
    `  rows     ${countsText(totals) || 'none changed'}`,
    ...(state === 'running' ? [`  workers  ${workers}`] : []),
    ...adviceOn(rollout),
  )
  if ('sites' in rollout) printSiteFailures(rollout.failures)
  else printFailures(rollout.failures, '`seedkeep status --json` lists them all.', failed)
}

function adviceOn(rollout: AnyRollout): string[] {
  const { state, reason, workers } = rollout
  const { unit, total, done, failed } = reachOf(rollout)
  const retrying = failed > 0 ? ['To try the failed ones again: seedkeep rollout resume --retry-failed'] : []
  if (state === 'running') return workers === 0 ? ['No worker is running. Start one or more: seedkeep worker'] : []
  if (state === 'paused') return ['To go on: seedkeep rollout resume']
  if (state === 'halted') return [reason ?? '', 'To go on with the others: seedkeep rollout resume', ...retrying]
  const left = total - done + failed
  if (state === 'superseded' || left === 0) return []
  if (unit === 'tenant') return [`To upgrade the ${count(left, unit)} left: seedkeep rollout`]
  return state === 'done' ? retrying : [`To do the ${count(left, unit)} left, start it again.`]
}
