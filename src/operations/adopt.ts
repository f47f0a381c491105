import * as z from 'zod'
import { NO_SLOT, type ShippedRecord } from '../catalog/catalog.js'
import { compile } from '../catalog/compile.js'
import { succeed } from '../catalog/succession.js'
import { keyWaves } from '../catalog/waves.js'
import { getOrAdd, unique } from '../collections.js'
import type { Batch } from '../engine/batch/batch.js'
import { matchByIndexes, matchRows, type Seeker } from '../engine/batch/match.js'
import { respell } from '../engine/batch/respell.js'
import type { Context } from '../engine/context.js'
import type { Operation, Work } from '../engine/operation.js'
import { type PackageMove, type Position, stay } from '../engine/plan/moves.js'
import { unknownAsNewcomers } from '../engine/plan/plan.js'
import type { Target } from '../engine/plan/target.js'
import type { Report } from '../engine/report/report.js'
import type { Incoming } from '../engine/request.js'
import { runOperation } from '../engine/run.js'
import { invalidPackage, SeedkeepError } from '../errors/error.js'
import { adoptRows, type Past, searchColumns, settleAdoption } from '../merge/adoption.js'
import { rowAt, type TenantFacts } from '../merge/facts.js'
import { tasksAmong } from '../merge/tasks.js'
import type { Definition } from '../package/definition.js'
import { assertVisible } from '../schema/site-tables.js'
import { type WriteOptions, writeOptions } from './options.js'

export interface AdoptOptions extends Omit<WriteOptions, 'landedIds'> {
  /** What a missing row counts as, if not every version shipped it. Default: `insert`. */
  missing?: 'insert' | 'deleted'
}

export const adoptOptions = writeOptions
  .omit({ landedIds: true })
  .extend({ missing: z.enum(['insert', 'deleted']).default('insert') })

/** The newest of `versions` is installed only if the package is not yet, so that adopting never undoes an upgrade. */
export async function adopt(
  context: Context,
  versions: Incoming[],
  { missing, ...options }: z.output<typeof adoptOptions>,
): Promise<Report> {
  const newest = versions.at(-1)
  if (!newest || versions.some(({ definition }) => definition.id !== newest.definition.id))
    throw new SeedkeepError('INVALID_REQUEST', 'adopt takes one or more versions of one package, the oldest first.')
  const problems = versions.flatMap((version) => version.problems)
  if (problems.length > 0) throw invalidPackage(problems)
  const definitions = versions.map(({ definition }) => definition)
  const pasts = new Map<Target, Past>()
  const work: Work<TenantFacts & { past: Past }> = {
    coversGlobal: true,
    move,
    load: (batch, tenants) =>
      findSeededRows(
        batch,
        tenants,
        getOrAdd(pasts, batch.target, () => pastOf(batch.target, definitions)),
      ),
    decide: (facts) => ({ facts, rows: adoptRows(facts, facts.past, missing) }),
  }
  // The versions may be older than the tables.
  const operation: Operation = {
    name: 'adopt',
    missingColumns: 'tolerated',
    needsChanges: true,
    newcomers: unknownAsNewcomers,
    plan({ target }) {
      // It would take each row that it cannot see for a deleted one.
      for (const { release } of target.packages) for (const { table } of release.catalog.datasets) assertVisible(table)
      return work
    },
  }
  return runOperation(context, operation, { incoming: [newest], takesOverFrom: definitions.slice(0, -1), ...options })
}

/** Only a tenant that has never had the package is adopted. The next apply then looks at its every record. */
function move(position: Position): PackageMove {
  const { standing, installed, global, current } = position
  if (standing.release !== null || standing.purged) return stay(position)
  return { ...stay(position, tasksAmong(installed, global, 'lookup'), { ...current, pending: 'all' }), to: installed }
}

/** Lines the past versions up with the installed one, going back from the newest, so that their records share its slots. */
function pastOf({ packages, related, tables }: Target, versions: readonly Definition[]): Past {
  const [records, appearances] = [new Map<number, ShippedRecord[]>(), new Map<number, number>()]
  let later = packages.map(({ release }) => release.catalog)
  let unknown = NO_SLOT
  for (const definition of versions.toReversed()) {
    const { catalog } = compile(definition, tables.since(tables.changeCounts()))
    succeed([catalog], [...later, ...related.map(({ release }) => release.catalog)], {
      reserve: () => --unknown,
      order: later[0]?.order,
      returning: [definition.id],
    })
    const shipped = catalog.datasets
      .filter(({ authored }) => authored.env.includes(tables.context.settings.env))
      .flatMap((dataset) => dataset.records)
    for (const record of shipped) getOrAdd(records, record.identity.slot, () => []).push(record)
    for (const slot of unique(shipped.map(({ identity }) => identity.slot)))
      appearances.set(slot, (appearances.get(slot) ?? 0) + 1)
    later = [catalog]
  }
  return {
    versionsOf: ({ identity }) => records.get(identity.slot) ?? [],
    isInEveryVersion: ({ identity }) => appearances.get(identity.slot) === versions.length,
  }
}

/** Looks for each record's row by the keys that it has had, the newest first. A tenant that has none of them is left out. */
async function findSeededRows(
  batch: Batch,
  found: TenantFacts[],
  past: Past,
): Promise<(TenantFacts & { past: Past })[]> {
  let tenants = found
  for (const wave of keyWaves(
    batch.cohort.tasks.map(({ record }) => record),
    (record) => record,
  ).waves) {
    for (let age = 0; wave.some((record) => past.versionsOf(record).length > age); age++) {
      const seekersIn = (facts: TenantFacts): Seeker[] =>
        wave.flatMap((current) => {
          const [one, record] = [rowAt(facts, current.identity.slot), past.versionsOf(current)[age]]
          const columns = record ? searchColumns(record) : []
          return one && !one.row && record && columns.length > 0 ? [{ one, record, columns }] : []
        })
      tenants = await matchRows(batch, tenants, seekersIn, settleAdoption)
      const datasets = unique(wave.map(({ dataset }) => dataset))
      tenants = await matchByIndexes(batch, tenants, datasets, seekersIn, settleAdoption)
    }
  }
  return (await respell(batch, tenants, ({ task }) => past.versionsOf(task.record)))
    .filter(({ rows, failure }) => failure || rows.some(({ isMatch }) => isMatch))
    .map((facts) => ({ ...facts, past }))
}
