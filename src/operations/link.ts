import type { z } from 'zod'
import { isLink, NO_SLOT, type ShippedRecord } from '../catalog/catalog.js'
import { type Key, type KeyInput, keyOf, quotedKey } from '../catalog/keys.js'
import { keyWaves } from '../catalog/waves.js'
import type { Batch } from '../engine/batch/batch.js'
import { matchRows } from '../engine/batch/match.js'
import { respell } from '../engine/batch/respell.js'
import type { Context } from '../engine/context.js'
import type { Operation } from '../engine/operation.js'
import { type PackageMove, type Position, stay } from '../engine/plan/moves.js'
import type { Report } from '../engine/report/report.js'
import { runOperation } from '../engine/run.js'
import { databaseRows } from '../engine/store/rows.js'
import { byId, findAll } from '../engine/store/store.js'
import { SeedkeepError } from '../errors/error.js'
import { quotedLabel } from '../errors/wording.js'
import { releasesBefore } from '../ledger/archive.js'
import { type Inputs, NO_STANDING } from '../ledger/tenants.js'
import { adoptRows, type Past, settleAdoption } from '../merge/adoption.js'
import type { RowChange } from '../merge/changes.js'
import { type RowFacts, type TenantFacts, tableOf } from '../merge/facts.js'
import { type Candidates, matched } from '../merge/placement.js'
import { keyTextOf } from '../merge/presence.js'
import { tasksAmong } from '../merge/tasks.js'
import type { View } from '../merge/view.js'
import { idValues, isLimited, type Planned, type Table } from '../table/table.js'
import { keySchema, text, type WriteOptions, writeOptions } from './options.js'
import { idOfRow, inspect } from './queries/inspect.js'
import { canonicalId, findRecordOfRow } from './queries/row-record.js'
import { notFound, type Selected, select } from './selection.js'

export interface LinkOptions extends Omit<WriteOptions, 'landedIds'> {
  object: string
  key: KeyInput
  /** The id of the row that is that record's. */
  row: KeyInput
}

export const linkOptions = writeOptions
  .omit({ landedIds: true })
  .extend({ object: text, key: keySchema, row: keySchema })

/** Adopts one row as a record's, whatever its key is now, and with it the rows whose keys refer to it. It writes no app row. */
export async function link(
  context: Context,
  id: string,
  { object, key, row, ...options }: z.output<typeof linkOptions>,
): Promise<Report> {
  const linked = await inspect(context, options.tenants, (all) =>
    findRecordOfRow(all, [all.global, ...all.tenants], object, row),
  )
  const operation: Operation = {
    name: 'link',
    terms: { object, key, row },
    async plan({ session, target, tenants, global, request }) {
      const { table, includes } = select(target, { object, key }) as Selected & { table: Table }
      const canonical = canonicalId(table, row)
      const values = idValues(table, canonical ?? '[]')
      const isGlobal = target.packages.some(({ release }) =>
        release.catalog.datasets.some((dataset) => dataset.global && dataset.records.some(includes)),
      )
      const scopes = isGlobal ? (request.tenants ? [] : [global]) : tenants
      const searches = scopes.map((scope) => ({ scope, ...byId(table, values, isGlobal ? null : scope.id) }))
      const isId = canonical !== undefined
      if (scopes.length > 1 && isLimited(table))
        throw new SeedkeepError('INVALID_REQUEST', `Policies hide the rows of ${table.label}, so name the tenant.`)
      const [found] = isId && scopes.length > 1 ? (await findAll(databaseRows(session), searches)).keys() : searches
      if (!found || !isId) throw noSuchRow(table, row)
      return {
        tenants: isGlobal ? [] : [found.scope],
        coversGlobal: isGlobal,
        move: (position) => (linked && includes(linked.record) ? stay(position) : move(position, includes)),
        load: async (batch, known) => {
          const past = await pastOf(batch, id)
          return (await findLinked(batch, known, includes, values, row)).map((facts) => ({ ...facts, past }))
        },
        decide: (facts: TenantFacts & { past: Past }) => ({ facts, rows: linkedRows(facts, facts.past) }),
      }
    },
  }
  return runOperation(context, operation, { incoming: [], packages: [id], ...options })
}

function noSuchRow(table: Table, row: Key): SeedkeepError {
  return notFound(`${table.label} has no row ${quotedKey(row)}.`, "It may be another tenant's, or deleted.")
}

type Wanted = (record: ShippedRecord) => boolean

