import { createInterface } from 'node:readline/promises'
import type { Report } from '../engine/report/report.js'
import { SeedkeepError } from '../errors/error.js'
import type { Owner } from '../fleet/owner.js'
import type { FleetReport } from '../fleet/sites/report.js'
import type { Progress, WriteOptions } from '../operations/options.js'
import type { Site } from '../site/site.js'
import { EXIT, fleetOptionsOf, type WriteFlags } from './flags.js'
import { Interrupt } from './interrupt.js'
import { ProgressMeter } from './output/progress.js'
import { printMarkdownPlan, printReport } from './output/report.js'
import { printFleetMarkdown, printFleetReport } from './output/sites.js'
import { print, printJson } from './output/terminal.js'
import { isFleet, withOwner, withSite } from './site.js'

export type AnyReport = Report | FleetReport
type Operation = (site: Site, options: WriteOptions) => Promise<Report>

/** Runs an operation that writes, prints its report, and returns the exit status. */
export async function write(
  flags: WriteFlags,
  operation: Operation,
  { title, isSettingUp }: { title?: string; isSettingUp?: boolean } = {},
): Promise<number> {
  const run = (site: Site): Promise<Report | undefined> =>
    confirming(flags, (options) => watched((watching) => operation(site, { ...options, ...watching })))
  return conclude(await withSite(flags, run, isSettingUp), flags, title)
}

/** `write` for an operation that works across a fleet too. */
export async function writeAcross(
  flags: WriteFlags,
  operation: (owner: Owner, options: WriteOptions) => Promise<AnyReport>,
  isSettingUp = false,
): Promise<number> {
  const run = (owner: Owner): Promise<AnyReport | undefined> => {
    const [own, unit] = [fleetOptionsOf(flags), isFleet(owner) ? 'site' : 'tenant']
    if (!isFleet(owner) && Object.keys(own).length > 0)
      throw new SeedkeepError(
        'INVALID_REQUEST',
        "A canary, a limit on failures and --concurrency are for settings that have sites. For one site's tenants, use `seedkeep rollout`.",
      )
    return confirming(flags, (options) =>
      watched((watching) => operation(owner, { ...options, ...own, ...watching }), unit),
    )
  }
  return conclude(await withOwner(flags, run, isSettingUp), flags)
}

/** `report` is undefined where the user declined. */
export function conclude(report: AnyReport | undefined, flags: WriteFlags, title?: string): number {
  if (!report) return EXIT.needsConfirmation
  if (flags.json) printJson(report)
  else if ('sites' in report && flags.markdown) printFleetMarkdown(report, flags.full)
  else if ('sites' in report) printFleetReport(report, { full: flags.full })
  else if (flags.markdown) printMarkdownPlan(report, flags.full)
  else printReport(report, { title, full: flags.full })
  return !report.ok ? EXIT.failed : flags.check && report.changed ? EXIT.pending : EXIT.done
}

/** Shows the run's progress. Once its batches have begun, Ctrl-C lets the one in hand finish. */
function watched<R>(operation: (options: WriteOptions) => Promise<R>, unit?: string): Promise<R> {
  const [meter, interrupt] = [new ProgressMeter(unit), new Interrupt()]
  const onProgress = (progress: Progress): void => {
    interrupt.arm()
    meter.show(progress)
  }
  return operation({ signal: interrupt.signal, onProgress }).finally(() => {
    interrupt.release()
    meter.clear()
  })
}

/** `write` for an operation on one tenant at a time. With `--json`, several tenants give a list of reports. */
export function writeEach(
  ids: readonly string[],
  flags: WriteFlags,
  operation: (id: string) => Operation,
  title: (id: string) => string,
): Promise<number> {
  return withSite(
    flags,
    async (site) => {
      const reports: Report[] = []
      for (const id of ids) {
        const report = await confirming(flags, (options) => operation(id)(site, options))
        if (!report) return EXIT.needsConfirmation
        if (!flags.json) printReport(report, { title: title(id) })
        reports.push(report)
      }
      if (flags.json) printJson(reports.length === 1 ? reports[0] : reports)
      return reports.every(({ ok }) => ok) ? EXIT.done : EXIT.failed
    },
    true,
  )
}

/** On a terminal a hazard brings up the plan and a question. Undefined if the answer is no. */
export async function confirming<R extends AnyReport>(
  flags: WriteFlags,
  operation: (options: WriteOptions) => Promise<R>,
): Promise<R | undefined> {
  const options: WriteOptions = {
    dryRun: flags.dryRun,
    confirm: flags.yes || flags.confirm,
    ...(flags.tenant && { tenants: flags.tenant }),
  }
  try {
    return await operation(options)
  } catch (error) {
    const canAsk = process.stdin.isTTY && process.stdout.isTTY && !flags.json && flags.confirm === undefined
    if (!canAsk || !(error instanceof SeedkeepError) || error.code !== 'CONFIRMATION_REQUIRED') throw error
    const plan = await operation({ ...options, dryRun: true })
    printEither(plan, { isAsking: true })
    if (await isYes('Go ahead? [y/N] ')) return operation({ ...options, confirm: plan.token })
    print('Nothing was written.')
    return undefined
  }
}

export function printEither(report: AnyReport, how: { isAsking?: boolean; ending?: string }): void {
  if ('sites' in report) printFleetReport(report, how)
  else printReport(report, how)
}

async function isYes(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  const answer = await Promise.race([terminal.question(question).catch(() => ''), closed])
  terminal.close()
  return /^y(es)?$/i.test(answer.trim())
}
