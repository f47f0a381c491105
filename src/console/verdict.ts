import { count, figure } from '../errors/wording.js'
import { SILENCE_SECONDS } from '../fleet/queue.js'
import { reachOf, type WatchedRollout } from '../fleet/status.js'
import type { RecordedRun } from '../operations/queries/history.js'
import { packagesText } from '../site/wording.js'
import type { Action, AnyReport, Story } from './actions/actions.js'

/** All that is known of one run. At least one of the three is there. */
export interface KnownRun {
  id: string
  /** Where it was begun in the console. */
  action?: Action
  /** Where it has written to this site's history. */
  record?: RecordedRun
  rollout?: WatchedRollout
}

export type Tone = 'good' | 'warn' | 'bad' | 'plain'

/** How a run stands. Every page takes its words for that from here, and only one that left nothing out is good. */
export interface Verdict {
  tone: Tone
  /** One or two words, for a badge. */
  state: string
  title: string
  /** What follows from that, or what to do. */
  more?: string
  /** It has not ended, as far as anyone knows. */
  isLive?: boolean
}

const RUN_AGAIN = 'Each tenant is either wholly done, or as it was. Run it again to finish.'

/** `now` is in milliseconds since 1970. */
export function verdictOf({ action, record, rollout }: KnownRun, now: number): Verdict {
  if (rollout) return ofRollout(rollout)
  if (action?.body.report) return ofReport(action.body.report, action.body)
  if (action?.body.error && !record?.finished) return ofError(record)
  if (action?.silentSeconds == null || record?.finished) return ofRecord(record as RecordedRun, now)
  if (action.silentSeconds <= SILENCE_SECONDS) return underWay('You can leave this page: the run goes on.')
  return interrupted(`Its server was last heard of ${agoText(action.silentSeconds)}.`)
}

/** In seconds: while something goes on, and while something might begin. */
export const REFRESH = { live: 2, idle: 30 }

/** After how many seconds a page that shows the run renews itself. Undefined once there is no more to tell. */
export function refreshFor(run: KnownRun, now: number): number | undefined {
  const { isLive, state } = verdictOf(run, now)
  const silence = run.action?.silentSeconds ?? Infinity
  // A run is in the history a moment before its action has the report, with the warnings.
  if (isLive || silence <= SILENCE_SECONDS) return REFRESH.live
  // A run that has gone silent may only be slow.
  return state === 'interrupted' && !run.action?.body.error ? REFRESH.idle : undefined
}

function underWay(more: string): Verdict {
  return { tone: 'plain', state: 'running', title: 'Under way', more, isLive: true }
}

function interrupted(silence: string): Verdict {
  return { tone: 'bad', state: 'interrupted', title: 'It seems to be interrupted', more: `${silence} ${RUN_AGAIN}` }
}

function agoText(seconds: number): string {
  const [amount, unit] =
    seconds < 120 ? [seconds, 'second'] : seconds < 7200 ? [seconds / 60, 'minute'] : [seconds / 3600, 'hour']
  return `${count(Math.max(0, Math.floor(amount)), unit)} ago`
}

function ofError(record: RecordedRun | undefined): Verdict {
  return record
    ? { tone: 'bad', state: 'interrupted', title: 'An error stopped it partway', more: RUN_AGAIN }
    : { tone: 'bad', state: 'failed', title: 'It failed before it changed any row' }
}

function notInstalled(packages: readonly { id: string; version: string }[], failed: number): Verdict {
  return {
    tone: 'bad',
    state: 'failed',
    title: `It failed, and ${packagesText(packages)} is not installed`,
    more: `${count(failed, 'tenant')} could not take it. Mend the cause, and preview it again.`,
  }
}

function ofReport(report: AnyReport, { due, failed = 0 }: Story): Verdict {
  const unit = 'sites' in report ? 'site' : 'tenant'
  const left = 'sites' in report ? report.sites.total - report.sites.done : (report.remaining ?? 0)
  const arriving = report.packages.filter(({ version, installedVersion }) => version !== installedVersion)
  if (failed > 0 && !report.changed && arriving.length > 0 && unit === 'tenant') return notInstalled(arriving, failed)
  if (left > 0) {
    const title = `It stopped with ${count(left, unit)} to go${failed > 0 ? `, and ${figure(failed)} failed` : ''}`
    const more = 'Another version was installed meanwhile, and a run delivers only what was previewed.'
    return { tone: failed > 0 ? 'bad' : 'warn', state: 'stopped', title, more }
  }
  if (failed > 0) {
    const title =
      failed < due
        ? `It failed for ${figure(failed)} of ${count(due, unit)}`
        : `It failed for ${failed === 1 ? `the only ${unit}` : `all ${count(failed, unit)}`} that needed it`
    return { tone: 'bad', state: failed < due ? 'partly failed' : 'failed', title }
  }
  if (report.warnings.some(({ code }) => code === 'UNDO_SKIPPED')) return leftOut(report.changed)
  if (!report.changed) return { tone: 'plain', state: 'no change', title: 'There was nothing to change' }
  return DONE
}

const DONE: Verdict = { tone: 'good', state: 'done', title: 'Done' }

function leftOut(hasChanged: boolean): Verdict {
  return hasChanged
    ? { tone: 'warn', state: 'partly done', title: 'Only a part was put back' }
    : { tone: 'warn', state: 'no change', title: 'Nothing could be put back' }
}

function ofRecord({ finished, failed, packages, story }: RecordedRun, now: number): Verdict {
  const silence = (now - story.lastTime) / 1000
  if (story.isRefused) return notInstalled(packages, failed ?? 0)
  if (story.isStopped) return { tone: 'warn', state: 'stopped', title: 'It was stopped partway', more: RUN_AGAIN }
  if (finished === false) {
    const last = `It last wrote ${agoText(silence)}.`
    return silence <= SILENCE_SECONDS ? underWay(last) : interrupted(last)
  }
  if (failed)
    return { tone: 'bad', state: `${figure(failed)} failed`, title: `It failed for ${count(failed, 'tenant')}` }
  if (story.skipped.length > 0) return leftOut(true)
  if (finished) return DONE
  const more = 'Seedkeep 1.0 did not record whether a run got to all its tenants, or whether any failed.'
  return { tone: 'plain', state: 'by 1.0', title: 'It has ended', more }
}

function ofRollout(rollout: WatchedRollout): Verdict {
  const { state, reason, workers } = rollout
  const { unit, total, done, failed } = reachOf(rollout)
  const unreached = `${count(total - done, unit)} not reached${failed > 0 ? `, and ${figure(failed)} failed` : ''}`
  switch (state) {
    case 'running':
      return workers > 0
        ? { tone: 'plain', state, title: `Under way, on ${count(workers, 'worker')}`, isLive: true }
        : { tone: 'warn', state: 'waiting', title: 'No worker is running', more: NO_WORKER, isLive: true }
    case 'paused':
      return { tone: 'warn', state, title: 'Paused', more: 'Workers finish the batches in hand.', isLive: true }
    case 'halted':
      return { tone: 'bad', state, title: `Halted: ${reason}`, isLive: true }
    case 'cancelled':
      return { tone: 'warn', state, title: `Cancelled, with ${unreached}` }
    case 'superseded':
      return { tone: 'warn', state, title: `A later run took its place, with ${unreached}` }
    case 'done':
      if (failed === 0) return DONE
      return {
        tone: 'bad',
        state: failed < total ? 'partly failed' : 'failed',
        title: `It failed for ${figure(failed)} of ${count(total, unit)}`,
      }
  }
}

const NO_WORKER = 'It waits for one. Start one or more with `seedkeep worker`.'
