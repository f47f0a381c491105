import { z } from 'zod'
import type { KeyInput } from '../catalog/keys.js'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { manyTenantsHazards } from '../engine/plan/hazards.js'
import { upgrade } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { keySchema, text, type WriteOptions, writeOptions } from './options.js'
import { select, selectColumns } from './selection.js'

export interface RevertOptions extends WriteOptions {
  object: string
  key?: KeyInput
  columns?: readonly string[]
}

export const revertOptions = writeOptions.extend({
  object: text,
  key: keySchema.optional(),
  columns: z.array(text).min(1).optional(),
})

/** An upgrade in which the shipped value replaces an edit in the selected cells. */
export function revert(
  context: Context,
  id: string,
  { object, key, columns, ...options }: z.output<typeof revertOptions>,
): Promise<Report> {
  const operation: Operation = {
    name: 'revert',
    terms: { object, key, columns },
    overwritesEdits: true,
    plan({ target, tenants }) {
      const { includes } = select(target, { object, key })
      return {
        ...merging,
        hazards: manyTenantsHazards('revert', tenants),
        move(position, current) {
          const selected = columns ? selectColumns(current, object, columns) : 'all'
          return upgrade(position, { overwrite: (record) => (includes(record) ? selected : undefined) })
        },
      }
    },
  }
  return runOperation(context, operation, { incoming: [], packages: [id], ...options })
}
