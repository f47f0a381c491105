import type { SchemaStep, Session } from '../../database/dialect.js'
import { DatabaseFailure, isFailure } from '../../database/failure.js'
import { SeedkeepError } from '../../errors/error.js'
import { readSite, type SiteState, writeSite } from '../../ledger/site.js'
import type { Table } from '../../table/table.js'
import { declaredTable } from '../site-tables.js'
import type { Evolution } from './evolve.js'
import { type Breach, settleUniqueIndexes } from './unique-indexes.js'

// Where each schema step commits by itself, a version is installed first, with a list of its steps. They are then ticked
// off one by one, so that any later run can finish what a dead one began. Until then no run reads the tables.

/** What is left to do, or undefined if the evolutions change no table. */
export function schemaWork(evolutions: readonly Evolution[]): SiteState['unfinished'] {
  const steps = evolutions.flatMap(({ object, steps }) => steps.map((step) => ({ table: object.name, step })))
  const uniqueIndexes = evolutions.flatMap(({ newUniqueIndexes }) => newUniqueIndexes.map(({ name }) => name))
  return steps.length + uniqueIndexes.length > 0 ? { steps, uniqueIndexes } : undefined
}

/** Throws if the database would refuse a step, which could then be neither finished nor undone. */
export async function rehearseSteps({ dialect, query }: Session, evolutions: readonly Evolution[]): Promise<void> {
  for (const { state, steps, newUniqueIndexes } of evolutions) {
    const all = [...steps, ...newUniqueIndexes.map((index): SchemaStep => ({ step: 'createIndex', index }))]
    if (all.length > 0) await dialect.stagedSchema?.rehearse(query, declaredTable(state, undefined, dialect), all)
  }
}

/** Does the steps that `state` lists, and takes them off it. The caller holds the site's lock. */
export async function doSteps(session: Session, state: SiteState): Promise<{ revision: string; breaches: Breach[] }> {
  const { dialect, query } = session
  const { steps = [], uniqueIndexes = [] } = state.unfinished ?? {}
  const tableOf = (name: string): Table | undefined => {
    const declared = state.declared.find((one) => one.name === name)
    return declared && declaredTable(declared, undefined, dialect)
  }
  for (const [at, { table, step }] of steps.entries()) {
    await writeSite(session, { ...state, unfinished: { steps: steps.slice(at), uniqueIndexes } })
    await dialect.applyStep(query, tableOf(table) as Table, step).catch((error: unknown) => {
      if (!isFailure(error, 'rejected')) throw error
      const hint = `The version is installed, and the table ${table} is half changed. Remove the cause, and run \`seedkeep apply\` to finish.`
      throw new DatabaseFailure('rejected', error.reason, { hint })
    })
  }
  await writeSite(session, { ...state, unfinished: { steps: [], uniqueIndexes } })
  const breaches = await settleUniqueIndexes(session, state, tableOf, uniqueIndexes)
  state.unfinished = undefined
  const revision = await writeSite(session, state)
  await dialect.stagedSchema?.commit(query)
  return { revision, breaches }
}

export async function finishSteps(session: Session): Promise<void> {
  await session.dialect.lockSite(session.query, 'exclusive')
  const { state } = await readSite(session)
  if (state.unfinished) await doSteps(session, state)
}

export function assertFinished({ unfinished }: SiteState): void {
  if (!unfinished) return
  throw new SeedkeepError(
    'SCHEMA_UNFINISHED',
    'A run has begun to change the declared tables, and has not finished. Run `seedkeep apply` to finish it.',
  )
}
