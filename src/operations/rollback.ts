import * as z from 'zod'
import { externalReferences } from '../catalog/external.js'
import { asList, unique } from '../collections.js'
import { NO_CARRY } from '../engine/batch/batch.js'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { stay, upgrade } from '../engine/plan/moves.js'
import type { RunPackage } from '../engine/plan/packages.js'
import type { Release } from '../engine/plan/release.js'
import type { Target } from '../engine/plan/target.js'
import type { Scope } from '../engine/plan/tenants.js'
import type { Report } from '../engine/report/report.js'
import type { Request } from '../engine/request.js'
import { runOperation } from '../engine/run.js'
import { waitingRows } from '../engine/sweep.js'
import { SeedkeepError } from '../errors/error.js'
import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import { commandLine, quoted } from '../errors/wording.js'
import { timePart } from '../ledger/runs.js'
import { readSite } from '../ledger/site.js'
import { NO_STANDING } from '../ledger/tenants.js'
import { foreseeBreaches } from '../schema/declared/unique-indexes.js'
import { journalHorizon, type ResolvedSettings } from '../settings.js'
import { text, type WriteOptions, writeOptions } from './options.js'
import { type WayBack, wayBack } from './way-back.js'

export interface RollbackOptions extends WriteOptions {
  /** The version to go back to, or the id of one of its releases. Default: the release before the installed one. */
  to?: string
}

export const rollbackOptions = writeOptions.extend({ to: text.optional() })

export const packageIds = z
  .union([text, z.array(text).min(1)], 'expected the id of a package, or a list of them')
  .transform((ids) => unique(asList(ids)))

/** Installs the earlier releases again, and takes the tenants that have left them back. Where they are installed again already, it finishes that. */
export async function rollback(
  context: Context,
  ids: string[],
  {
    to,
    transaction: _,
    ...options
  }: Omit<z.output<typeof rollbackOptions>, 'confirm'> & Pick<Request, 'queue' | 'confirm' | 'clearance'>,
): Promise<Report> {
  const { ways, state } = await context.database.read(async (session) => {
    const { state } = await readSite(session)
    const found: WayBack[] = []
    for (const id of ids) found.push(...(await wayBack(session, state, id, to)))
    return { ways: found, state }
  })
  const undoneOf = (id: string): string[] =>
    (
      ways.find(({ installed }) => installed.id === id) ??
      state.packages.find((one) => one.id === id)?.rollbacks?.at(-1)
    )?.runs ?? []
  const operation: Operation = {
    ...ROLLBACK,
    terms: ways.map(({ incoming }) => incoming.restores?.restores),
    undoes: unique(ids.flatMap(undoneOf)),
    async plan(planning) {
      assertUnneeded(planning.target)
      const hazards = ways.flatMap((way) => hazardsOf(way, context.settings))
      const { target, global, tenants } = planning
      const isUnfinished = ways.length === 0 && tenants.some((scope) => isConcerned(target, scope))
      const carry = { ...NO_CARRY, deferred: isUnfinished ? waitingRows(target, global) : new Set<number>() }
      const warnings = ways.length > 0 || isUnfinished ? [] : ids.map(alreadyDone)
      return { ...(await ROLLBACK.plan(planning)), coversGlobal: true, hazards, carry, warnings }
    },
  }
  const [incoming, renames] = [ways.map((way) => way.incoming), ways.flatMap((way) => way.renames)]
  return runOperation(context, operation, { incoming, packages: ids, renames, ...options })
}

/** What a rollback does with the tenants. One that never got as far as the restored release stays where it is. */
export const ROLLBACK: Operation = {
  name: 'rollback',
  recordsFailures: true,
  plan: async ({ session, target }) => ({
    ...merging,
    move: (position) => (position.withdrawn ? upgrade(position) : stay(position)),
    breaches: await foreseeBreaches(session, target.evolutions),
  }),
}

function isConcerned({ packages }: Target, { standings }: Scope): boolean {
  return packages.some(({ installed: { id, rollbacks = [] } }) => {
    const { release, purged } = standings.get(id) ?? NO_STANDING
    return !purged && rollbacks.some(({ withdraws }) => withdraws.includes(release ?? ''))
  })
}

function alreadyDone(id: string): Problem {
  const hint = 'To go further back, name the version with --to.'
  return { code: 'NOT_NEWER', message: `${quoted(id)} has been rolled back already`, hint }
}

function hazardsOf({ incoming: { definition }, installed, runs }: WayBack, settings: ResolvedSettings): Hazard[] {
  const { id, version } = definition
  const content = `${installed.version} (${installed.digest.slice(0, 8)})`
  const hazards: Hazard[] = [
    { kind: 'rollback', message: `${id} ${content} would be withdrawn, and ${version} put back` },
  ]
  if (runs.every((run) => run >= timePart(journalHorizon(settings, new Date())))) return hazards
  const message = `${id} left ${version} more than journalDays (${settings.journalDays}) ago, so what that upgrade overwrote or deleted may not come back, and an edit that it shipped too may be lost`
  return [...hazards, { kind: 'journal_expired', message }]
}

/** Throws where a package that stays as it is links to a withdrawn record, or has taken over one that is to come back. */
function assertUnneeded({ packages, related, index }: Target): void {
  const restoring = packages.filter(({ incoming }) => incoming?.restores)
  const shippedIn = ({ catalog }: Release): number[] =>
    catalog.datasets.flatMap(({ dropped, records }) => (dropped ? [] : records.map(({ identity }) => identity.slot)))
  const after = new Set(restoring.flatMap(({ release }) => shippedIn(release)))
  const before = new Set(restoring.flatMap(({ predecessor }) => (predecessor ? shippedIn(predecessor) : [])))
  const needs = ({ release }: RunPackage): boolean =>
    shippedIn(release).some((slot) => after.has(slot)) ||
    externalReferences(release.catalog).some(({ link, key }) => {
      const record = index.byKeyAsOf(link.object, key, release.catalog.order)
      return record?.dataset.dropped && before.has(record.identity.slot)
    })
  const others = related.filter(needs).map(({ installed }) => installed.id)
  if (others.length === 0) return
  const together = commandLine(['seedkeep', 'rollback', ...restoring.map(({ installed }) => installed.id), ...others])
  throw new SeedkeepError(
    'PACKAGE_NEEDED',
    `Nothing was written: ${others.map(quoted).join(', ')} needs records that this would withdraw. Roll that back first, or both at once: ${together}`,
  )
}
