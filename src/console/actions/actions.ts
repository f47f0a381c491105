import { isFailure } from '../../database/failure.js'
import type { Context } from '../../engine/context.js'
import type { Report } from '../../engine/report/report.js'
import type { Progress } from '../../engine/request.js'
import { transaction } from '../../engine/transaction.js'
import type { Problem } from '../../errors/problem.js'
import { atHome, hasHome, type Owner } from '../../fleet/owner.js'
import { SILENCE_SECONDS } from '../../fleet/queue.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import type { FleetReport } from '../../fleet/sites/report.js'
import { forCaller } from '../../http/errors.js'
import {
  type ActionFilter,
  claimAction,
  expireActions,
  prepareForActions,
  readActions,
  type StoredAction,
  updateAction,
} from '../../ledger/actions.js'
import { newRunId } from '../../ledger/runs.js'
import { historyHorizon } from '../../settings.js'

/** How often a run's server says that it is at work. */
const BEAT_MS = (SILENCE_SECONDS * 1000) / 10
/** How many actions a server keeps of those that the ledger could not take. */
const KEPT_IN_MEMORY = 200
const PROBLEMS_KEPT = 100

export type AnyReport = Report | FleetReport

/** What a run's page shows of the press that began it. */
export interface Story {
  title: string
  operation: string
  actor?: string
  /** How many tenants or sites needed the run. */
  due: number
  progress?: Progress
  /** One of these ends it. The report lists only the first failures, and `failed` counts all. */
  report?: AnyReport
  failed?: number
  error?: Problem & { problems: Problem[] }
}

export type Action = StoredAction<Story>

/** The actions that this process has in hand or could not store, each with its site in a fleet. */
export type Memory = Map<Action, string | undefined>

type Work = (run: string, onProgress: (progress: Progress) => void) => Promise<AnyReport>

/**
 * The presses of buttons on one site or fleet. They are kept in its ledger, where every replica finds them. A fleet
 * without a home has none, and a role may be unable to add the table: then only this process knows them.
 */
export class Actions {
  constructor(
    readonly owner: Owner,
    readonly memory: Memory,
    readonly site: string | undefined,
  ) {}

  /** The newest first. */
  async find(filter: ActionFilter): Promise<Action[]> {
    const own = this.#remembered(filter)
    const stored = await this.#atLedger(({ database }) =>
      database.read((session) => readActions<Story>(session, filter)),
    )
    const others = (stored ?? []).filter(({ ticket }) => !own.some((action) => action.ticket === ticket))
    return [...own, ...others].sort((one, other) => (one.run < other.run ? 1 : -1)).slice(0, filter.limit)
  }

  /** Starts the work, unless the ticket has been used. It gives the ticket's run, and `ended` if this call began it. */
  async begin(ticket: string, story: Story, work: Work): Promise<{ run: string; ended?: Promise<unknown> }> {
    const action: Action = { ticket, run: newRunId(), silentSeconds: 0, body: story }
    const stored = await this.#atLedger((context) => claim(context, action))
    const run = stored ?? this.#remembered({ ticket })[0]?.run ?? action.run
    if (run !== action.run) return { run }
    this.memory.set(action, this.site)
    return { run, ended: this.#follow(action, work, stored !== undefined) }
  }

  /** Rejects with the work's error, once that is noted. */
  async #follow(action: Action, work: Work, isStored: boolean): Promise<void> {
    const save = (context: Context): Promise<boolean> =>
      transaction(context, (session) => updateAction(session, action)).then(
        () => true,
        () => false,
      )
    // From inside one call on the owner, so that closing it waits for the end to be stored.
    const whole = async (context?: Context): Promise<void> => {
      let beat: Promise<unknown> | undefined
      const timer = setInterval(() => {
        beat ??= context && save(context).finally(() => (beat = undefined))
      }, BEAT_MS)
      try {
        const report = await work(action.run, (progress) => Object.assign(action.body, { progress }))
        Object.assign(action.body, shortened(report))
      } catch (thrown) {
        const { code, message, problems } = forCaller(thrown)
        action.body.error = { code, message, problems: problems.slice(0, PROBLEMS_KEPT) }
        throw thrown
      } finally {
        clearInterval(timer)
        await beat
        action.silentSeconds = null
        if (context && (await save(context))) this.memory.delete(action)
        this.#forgetOldest()
      }
    }
    await (isStored ? this.#atLedger(whole) : whole())
  }

  /** Copies, so that an action does not end in the middle of the page that shows it. */
  #remembered({ ticket, runs, before }: ActionFilter): Action[] {
    return [...this.memory]
      .flatMap(([action, site]) => (site === this.site ? [{ ...action, body: { ...action.body } }] : []))
      .filter((action) => (ticket ?? action.ticket) === action.ticket && (runs?.includes(action.run) ?? true))
      .filter(({ run }) => before === undefined || run < before)
  }

  #forgetOldest(): void {
    const ended = [...this.memory.keys()].filter(({ silentSeconds }) => silentSeconds === null)
    for (const action of ended.slice(0, -KEPT_IN_MEMORY)) this.memory.delete(action)
  }

  async #atLedger<T>(work: (context: Context) => Promise<T>): Promise<T | undefined> {
    if (this.owner instanceof Fleet && !(await hasHome(this.owner))) return undefined
    return atHome(this.owner, ({ context }) => work(context))
  }
}

/** The ticket's run. Undefined where the role may not keep actions. */
async function claim(context: Context, action: Action): Promise<string | undefined> {
  try {
    if (!(await transaction(context, prepareForActions))) return undefined
    await transaction(context, (session) => expireActions(session, historyHorizon(context.settings, new Date())))
    return await transaction(context, (session) => claimAction(session, action))
  } catch (error) {
    if (isFailure(error, 'denied')) return undefined
    throw error
  }
}

/** Without what only a preview shows, and with a bounded number of failures. */
function shortened(report: AnyReport): Pick<Story, 'report' | 'failed'> {
  const packages = report.packages.map(({ plan: _, ...version }) => version)
  const rest = { packages, plan: undefined, failures: report.failures.slice(0, PROBLEMS_KEPT) }
  return {
    report: { ...report, ...rest } as AnyReport,
    failed: 'sites' in report ? report.sites.failed : report.failures.length,
  }
}