/** A tenant that has never had the package is adopted with this one row. */
function move(position: Position, includes: Wanted): PackageMove {
  const { standing, installed, global, current, from: view = installed } = position
  const slots = new Set([...view.records.values()].filter(includes).map(({ identity }) => identity.slot))
  if (slots.size === 0 || standing.purged)
    throw notFound(
      'The tenant does not have this record yet.',
      standing.purged ? 'Reseed it first.' : 'Upgrade it first.',
    )
  const hangsOn = ({ dataset, cells }: ShippedRecord): boolean =>
    dataset.key.some((column) => {
      const cell = cells[column]
      return isLink(cell) && cell.targets.some(({ identity }) => slots.has(identity?.slot ?? NO_SLOT))
    })
  for (let known = 0; known < slots.size; ) {
    known = slots.size
    for (const [slot, record] of view.records) if (hangsOn(record)) slots.add(slot)
  }
  const tasks = tasksAmong(view, global, 'hold', ({ identity }) => slots.has(identity.slot))
  return standing.release === null
    ? { ...stay(position, tasks, { ...current, pending: 'all' }), to: installed }
    : stay(position, tasks, { ...standing, inputs: standing.inputs && { ...standing.inputs, isStale: true } })
}

async function findLinked(
  batch: Batch,
  known: TenantFacts[],
  includes: Wanted,
  values: Planned[],
  row: Key,
): Promise<TenantFacts[]> {
  const [facts] = known as [TenantFacts]
  const one = facts.rows.find(({ task }) => includes(task.record)) as RowFacts
  const [{ record }, table] = [one.task, tableOf(one)]
  const name = `${table.label} ${quotedKey(keyOf(record))}`
  if (one.presence === 'present')
    throw new SeedkeepError(
      'ROW_TAKEN',
      `${name} has the row ${quotedLabel(String(idOfRow(one)))} already. Delete that one first.`,
    )
  const settle = (_: TenantFacts, seeker: RowFacts, { free: [free] }: Candidates): RowFacts => {
    if (free) return matched(seeker, free)
    throw new SeedkeepError('ROW_TAKEN', `The row ${quotedKey(row)} cannot be that of ${name}: it is another record's.`)
  }
  let tenants = await matchRows(batch, known, () => [{ one, record, columns: table.id, values }], settle)
  if (!tenants[0]?.rows.some(({ isMatch }) => isMatch)) throw noSuchRow(table, row)
  const others = facts.rows.filter(
    (other) => other !== one && other.task.goal === 'hold' && !other.row && !other.entry?.row,
  )
  for (const wave of keyWaves(others, ({ task }) => task.record).waves) {
    const seekers = wave.map((other) => ({
      one: other,
      record: other.task.record,
      columns: other.task.record.dataset.key,
    }))
    tenants = await matchRows(batch, tenants, () => seekers, settleAdoption)
  }
  // The rows that were there all along have not been replaced, so links to them are as they were.
  const adopted = tenants.map((own) => ({ ...own, rows: own.rows.map((each) => ({ ...each, hasNewRow: false })) }))
  return respell(batch, adopted, ({ task, isMatch }) => (isMatch ? [task.record] : []))
}

/** Each record as the tenant has it, and then as the earlier releases that the ledger keeps shipped it. */
async function pastOf({ store: { session }, target, cohort }: Batch, id: string): Promise<Past> {
  const { release, inputs } = cohort.moves.find((one) => one.package === id)?.standing ?? NO_STANDING
  const views: View[] = []
  for (const earlier of release && inputs && target.state.keepsPast ? await releasesBefore(session, id, release) : []) {
    const view = (await target.loadRelease(session, earlier.id))?.view(inputs as Inputs)
    if (view) views.push(view)
  }
  return {
    versionsOf: (record) => [record, ...views.flatMap(({ records }) => records.get(record.identity.slot) ?? [])],
    isInEveryVersion: () => false,
  }
}

/**
 * The entries of the rows that were linked, pending so that the next apply delivers what they have missed. Where ids
 * are reused, the row's present key is noted, to tell it from a later row with its id.
 */
function linkedRows(facts: TenantFacts, past: Past): RowChange[] {
  return adoptRows(facts, past, 'insert').flatMap((change) => {
    const { facts: one, entry } = change
    if (!one?.isMatch || !entry) return []
    const birth = entry.birth && { ...entry.birth, at: entry.birth.at ?? keyTextOf(one) }
    return [{ ...change, entry: { ...entry, birth }, isPending: true }]
  })
}
