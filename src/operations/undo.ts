import type { z } from 'zod'
import { groupBy, unique } from '../collections.js'
import type { Batch } from '../engine/batch/batch.js'
import { withFlagged } from '../engine/batch/flags.js'
import { readLosses } from '../engine/batch/losses.js'
import type { Context } from '../engine/context.js'
import type { Operation, Planning, Work } from '../engine/operation.js'
import { stay } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { quoted } from '../errors/wording.js'
import { journalOutline, readJournal } from '../ledger/journal.js'
import { GLOBAL } from '../ledger/tables.js'
import type { TenantFacts } from '../merge/facts.js'
import { withoutSecondFlags } from '../merge/restored-flags.js'
import { exclusiveDatasets, tasksAmong } from '../merge/tasks.js'
import { type UndoFacts, undoLosses } from '../merge/undo.js'
import { EMPTY_VIEW } from '../merge/view.js'
import type { writeOptions } from './options.js'
import { history } from './queries/history.js'
import { notFound } from './selection.js'

/** Puts back the values and rows that a run took from customers, where nobody has changed them since. */
export async function undo(context: Context, id: string, options: z.output<typeof writeOptions>): Promise<Report> {
  const [run] = await history(context, { ids: [id], limit: 1 })
  if (!run) throw notFound(`There is no run ${quoted(id)}.`, '`seedkeep history` lists them.')
  const outline = run.journaled === 0 ? [] : await context.database.read((session) => journalOutline(session, id))
  const purged = run.operation === 'purge' ? run.packages.map(({ id }) => id) : []
  const message = `the journal holds nothing of run ${id}: it overwrote and deleted nothing, or is older than journalDays (${context.settings.journalDays})`

  const [first] = run.operation === 'apply' ? run.packages : []
  const hint = first && `To take a release back, run \`seedkeep rollback ${first.id}\`.`
  const plan = ({ target, tenants, request }: Planning): Work<UndoFacts> => {
    const concerned = new Set(outline.map(({ tenant }) => tenant))
    const tables = unique(outline.map(({ object }) => object)).flatMap((name) => target.tables.find(name) ?? [])
    const parents = tables.flatMap(({ references }) =>
      references.map(({ object }) => target.tables.find(object)?.label),
    )
    return {
      tenants: tenants.filter((scope) => concerned.has(scope.id)),
      coversGlobal: request.tenants === undefined && concerned.has(GLOBAL),
      warnings: outline.length > 0 ? [] : [{ code: 'UNDO_SKIPPED', message, hint }],
      isNeverIdle: true,
      needsRowsOf: ({ table }) => parents.includes(table.label),
      move(position) {
        const { from = EMPTY_VIEW, global, standing } = position
        const tasks = tasksAmong(from, global, 'lookup', ({ dataset }) =>
          tables.some(({ label }) => label === dataset.table.label),
        )
        return stay(
          position,
          tasks,
          standing.purged && purged.includes(position.package) ? { ...standing, purged: false } : undefined,
        )
      },
      load: async (batch, found) => withFlagged(batch, await withLosses(batch, found, id)),
      decide: (facts) => withoutSecondFlags(undoLosses(facts)),
    }
  }
  const operation: Operation = { name: 'undo', terms: { id }, undoes: [id], missingColumns: 'tolerated', plan }
  return runOperation(context, operation, { incoming: [], ...options })
}

/** Adds what the journal holds of each tenant. */
async function withLosses(batch: Batch, tenants: TenantFacts[], run: string): Promise<UndoFacts[]> {
  const { store, target, cohort } = batch
  const ids = tenants.map(({ tenant }) => tenant ?? GLOBAL)
  const items = await readJournal(store.session, [run], ids)
  const losses = groupBy(await readLosses(batch, tenants, items), ({ item }) => item.tenant)
  const tableless = groupBy(
    items.filter(({ object }) => !target.tables.find(object)),
    ({ tenant }) => tenant,
  )
  return tenants.map((facts) => ({
    ...facts,
    exclusiveTables: cohort.moves.flatMap(({ to }) => exclusiveDatasets(to, cohort.global).map(({ table }) => table)),
    tableless: (tableless.get(facts.tenant ?? GLOBAL) ?? []).map(({ object, row, change }) => ({
      object,
      id: row,
      key: change.key,
    })),
    losses: losses.get(facts.tenant ?? GLOBAL) ?? [],
  }))
}
