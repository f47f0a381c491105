import * as z from 'zod'
import type { ShippedRecord } from '../catalog/catalog.js'
import { type Key, type KeyInput, quotedKey } from '../catalog/keys.js'
import { asList } from '../collections.js'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { manyTenantsHazards } from '../engine/plan/hazards.js'
import { upgrade } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { SeedkeepError } from '../errors/error.js'
import { quoted } from '../errors/wording.js'
import type { Revisit } from '../merge/tasks.js'
import { assertAsSeen, readExpected } from './expectation.js'
import { keySchema, text, type WriteOptions, writeOptions } from './options.js'
import { inspect } from './queries/inspect.js'
import { type RowRecord, recordOfRow } from './queries/row-record.js'
import { notFound, select, selectColumns } from './selection.js'

/** What `revert` and `resolve` are about: an object's rows, one row, or some of their cells. */
export interface CellOptions extends WriteOptions {
  object: string
  key?: KeyInput
  /** A row's id, in the place of `key`. */
  row?: KeyInput
  columns?: readonly string[]
  /** By column, what the person saw in the row. If it holds something else now, nothing is done. */
  expect?: Readonly<Record<string, unknown>>
}

export const cellOptions = writeOptions.extend({
  object: text,
  key: keySchema.optional(),
  row: keySchema.optional(),
  columns: z.array(text).min(1).optional(),
  expect: z.record(text, z.unknown()).optional(),
})

export interface CellWork extends Pick<Operation, 'name' | 'overwritesEdits'> {
  /** What an upgrade is to do with the chosen cells, which `chosen` gives for each record. */
  revisit(chosen: (record: ShippedRecord) => readonly number[] | 'all' | undefined): Revisit
}

/** An upgrade that treats the chosen cells specially. */
export async function runOnCells(
  context: Context,
  id: string,
  { object, key, row, columns, expect, ...options }: z.output<typeof cellOptions>,
  { revisit, ...identity }: CellWork,
): Promise<Report> {
  if (key !== undefined && row !== undefined) throw new SeedkeepError('INVALID_REQUEST', 'Give either a key or a row.')
  const found = row === undefined ? undefined : await findRow(context, id, object, row, options.tenants)
  const operation: Operation = {
    ...identity,
    terms: { object, key, columns, row },
    plan({ target, tenants }) {
      const selected = select(target, { object, key })
      const includes = (record: ShippedRecord): boolean =>
        found ? record.identity.slot === found.record.identity.slot : selected.includes(record)
      const seen = expect && readExpected(target, object, expect)
      const isPerTenant = target.packages.some(({ release }) =>
        release.catalog.datasets.some(({ global, records }) => !global && records.some(includes)),
      )
      if (seen && ((key ?? row) === undefined || (isPerTenant && tenants.length > 1)))
        throw new SeedkeepError('INVALID_REQUEST', 'expect is about one row: give its id, or its key and its tenant.')
      if (seen && !isPerTenant && options.tenants)
        throw notFound(`That ${object} is a global row, and no tenant's own.`, 'Name no tenant to change it for all.')
      return {
        ...merging,
        coversGlobal: found && found.tenant === null,
        hazards: manyTenantsHazards(identity.name, tenants),
        move(position, current) {
          const chosen = columns ? selectColumns(current, object, columns) : 'all'
          const move = upgrade(
            position,
            revisit((record) => (includes(record) ? chosen : undefined)),
          )
          const isReached = move.tasks.some(({ record, goal }) => goal === 'follow' && includes(record))
          if ((seen || found) && !isReached && position.global !== isPerTenant)
            throw notFound(`That ${object} is not shipped there: it is dropped, purged, or not meant for the tenant.`)
          return move
        },
        decide(facts) {
          for (const one of seen || found ? facts.rows : [])
            if (includes(one.task.record) && one.task.goal !== 'lookup') assertAsSeen(one, seen ?? [], found?.id)
          return merging.decide(facts)
        },
      }
    },
  }
  const tenants = found ? asList(found.tenant ?? undefined) : options.tenants
  return runOperation(context, operation, { incoming: [], packages: [id], ...options, tenants })
}

/** Where tenants are named, the row must be theirs. */
async function findRow(
  context: Context,
  id: string,
  object: string,
  row: Key,
  tenants: readonly string[] | undefined,
): Promise<RowRecord> {
  const found = await inspect(context, tenants, (inspection) =>
    recordOfRow(inspection, tenants ? inspection.tenants : [inspection.global, ...inspection.tenants], object, row),
  )
  const { dataset } = found.record
  if (dataset.package === id && !dataset.dropped) return found
  throw notFound(`${quoted(id)} does not ship the record of the ${object} ${quotedKey(row)}.`)
}
