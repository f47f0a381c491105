import { setTimeout as sleep } from 'node:timers/promises'
import { SeedkeepError } from '../../errors/error.js'
import { count } from '../../errors/wording.js'
import { ROLLOUT_ACTIONS, type RolloutAction } from '../../fleet/control.js'
import type { Owner } from '../../fleet/owner.js'
import { type AnyRolloutReport, queueApply, queueRollback } from '../../fleet/start.js'
import { type AnyRollout, reachOf, readRollout } from '../../fleet/status.js'
import { work } from '../../fleet/worker.js'
import { countsText } from '../../site/wording.js'
import { type ApplyFlags, applyOptionsOf, EXIT, fleetOptionsOf, type SiteFlags, type WriteFlags } from '../flags.js'
import { Interrupt } from '../interrupt.js'
import { ProgressMeter } from '../output/progress.js'
import { printFailures } from '../output/report.js'
import { printRollout } from '../output/rollout.js'
import { printSiteFailures } from '../output/sites.js'
import { inline, print, printError, printJson } from '../output/terminal.js'
import { withOwner } from '../site.js'
import { type AnyReport, confirming, printEither } from '../write.js'

const POLL_MS = 300

interface RolloutFlags extends SiteFlags {
  wait?: boolean
  retryFailed?: boolean
}

type StartFlags = WriteFlags & RolloutFlags

export function start(packages: string[], flags: ApplyFlags & StartFlags): Promise<number> {
  return starting(flags, (owner, options) =>
    queueApply(owner, packages.length > 0 ? packages : undefined, { ...options, ...applyOptionsOf(flags) }),
  )
}

export function rollback(ids: string[], flags: StartFlags & { to?: string }): Promise<number> {
  return starting(flags, (owner, options) => queueRollback(owner, ids, { ...options, to: flags.to }))
}

function starting(
  flags: StartFlags,
  begin: (owner: Owner, options: object) => Promise<AnyRolloutReport>,
): Promise<number> {
  return withOwner(flags, async (owner) => {
    const report = await confirming(flags, (options) => begin(owner, { ...options, ...fleetOptionsOf(flags) }))
    if (!report) return EXIT.needsConfirmation
    const reach = report.rollout && reachOf(report.rollout)
    // A fleet's rollout lists the sites that failed their preview.
    if (!flags.json)
      printEither(
        reach?.unit === 'site' ? { ...report, failures: [] } : report,
        reach ? { ending: `Queued ${count(reach.total - reach.done, reach.unit)}.` } : {},
      )
    const rollout =
      report.rollout && flags.wait ? await follow(owner, report.rollout, ROLLOUT_ACTIONS.pause) : report.rollout
    if (flags.json) printJson({ ...report, rollout })
    else if (rollout) printRollout(rollout)
    return report.ok && !(rollout && flags.wait && !wentWell(rollout)) ? EXIT.done : EXIT.failed
  })
}

/** `withOwner` that refuses `--site`: a fleet's rollout can only be steered, or worked on, as a whole. */
async function withWholeOwner<T>(flags: SiteFlags, work: (owner: Owner) => Promise<T>): Promise<T> {
  if (flags.site)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      '--site is for starting a rollout. This command covers all of its sites.',
    )
  return withOwner(flags, work)
}

function command(
  action: RolloutAction,
  onInterrupt: RolloutAction,
): (id: string | undefined, flags: RolloutFlags) => Promise<number> {
  return (id, flags) =>
    withWholeOwner(flags, async (owner) => {
      const found = await action(owner, id, { retryFailed: flags.retryFailed })
      const rollout = flags.wait ? await follow(owner, found, onInterrupt) : found
      if (flags.json) printJson(rollout)
      else printRollout(rollout)
      return flags.wait && !wentWell(rollout) ? EXIT.failed : EXIT.done
    })
}

export const status = command(readRollout, readRollout)
export const pause = command(ROLLOUT_ACTIONS.pause, readRollout)
export const resume = command(ROLLOUT_ACTIONS.resume, ROLLOUT_ACTIONS.pause)
export const cancel = command(ROLLOUT_ACTIONS.cancel, readRollout)

function wentWell(rollout: AnyRollout): boolean {
  return rollout.state === 'done' && reachOf(rollout).failed === 0
}

/** Shows its progress until it stops running, or until Ctrl-C. */
async function follow(owner: Owner, first: AnyRollout, onInterrupt: RolloutAction): Promise<AnyRollout> {
  const [meter, interrupt] = [new ProgressMeter(reachOf(first).unit), new Interrupt().arm()]
  let rollout = first
  try {
    while (rollout.state === 'running' && !interrupt.signal.aborted) {
      meter.show(
        reachOf(rollout),
        rollout.workers === 0 ? ', waiting for `seedkeep worker`' : `, ${count(rollout.workers, 'worker')}`,
      )
      await sleep(POLL_MS)
      rollout = await readRollout(owner, rollout.id)
    }
    return rollout.state === 'running' ? await onInterrupt(owner, rollout.id) : rollout
  } finally {
    interrupt.release()
    meter.clear()
  }
}

export async function worker(flags: SiteFlags & { concurrency?: number; untilIdle?: boolean }): Promise<number> {
  const { concurrency, untilIdle } = flags
  const interrupt = new Interrupt().arm()
  const onBatch = (report: AnyReport, rollout: string, site?: string): void => {
    const what = site === undefined ? count(report.tenants, 'tenant') : `site ${inline(site)}`
    print(`${new Date().toISOString()} rollout ${rollout}: ${what}, ${countsText(report.totals) || 'no row changed'}`)
    if ('sites' in report) printSiteFailures(report.failures)
    else printFailures(report.failures, '`seedkeep status --json` lists them all.')
  }
  if (!untilIdle) printError('Waiting for rollouts. Ctrl-C stops the worker once the batches in hand are done.')
  await withWholeOwner(flags, (owner) =>
    work(owner, { concurrency, untilIdle, signal: interrupt.signal, onBatch }),
  ).finally(() => interrupt.release())
  return EXIT.done
}
