import * as z from 'zod'
import type { KeyInput } from '../catalog/keys.js'
import { merging } from '../engine/batch/decide.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { manyTenantsHazards } from '../engine/plan/hazards.js'
import { upgrade } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { isSiteEmpty, withoutRows } from './empty-tables.js'
import { keySchema, text, type WriteOptions, writeOptions } from './options.js'
import { select } from './selection.js'

export interface ReseedOptions extends WriteOptions {
  object?: string
  key?: KeyInput
  /** Only where every table that the package seeds is empty. */
  ifEmpty?: boolean
}

export const reseedFields = { object: text.optional(), key: keySchema.optional(), ifEmpty: z.boolean().optional() }
export const reseedOptions = writeOptions
  .extend(reseedFields)
  .refine(({ object, key }) => object !== undefined || key === undefined, 'a key needs its object')

/** An upgrade in which the selected records' deleted rows come back, also where the package was purged. */
export function reseed(
  context: Context,
  id: string,
  { object, key, ifEmpty, ...options }: z.output<typeof reseedOptions>,
): Promise<Report> {
  const operation: Operation = {
    name: 'reseed',
    terms: { object, key, ifEmpty },
    async plan({ session, target, request, tenants: all }) {
      const { includes } = select(target, { object, key })
      const areNamed = request.tenants !== undefined
      const isWanted = !ifEmpty || (!areNamed && (await isSiteEmpty(session, target)))
      // Named tenants count as empty one by one.
      const tenants = isWanted ? all : areNamed ? await withoutRows(session, target, all) : []
      return {
        ...merging,
        tenants,
        coversGlobal: isWanted && !areNamed,
        hazards: manyTenantsHazards('reseed', tenants),
        move(position) {
          const standing = { ...position.standing, purged: false }
          const move = upgrade({ ...position, standing }, { restore: includes })
          return position.standing.purged ? { ...move, next: move.next ?? standing } : move
        },
      }
    },
  }
  return runOperation(context, operation, { incoming: [], packages: [id], ...options })
}
