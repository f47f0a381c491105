import type { z } from 'zod'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import { type cellOptions, runOnCells } from './chosen-cells.js'

/** An upgrade in which the shipped value replaces an edit in the chosen cells. */
export function revert(context: Context, id: string, options: z.output<typeof cellOptions>): Promise<Report> {
  return runOnCells(context, id, options, {
    name: 'revert',
    overwritesEdits: true,
    revisit: (overwrite) => ({ overwrite }),
  })
}
