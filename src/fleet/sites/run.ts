import type { Confirmer, Intent } from '../../engine/request.js'
import { count } from '../../errors/wording.js'
import { digestsOn, type Hold, heldAsWithdrawn, heldForRollout } from './boot-holds.js'
import { canaryAmong, confirmSites, type FleetRun, previewSites } from './gate.js'
import type { ListedSite } from './list.js'
import { problemOf } from './members.js'
import { warnOfNotRolledBack } from './not-rolled-back.js'
import { supersede } from './overtaking.js'
import type { FleetReport } from './report.js'
import { accepting, carryOut, isStartUp, LeftAlone, perform, type Turn } from './work.js'

/** Every operation that writes to many sites goes through here: preview them all, confirm, then the canary and the rest. */
export async function runAcross(run: FleetRun): Promise<FleetReport> {
  const { sites, work, request, tally } = run
  const isHeld = await heldForRollout(run)
  if (request.dryRun) return planAcross(run, [isHeld])
  const { confirm, canary, canarySites, maxFailures } = request
  const isPaced = canary > 0 || canarySites !== undefined || maxFailures !== undefined
  const needsPreview = confirm !== true || isPaced || isStartUp(work.order)
  const due = needsPreview ? await dueSites(run, [isHeld]) : new Map(sites.map(({ id }) => [id, undefined]))
  await warnOfNotRolledBack(run, [...due.keys()])
  if (due.size > 0 || !isStartUp(work.order)) await supersede(run)

  const turnOf = (id: string): Turn => {
    const intent = due.get(id)
    // The canary's run has changed what the preview saw.
    const clearance = work.canaryTenants ? undefined : intent?.clearance
    if (clearance && confirm === true) return { confirm, clearance }
    const accepts = accepting(confirm === true || (intent as Intent).risks)
    const confirmer: Confirmer = (seen) => {
      if (isHeld(id, seen)) throw new LeftAlone()
      return accepts(seen)
    }
    return { confirm: confirmer, clearance }
  }
  const first = canaryAmong(request, sites, due)
  const brake = (isCanary: boolean): string | undefined => {
    const failed =
      isCanary && maxFailures === undefined ? [...first].filter((id) => tally.hasFailed(id)).length : tally.failed
    const limit = maxFailures ?? (isCanary ? 0 : Number.POSITIVE_INFINITY)
    return failed > limit
      ? `${count(failed, 'site')} failed${isCanary && first.size > 0 ? ' in the canary' : ''}.`
      : undefined
  }
  for (const isCanary of [true, false]) {
    const stage = sites.filter(({ id }) => due.has(id) && first.has(id) === isCanary)
    await take(run, stage, turnOf, () => brake(isCanary) !== undefined)
    tally.reason = tally.done < sites.length ? brake(isCanary) : undefined
    if (tally.reason) break
  }
  return tally.report()
}

/** The sites that are not held, once they have passed the gate. The others are in the tally, and need no confirming. */
export async function dueSites(run: FleetRun, holds: readonly Hold[] = []): Promise<Map<string, Intent>> {
  const due = await previewSites(run)
  const all = due.size > 0 ? [await heldAsWithdrawn(run), ...holds] : []
  for (const [site, intent] of due) {
    try {
      if (!all.some((isHeld) => isHeld(site, intent))) continue
      run.tally.add(site)
    } catch (error) {
      run.tally.fail({ site, error: problemOf(error) })
    }
    due.delete(site)
  }
  return confirmSites(run, due)
}

/** A dry run, which leaves alone the same sites as `dueSites`. */
export async function planAcross(run: FleetRun, holds: readonly Hold[] = []): Promise<FleetReport> {
  const { members, sites, work, request, tally } = run
  const { concurrency, tenants, signal, onProgress } = request
  const all = [await heldAsWithdrawn(run), ...holds]
  const due: string[] = []
  const failures = await members.each(
    sites,
    concurrency,
    async (context, { id }) => {
      const report = await perform(work, context, id, { dryRun: true, tenants })
      const intent = report?.changed && isStartUp(work.order) && { installed: await digestsOn(context) }
      const own = intent && all.some((isHeld) => isHeld(id, intent)) ? undefined : report
      tally.add(id, own)
      if (own?.changed) due.push(id)
      onProgress?.({ done: tally.done, total: sites.length })
    },
    () => signal?.aborted === true,
  )
  for (const failure of failures) tally.fail(failure)
  await warnOfNotRolledBack(run, due)
  return tally.report(true)
}

async function take(
  { members, sites, work, request, tally }: FleetRun,
  stage: readonly ListedSite[],
  turnOf: (id: string) => Turn,
  hasHalted: () => boolean,
): Promise<void> {
  const { concurrency, tenants, signal, onProgress } = request
  const progress = (): void => onProgress?.({ done: tally.done, total: sites.length })
  if (stage.length > 0) progress()
  const unopened = await members.each(
    stage,
    concurrency,
    async (context, { id }) => {
      try {
        tally.add(id, await carryOut(work, context, id, { ...turnOf(id), tenants, signal }))
      } catch (error) {
        tally.fail({ site: id, error: problemOf(error) })
      }
      progress()
    },
    () => signal?.aborted === true || hasHalted(),
  )
  for (const failure of unopened) tally.fail(failure)
}
