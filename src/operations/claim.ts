import type { z } from 'zod'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { stay } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { decideRows } from '../merge/decide.js'
import { withOwner } from '../merge/owner.js'
import { tasksAmong } from '../merge/tasks.js'
import { EMPTY_VIEW } from '../merge/view.js'
import type { writeOptions } from './options.js'

/** Gives `owner` the seeded rows that have none, and upgrades nothing. */
export function claim(context: Context, owner: string, options: z.output<typeof writeOptions>): Promise<Report> {
  const operation: Operation = {
    name: 'claim',
    terms: { owner },
    missingColumns: 'tolerated',
    enrol: () => ({ owner }),
    plan: () => ({
      move: (position) =>
        stay(
          position,
          tasksAmong(
            position.from ?? EMPTY_VIEW,
            position.global,
            'lookup',
            ({ dataset }) => dataset.table.owner !== undefined,
          ),
        ),
      decide: (facts) => withOwner({ facts, rows: decideRows(facts) }, owner),
    }),
  }
  return runOperation(context, operation, { incoming: [], ...options })
}
