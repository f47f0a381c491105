import { setTimeout as sleep } from 'node:timers/promises'
import type { Report } from '../../engine/report/report.js'
import { count } from '../../errors/wording.js'
import {
  cancelRollout,
  pauseRollout,
  type Rollout,
  resumeRollout,
  rolloutStatus,
  runWorker,
  startRollout,
} from '../../fleet/index.js'
import { type RolloutOptions, type RolloutReport, startRollback } from '../../fleet/start.js'
import type { Site } from '../../site/site.js'
import { countsText } from '../../site/wording.js'
import { type ApplyFlags, applyOptionsOf, EXIT, type SiteFlags, type WriteFlags } from '../flags.js'
import { Interrupt } from '../interrupt.js'
import { ProgressMeter } from '../output/progress.js'
import { printFailures, printReport } from '../output/report.js'
import { printRollout } from '../output/rollout.js'
import { print, printError, printJson } from '../output/terminal.js'
import { withSite } from '../site.js'
import { confirming } from '../write.js'

const POLL_MS = 300

interface RolloutFlags extends SiteFlags {
  wait?: boolean
}

type StartFlags = WriteFlags & RolloutFlags & { canary?: number; maxFailures?: number }

export function start(packages: string[], flags: ApplyFlags & StartFlags): Promise<number> {
  return starting(flags, (site, options) =>
    startRollout(site, packages.length > 0 ? packages : undefined, { ...options, ...applyOptionsOf(flags) }),
  )
}

export function rollback(ids: string[], flags: StartFlags & { to?: string }): Promise<number> {
  return starting(flags, (site, options) => startRollback(site, ids, { ...options, to: flags.to }))
}

function starting(
  flags: StartFlags,
  begin: (site: Site, options: RolloutOptions) => Promise<RolloutReport>,
): Promise<number> {
  const { canary, maxFailures } = flags
  return withSite(flags, async (site) => {
    const report = await confirming(flags, (options) => begin(site, { ...options, canary, maxFailures }))
    if (!report) return EXIT.needsConfirmation
    if (!flags.json)
      printReport(report, report.rollout ? { ending: `Queued ${count(report.rollout.tenants.total, 'tenant')}.` } : {})
    const rollout = report.rollout && flags.wait ? await follow(site, report.rollout, pauseRollout) : report.rollout
    if (flags.json) printJson({ ...report, rollout })
    else if (rollout) printRollout(rollout)
    return report.ok && !(rollout && flags.wait && !wentWell(rollout)) ? EXIT.done : EXIT.failed
  })
}

type Action = (site: Site, id?: string) => Promise<Rollout>

function command(
  action: Action,
  onInterrupt: Action,
): (id: string | undefined, flags: RolloutFlags) => Promise<number> {
  return (id, flags) =>
    withSite(flags, async (site) => {
      const found = await action(site, id)
      const rollout = flags.wait ? await follow(site, found, onInterrupt) : found
      if (flags.json) printJson(rollout)
      else printRollout(rollout)
      return flags.wait && !wentWell(rollout) ? EXIT.failed : EXIT.done
    })
}

export const status = command(rolloutStatus, rolloutStatus)
export const pause = command(pauseRollout, rolloutStatus)
export const resume = command(resumeRollout, pauseRollout)
export const cancel = command(cancelRollout, rolloutStatus)

function wentWell({ state, tenants }: Rollout): boolean {
  return state === 'done' && tenants.failed === 0
}

/** Shows its progress until it stops running, or until Ctrl-C. */
async function follow(site: Site, first: Rollout, onInterrupt: Action): Promise<Rollout> {
  const [meter, interrupt] = [new ProgressMeter(), new Interrupt().arm()]
  let rollout = first
  try {
    while (rollout.state === 'running' && !interrupt.signal.aborted) {
      meter.show(
        rollout.tenants,
        rollout.workers === 0 ? ', waiting for `seedkeep worker`' : `, ${count(rollout.workers, 'worker')}`,
      )
      await sleep(POLL_MS)
      rollout = await rolloutStatus(site, rollout.id)
    }
    return rollout.state === 'running' ? await onInterrupt(site, rollout.id) : rollout
  } finally {
    interrupt.release()
    meter.clear()
  }
}

export async function worker(flags: SiteFlags & { concurrency?: number; untilIdle?: boolean }): Promise<number> {
  const { concurrency, untilIdle } = flags
  const interrupt = new Interrupt().arm()
  const onBatch = ({ tenants, totals, failures }: Report, rollout: string): void => {
    print(
      `${new Date().toISOString()} rollout ${rollout}: ${count(tenants, 'tenant')}, ${countsText(totals) || 'no row changed'}`,
    )
    printFailures(failures, '`seedkeep status --json` lists them all.')
  }
  if (!untilIdle) printError('Waiting for rollouts. Ctrl-C stops the worker once the batches in hand are done.')
  await withSite(flags, (site) =>
    runWorker(site, { concurrency, untilIdle, signal: interrupt.signal, onBatch }),
  ).finally(() => interrupt.release())
  return EXIT.done
}
