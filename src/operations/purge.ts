import type { z } from 'zod'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { manyTenantsHazards } from '../engine/plan/hazards.js'
import { stay } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import type { RowChange } from '../merge/changes.js'
import { decideRows } from '../merge/decide.js'
import { withoutRow } from '../merge/entry.js'
import type { TenantFacts } from '../merge/facts.js'
import { uncertaintyWarning } from '../merge/presence.js'
import { deletionOf } from '../merge/removals.js'
import { tasksAmong } from '../merge/tasks.js'
import { EMPTY_VIEW } from '../merge/view.js'
import type { writeOptions } from './options.js'

export function purge(context: Context, id: string, options: z.output<typeof writeOptions>): Promise<Report> {
  return runOperation(context, PURGE, { incoming: [], packages: [id], ...options })
}

const PURGE: Operation = {
  name: 'purge',
  missingColumns: 'tolerated',
  deletesEdits: true,
  plan: ({ tenants }) => ({
    takesGlobalRowsLast: true,
    hazards: manyTenantsHazards('purge', tenants),
    move(position) {
      const { from = EMPTY_VIEW, global, standing } = position
      return stay(
        position,
        tasksAmong(from, global, 'hold'),
        standing.purged ? undefined : { ...standing, purged: true },
      )
    },
    decide: (facts) => ({ facts, rows: decideRows(facts).map((change) => purgeRow(facts, change)) }),
  }),
}

/**
 * Deletes each live row that Seedkeep inserted, edited or not, those of dropped records too. A row that was matched,
 * is soft-deleted or may be another stays, and so does one that a surviving row refers to.
 */
function purgeRow(facts: TenantFacts, kept: RowChange): RowChange {
  const { facts: one, entry } = kept
  if (one?.task.goal !== 'hold') return kept
  // After a purge, no row comes back just because its parent does.
  if (entry?.status === 'withdrawn') return { ...kept, entry: withoutRow(entry, 'deleted') }
  const deletion = one.entry?.status === 'seeded' ? deletionOf(facts, kept, 'deleted') : undefined
  if (!deletion?.entry) return { ...kept, warning: uncertaintyWarning(facts, one) }
  return { ...deletion, entry: { ...deletion.entry, isPurged: true } }
}
