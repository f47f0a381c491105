import { createInterface } from 'node:readline/promises'
import type { Report } from '../engine/report/report.js'
import { SeedkeepError } from '../errors/error.js'
import type { Progress, WriteOptions } from '../operations/options.js'
import type { Site } from '../site/site.js'
import { EXIT, type WriteFlags } from './flags.js'
import { Interrupt } from './interrupt.js'
import { ProgressMeter } from './output/progress.js'
import { printMarkdownPlan, printReport } from './output/report.js'
import { print, printJson } from './output/terminal.js'
import { withSite } from './site.js'

type Operation = (site: Site, options: WriteOptions) => Promise<Report>

/** Runs an operation that writes, prints its report, and returns the exit status. */
export async function write(
  flags: WriteFlags,
  operation: Operation,
  { title, isSettingUp }: { title?: string; isSettingUp?: boolean } = {},
): Promise<number> {
  const run = (site: Site): Promise<Report | undefined> =>
    confirming(flags, (options) => watched(site, options, operation))
  return conclude(await withSite(flags, run, isSettingUp), flags, title)
}

/** `report` is undefined where the user declined. */
export function conclude(report: Report | undefined, flags: WriteFlags, title?: string): number {
  if (!report) return EXIT.needsConfirmation
  if (flags.json) printJson(report)
  else if (flags.markdown) printMarkdownPlan(report, flags.full)
  else printReport(report, { title, full: flags.full })
  return !report.ok ? EXIT.failed : flags.check && report.changed ? EXIT.pending : EXIT.done
}

/** Shows the run's progress. Once its batches have begun, Ctrl-C lets the one in hand finish. */
function watched(site: Site, options: WriteOptions, operation: Operation): Promise<Report> {
  const [meter, interrupt] = [new ProgressMeter(), new Interrupt()]
  const onProgress = (progress: Progress): void => {
    interrupt.arm()
    meter.show(progress)
  }
  return operation(site, { ...options, signal: interrupt.signal, onProgress }).finally(() => {
    interrupt.release()
    meter.clear()
  })
}

/** The same for an operation on one tenant at a time. With `--json`, several tenants give a list of reports. */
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
export async function confirming<R extends Report>(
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
    printReport(plan, { isAsking: true })
    if (await isYes('Go ahead? [y/N] ')) return operation({ ...options, confirm: plan.token })
    print('Nothing was written.')
    return undefined
  }
}

async function isYes(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout })
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')))
  const answer = await Promise.race([terminal.question(question).catch(() => ''), closed])
  terminal.close()
  return /^y(es)?$/i.test(answer.trim())
}
