import { isLink, simpleLinks } from '../../catalog/catalog.js'
import { concat, filterMap, groupBy } from '../../collections.js'
import { GLOBAL } from '../../ledger/tables.js'
import {
  advance,
  externalName,
  problemAt,
  type RowFacts,
  slotOf,
  type TenantFacts,
  tableOf,
  withRows,
} from '../../merge/facts.js'
import { targetRow } from '../../merge/links.js'
import { currentId, doubtReusedIds, withFoundRow } from '../../merge/presence.js'
import type { NewId } from '../../table/table.js'
import { positionsOf } from '../plan/cohorts.js'
import type { Scope } from '../plan/tenants.js'
import { enterTenant } from '../row-security.js'
import { mayRead } from '../store/rows.js'
import { findAll, type Search } from '../store/store.js'
import type { Batch } from './batch.js'
import { findExternal, type WantedRow } from './external.js'
import { matchByKey } from './match.js'
import { findMigrated } from './migrated.js'
import { respell } from './respell.js'

const NO_EXTERNALS: TenantFacts['external'] = new Map()

/** Each scope's entries, the rows that those name, and the rows that its records link to. */
export async function loadFacts(batch: Batch): Promise<TenantFacts[]> {
  const { store, target, scopes, cohort } = batch
  if (!cohort.global) await enterTenant(store.session, target.tables.context.settings, scopes[0]?.id ?? GLOBAL)
  const globals = cohort.globalTasks.length > 0 ? await loadGlobals(batch) : undefined
  // A scope that no package has landed in has no entries to read.
  const seeded = scopes.filter(({ standings }) => [...standings.values()].some(({ release }) => release !== null))
  return respell(
    batch,
    await findById(batch, await withExternal(batch, await withEntries(batch, seeded, globals)), true),
  )
}

/** The global rows that a cohort's records link to. They aren't locked: every batch reads them, and foreign keys guard them. */
async function loadGlobals(batch: Batch): Promise<TenantFacts> {
  const { cohort, global, carry } = batch
  // They are on the installed release, whichever one the tenants have.
  const tasks = cohort.globalTasks.map((task) => ({ ...task, previous: task.record }))
  const own = { ...batch, scopes: [global], cohort: { ...cohort, tasks, positions: positionsOf(tasks), exclusive: [] } }
  const found = await findById(own, await withEntries(own, [global], undefined), false)
  const [facts] = (await matchByKey(own, found, false)) as [TenantFacts]
  const rows = facts.rows.map((one, at): RowFacts => {
    const [task = one.task, formerId] = [cohort.globalTasks[at], carry.revived.get(slotOf(one))]
    const entry = one.entry && formerId ? { ...one.entry, row: formerId } : one.entry
    return { ...one, task, entry, hasNewRow: formerId !== undefined }
  })
  return { ...facts, rows }
}

async function withEntries(
  { run, store, target, cohort, scopes }: Batch,
  seeded: readonly Scope[],
  globals: TenantFacts | undefined,
): Promise<TenantFacts[]> {
  const { env, tenantSource } = target.tables.context.settings
  const orgs = target.tables.context.unread && tenantSource && target.tables.find(tenantSource.table)
  // Even whether an expression fails would tell something of the tenant's row.
  const isOffLimits = (source: string): boolean =>
    Boolean(orgs && /\bos\b(?!\.(?:env|user|org\.id)\b)/.test(source) && !mayRead(target, orgs))
  const entries = await store.entries(
    seeded.map(({ id }) => id),
    cohort,
  )
  return scopes.map(({ id, owner, org }) => {
    const own = entries.get(id)
    const rows = cohort.tasks.map((task, at): RowFacts => {
      const entry = own?.[at]
      return {
        task,
        entry,
        row: undefined,
        presence: entry ? 'gone' : 'none',
        isMatch: false,
        hasNewRow: false,
        placement: undefined,
      }
    })
    const evaluate: TenantFacts['evaluate'] = (source, type) =>
      isOffLimits(source) ? (0 as NewId) : run.evaluate(source, type, { org, env })
    return {
      tenant: id === GLOBAL ? null : id,
      owner,
      cohort,
      rows,
      globals,
      external: NO_EXTERNALS,
      newIds: undefined,
      run,
      evaluate,
      failure: cohort.failure && { ...cohort.failure, tenant: id },
    }
  })
}

interface IdSearch extends Search {
  tenant: number
  one: RowFacts
}

/**
 * Reads the rows that the entries name. Where an id contains a link, a cascade may have changed it, so such a row is
 * looked for again once the link's target has been read.
 */
async function findById(batch: Batch, blank: readonly TenantFacts[], lock: boolean): Promise<TenantFacts[]> {
  const tenants = [...blank]
  const searchFor = (tenant: number, one: RowFacts): IdSearch | undefined => {
    const [facts, table] = [tenants[tenant] as TenantFacts, tableOf(one)]
    const values = currentId(facts, one)
    return values && { table, columns: table.id, among: facts.tenant, values, tenant, one }
  }
  let searches = concat(
    tenants.map(({ rows }, tenant) => filterMap(rows, (one) => one.entry && searchFor(tenant, one))),
  )
  while (searches.length > 0) {
    const found = await findAll(batch.store, searches, lock ? 'update' : undefined)
    for (const [tenant, own] of groupBy(searches, (search) => search.tenant)) {
      const facts = withRows(
        tenants[tenant] as TenantFacts,
        own.map((search) => withFoundRow(search.one, found.get(search)?.[0])),
      )
      const twin = own.find((search) => found.get(search)?.[1])
      const message = 'two rows have its key, and the table has no primary key to tell them apart'
      const failure =
        twin &&
        problemAt(twin.one.task.record, facts, { code: 'AMBIGUOUS_MATCH', message, hint: 'Delete one of them.' })
      tenants[tenant] = failure ? { ...facts, failure } : facts
    }
    searches = filterMap(searches, ({ table, tenant, one, values }) => {
      const next = table.references.some(({ cascades }) => cascades) ? searchFor(tenant, one) : undefined
      return next?.values.some((value, at) => value !== values[at]) ? next : undefined
    })
  }
  return (await findMigrated(batch, tenants, lock)).map((facts) => advance(facts, doubtReusedIds))
}

/** Adds the rows that records link to, and that no package ships. */
async function withExternal({ store, target, cohort }: Batch, tenants: TenantFacts[]): Promise<TenantFacts[]> {
  const wanted = new Map<string, WantedRow>()
  for (const { record, goal } of cohort.tasks) {
    if ((goal !== 'follow' && goal !== 'lookup') || record.dataset.outerLinks.length === 0) continue
    for (const link of record.cells.filter(isLink).flatMap(simpleLinks)) {
      for (const one of link.targets)
        if (!targetRow(tenants[0] as TenantFacts, one)) wanted.set(externalName(link, one.key), { link, key: one.key })
    }
  }
  if (wanted.size === 0) return tenants
  const found = await findExternal(
    store,
    target,
    [...wanted.values()],
    tenants.map(({ tenant }) => tenant),
  )
  return tenants.map((facts) => ({ ...facts, external: found.get(facts.tenant) ?? facts.external }))
}
