import type { ShippedRecord } from '../../catalog/catalog.js'
import { asList, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { NO_CARRY, startClock } from '../../engine/batch/batch.js'
import { loadFacts } from '../../engine/batch/load.js'
import type { Context } from '../../engine/context.js'
import { giveWay, longRead } from '../../engine/pauses.js'
import { Cohorts } from '../../engine/plan/cohorts.js'
import { conditionColumns } from '../../engine/plan/conditions.js'
import { type PackageMove, type Position, stay } from '../../engine/plan/moves.js'
import { splitByWork } from '../../engine/plan/plan.js'
import { resolveTarget, type Target } from '../../engine/plan/target.js'
import { readTenantSet, refuseUnknown, reloadScopes, type Scope, type TenantSet } from '../../engine/plan/tenants.js'
import { batchesOf } from '../../engine/schedule.js'
import { simulatedStore } from '../../engine/store/simulated.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { GLOBAL } from '../../ledger/tables.js'
import { attempt, type RowFacts, type TenantFacts } from '../../merge/facts.js'
import { resolverFor, stateOf } from '../../merge/links.js'
import { unretired } from '../../merge/presence.js'
import { decideRow } from '../../merge/row.js'
import type { CellOutcome, Resolver } from '../../merge/row-state.js'
import { taskFor } from '../../merge/tasks.js'
import { isSystemObject } from '../../package/definition.js'
import { type Planned, rowId, type Value } from '../../table/table.js'

/** What the queries have in common: the engine's own view of records, entries and rows. */
export interface Inspection extends TenantSet {
  session: Session
  context: Context
  target: Target
}

export interface Inspected {
  scope: Scope
  facts: TenantFacts
  /** Those of the records that were asked for. */
  rows: RowFacts[]
}

type Wanted = (record: ShippedRecord) => boolean

export function inspect<T>(
  context: Context,
  tenant: string | readonly string[] | undefined,
  work: (inspection: Inspection) => Promise<T>,
): Promise<T> {
  return longRead(context, async (session) => {
    const target = await resolveTarget(session, context, { incoming: [] })
    const hasLedger = target.site.format > 0
    let hasPaused = false
    const found = await readTenantSet(
      session,
      target.tables,
      hasLedger,
      tenant === undefined ? undefined : [...asList(tenant)],
      conditionColumns(target),
      async () => {
        hasPaused = (await giveWay(session, target)) || hasPaused
      },
    )
    await refuseUnknown(session, target.tables, hasLedger, found.unknown)
    return work({ ...found, isComplete: found.isComplete && !hasPaused, session, context, target })
  })
}

/** What is shipped and yet cannot be looked at, since its table or its column is gone or no longer fits. */
export function blindSpots({ packages }: Target): Problem[] {
  return packages.flatMap(({ release: { compiled } }) => [
    ...unique(compiled.tableless.map(({ object }) => object))
      .filter((object) => !isSystemObject(object))
      .map((object): Problem => ({ code: 'UNKNOWN_OBJECT', object, message: 'the database has no such table' })),
    ...compiled.problems,
  ])
}

/** The tenant that was named, or else the only one, and then the global rows; each only if it can have such records. */
export function scopesWith({ target, tenants, global }: Inspection, wanted: Wanted): Scope[] {
  const datasets = target.packages
    .flatMap(({ release }) => release.catalog.datasets)
    .filter(({ records }) => records.some(wanted))
  const own = datasets.some((dataset) => !dataset.global) ? tenants : []
  if (own.length > 1)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      'There are several tenants: name one, with the tenant option or --tenant.',
    )
  return [...own, ...(datasets.some((dataset) => dataset.global) ? [global] : [])]
}

/** The facts of each scope about the wanted records of the installed releases, in the scopes' order. */
export async function* factsOf(
  inspection: Inspection,
  scopes: readonly Scope[],
  wanted: Wanted,
): AsyncGenerator<Inspected> {
  const { session, context, target, global, isComplete } = inspection
  const move = (position: Position): PackageMove => {
    const { from, installed } = position
    const records = [...installed.records.values()].filter(
      (record) => record.dataset.global === position.global && wanted(record),
    )
    const tasks = records.map((record) => taskFor(record, from?.records.get(record.identity.slot), 'lookup', installed))
    return { ...stay(position, tasks), to: installed }
  }
  const cohorts = new Cohorts(target, { move })
  const basis = { run: startClock(), store: simulatedStore(session, target), target, global, carry: NO_CARRY }
  // A listing of all tenants leaves out their rows in the app's table, which expressions may read.
  let isCurrent = isComplete
  // One tenant and the global rows are always read in one snapshot.
  const letAppRun = async (): Promise<void> => {
    if (scopes.length > 2 && (await giveWay(session, target))) isCurrent = false
  }
  await letAppRun()
  const { busy } = splitByWork(scopes, await cohorts.group(session, scopes))
  for (const pass of batchesOf({ busy, size: context.batchSize })) {
    await letAppRun()
    const complete = isCurrent ? pass.scopes : await reloadScopes(session, target.tables, true, pass.scopes)
    const found = new Map<string, TenantFacts>()
    for (const [cohort, alike] of await cohorts.group(session, complete))
      for (const facts of await loadFacts({ ...basis, cohort, scopes: alike })) found.set(facts.tenant ?? GLOBAL, facts)
    const current = new Map(complete.map((scope) => [scope.id, scope]))
    for (const { id } of pass.scopes) {
      const [scope, facts] = [current.get(id), found.get(id)]
      if (scope && facts) yield { scope, facts, rows: facts.rows.filter(({ task }) => wanted(task.record)) }
    }
  }
}

/** The shipped cells of a row that is there, as a merge would judge them. Secrets are not among them. */
export function cellsOf(facts: TenantFacts, one: RowFacts): CellOutcome[] {
  const [state, resolver] = [stateOf(one, unretired(one)), lookingAhead(resolverFor(facts))]
  return attempt(
    facts,
    () =>
      decideRow(
        state,
        state.row.map(() => 'merge'),
        resolver,
      ).cells.filter(({ shipped }) => shipped !== undefined),
    // The installed version may be what this tenant fails on. Its edits show all the same.
    () => decideRow(state, undefined, resolver).cells.map((cell) => ({ ...cell, shipped: cell.base })),
  )
}

/** A query inserts nothing, so a lagging tenant lacks the rows that its upgrade will bring. A link to one is no failure. */
function lookingAhead(resolver: Resolver): Resolver {
  return {
    ...resolver,
    link(link, record, column) {
      const values = resolver.link(link, record, column)
      return values.isExternal ? values : { ...values, assertResolved: () => undefined }
    },
  }
}

/** A cell's value as text, or null. A query inserts nothing, so it never meets a `NewId`. */
export function shown(value: Planned | undefined): Value {
  return value === undefined || value === null ? null : String(value)
}

/** The id that the record's row has now or, if it is gone, the last one known. */
export function idOfRow({ row, entry, task, presence }: RowFacts): Value {
  return shown(row && presence !== 'uncertain' ? rowId(task.record.dataset.table, row) : entry?.row)
}
