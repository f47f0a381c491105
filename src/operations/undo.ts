import type { z } from 'zod'
import { savedColumn } from '../catalog/saved-cells.js'
import { groupBy, unique } from '../collections.js'
import type { Batch } from '../engine/batch/batch.js'
import { findParents, type ParentLookup, witnessed } from '../engine/batch/parents.js'
import type { Context } from '../engine/context.js'
import type { Operation, Planning, Work } from '../engine/operation.js'
import { stay } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { findAll } from '../engine/store/store.js'
import { quoted } from '../errors/wording.js'
import { toEntry } from '../ledger/entries.js'
import { type JournalItem, journalOutline, readJournal } from '../ledger/runs.js'
import { GLOBAL } from '../ledger/tables.js'
import type { ParentIdentity } from '../merge/entry.js'
import { rowAt, type TenantFacts } from '../merge/facts.js'
import type { Writes } from '../merge/row.js'
import { exclusiveDatasets, tasksAmong } from '../merge/tasks.js'
import { type Loss, type UndoFacts, undoLosses } from '../merge/undo.js'
import { EMPTY_VIEW } from '../merge/view.js'
import { isSoftDeleted, pick } from '../table/table.js'
import type { writeOptions } from './options.js'
import { history } from './queries/history.js'
import { notFound } from './selection.js'

/** Puts back the values and rows that a run took from customers, where nobody has changed them since. */
export async function undo(context: Context, id: string, options: z.output<typeof writeOptions>): Promise<Report> {
  const [run] = await history(context, { id, limit: 1 })
  if (!run) throw notFound(`There is no run ${quoted(id)}.`, '`seedkeep history` lists them.')
  const outline = run.journaled === 0 ? [] : await context.database.read((session) => journalOutline(session, id))
  const purged = run.operation === 'purge' ? run.packages.map(({ id }) => id) : []
  const message = `the journal holds nothing of run ${id}: it overwrote and deleted nothing, or is older than journalDays (${context.settings.journalDays})`

  const plan = ({ target, tenants, request }: Planning): Work<UndoFacts> => {
    const concerned = new Set(outline.map(({ tenant }) => tenant))
    const tables = unique(outline.map(({ object }) => object)).flatMap((name) => target.tables.find(name) ?? [])
    const parents = tables.flatMap(({ references }) =>
      references.map(({ object }) => target.tables.find(object)?.label),
    )
    return {
      tenants: tenants.filter((scope) => concerned.has(scope.id)),
      coversGlobal: request.tenants === undefined && concerned.has(GLOBAL),
      warnings: outline.length > 0 ? [] : [{ code: 'UNDO_SKIPPED', message }],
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
      load: (batch, found) => withLosses(batch, found, id),
      decide: undoLosses,
    }
  }
  const operation: Operation = { name: 'undo', terms: { id }, missingColumns: 'tolerated', plan }
  return runOperation(context, operation, { incoming: [], ...options })
}

/** Adds what the journal holds of each tenant, and what has become of the ids, keys and parents that it names. */
async function withLosses(batch: Batch, tenants: TenantFacts[], run: string): Promise<UndoFacts[]> {
  const { store, target, cohort } = batch
  const byId = new Map(tenants.map((facts) => [facts.tenant ?? GLOBAL, facts]))
  const items = await readJournal(store.session, run, [...byId.keys()])
  const read = items.flatMap((item) => readItem(batch, byId.get(item.tenant) as TenantFacts, item))
  const [parents, obstacles] = [await findParents(store, target, read), await obstaclesTo(batch, read)]
  const identityIn = (
    loss: ReadItem,
    { reference }: Pick<ParentLookup, 'reference'>,
  ): ParentIdentity | null | undefined => loss.identities.get(reference.columns[0] as number)
  const noted = [...parents].flatMap(([loss, links]) =>
    links.map((link) => ({ table: link.target.table, identity: identityIn(loss, link) ?? {} })),
  )
  const intact = await witnessed(store, noted)
  const losses = groupBy(read, ({ tenant }) => tenant)
  const tableless = groupBy(
    items.filter(({ object }) => !target.tables.find(object)),
    ({ tenant }) => tenant,
  )
  return tenants.map((facts) => ({
    ...facts,
    undoes: run,
    exclusiveTables: cohort.moves.flatMap(({ to }) => exclusiveDatasets(to, cohort.global).map(({ table }) => table)),
    tableless: (tableless.get(facts.tenant ?? GLOBAL) ?? []).map(({ object, row, change }) => ({
      object,
      id: row,
      key: change.key,
    })),
    losses: (losses.get(facts.tenant) ?? []).map((loss) => ({
      ...loss,
      obstacle: obstacles.get(loss),
      parents: (parents.get(loss) ?? []).map(({ parent: now, ...link }) => {
        const before = identityIn(loss, link)
        return { ...link, before, now, isWitnessed: Boolean(before && intact.has(before)) }
      }),
    })),
  }))
}

type ReadItem = Omit<Loss, 'parents'> & {
  tenant: string | null
  identities: Map<number, Loss['parents'][number]['before']>
}

/** A journal item in today's columns. */
function readItem({ target: { tables } }: Batch, facts: TenantFacts, { object, row, change }: JournalItem): ReadItem[] {
  const table = tables.find(object)
  if (!table) return []
  const history = tables.history(table)
  const values: Writes = table.columns.map(() => undefined)
  const identities: ReadItem['identities'] = new Map()
  for (const [name, value] of Object.entries(change.before)) {
    const saved = savedColumn(name, table, history.changes.slice(change.changes), tables.typeOf)
    if (saved) values[saved.column] = saved.value(value)
    if (saved) identities.set(saved.column, change.parents?.[name])
  }
  const one = change.slot === undefined ? undefined : rowAt(facts, change.slot)
  const entry = change.entry && toEntry(change.entry, history)
  return [
    {
      tenant: facts.tenant,
      object,
      id: row,
      key: change.key,
      table,
      values,
      identities,
      one,
      entry,
      isRow: !change.after,
    },
  ]
}

/** For the deleted rows whose id, key or unique values another row has now, the reason. */
async function obstaclesTo({ store }: Batch, items: readonly ReadItem[]): Promise<Map<ReadItem, string>> {
  const searches = items.flatMap((item) => {
    const { table, values, one, tenant } = item
    const key = one?.task.record.dataset.key.filter((column) => column < table.columns.length) ?? []
    const uniques = table.uniqueKeys.filter(({ partial, columns }) => !partial && !pick(values, columns).includes(null))
    const all = [
      ...uniques.map(({ name, columns }) => ({ what: `values in ${name}`, columns, among: undefined })),
      ...(key.length > 0 ? [{ what: 'key', columns: key, among: tenant }] : []),
      { what: 'id', columns: table.id, among: undefined },
    ]
    return item.isRow && one?.presence !== 'present'
      ? all.map((search) => ({ ...search, item, table, values: pick(values, search.columns) }))
      : []
  })
  const found = await findAll(store, searches)
  const blocked = searches.filter((search) =>
    found.get(search)?.some((row) => search.what !== 'key' || !isSoftDeleted(search.table, row)),
  )
  return new Map(blocked.map(({ item, what }) => [item, `another row has its ${what} now`]))
}
