import type { z } from 'zod'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { type cellOptions, runOnCells } from './chosen-cells.js'

/** An upgrade in which the chosen cells' conflicts end with the customer's value. Later fixes merge from there. */
export function resolve(context: Context, id: string, options: z.output<typeof cellOptions>): Promise<Report> {
  return runOnCells(context, id, options, { name: 'resolve', revisit: (accept) => ({ accept }) })
}
