import type { Dialect, Session } from '../database/dialect.js'
import { archiveRelease } from '../ledger/archive.js'
import { addPastTables, formatFor, migrate } from '../ledger/migrations.js'
import { installRelease } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { readSite, type SiteState, writeSite } from '../ledger/site.js'
import { forgetTenants } from '../ledger/tenants.js'
import { doSteps, rehearseSteps, schemaWork } from '../schema/declared/unfinished.js'
import { type Breach, settleUniqueIndexes } from '../schema/declared/unique-indexes.js'
import { assertUnclaimed } from '../schema/homes.js'
import type { Table } from '../table/table.js'
import type { Run } from './operation.js'
import { homesAfter, newlySeeded } from './plan/homes.js'
import type { RunPlan } from './plan/plan.js'
import type { Target } from './plan/target.js'

/** The site's revision once the plan's target is installed, and the rows that its new unique indexes leave out. */
export interface Installed {
  revision: string
  breaches: Breach[]
  keepsPast?: boolean
}

/** Writes what is true of the whole site: the ledger's tables, the declared tables, the releases and the site's state. */
export async function install(session: Session, run: Run, plan: RunPlan): Promise<Installed> {
  const { site, evolutions } = plan.target
  const forget = async (): Promise<void> => {
    if (plan.departed.length > 0) await forgetTenants(session, site.state, plan.departed)
  }
  if (!plan.needsSite) {
    await forget()
    return { revision: site.revision, breaches: plan.breaches, keepsPast: site.state.keepsPast }
  }
  // Two ledgers have different locks, and must not both find a table unclaimed.
  const claimed = plan.target.stateChanges ? newlySeeded(plan.target) : []
  if (claimed.length > 0) await session.dialect.lockClaims(session.query, claimed)
  await assertUnclaimed(session, claimed)
  const state = structuredClone(plan.target.state)
  const isStaged = commitsAsItInstalls(session.dialect, plan)
  // Some databases commit with each of these, so they come before anything that a failure must undo.
  if (isStaged) await rehearseSteps(session, evolutions)
  await migrate(session, site.format, formatFor(state.packages))
  state.keepsPast ??= (await addPastTables(session)) || undefined
  const breaches = isStaged ? [] : await changeTables(session, plan.target, state)
  await forget()
  await writeReleases(session, run, plan.target, state)
  const { keepsPast } = state
  if (!isStaged) return { revision: await writeSite(session, state), breaches, keepsPast }
  state.homes = homesAfter(plan.target, plan.target.tables.declaredTables())
  return { ...(await doSteps(session, { ...state, unfinished: schemaWork(evolutions) })), keepsPast }
}

/** The version has schema steps that cannot be undone, so it stays installed whatever becomes of the tenants. */
export function commitsAsItInstalls({ stagedSchema }: Dialect, { target }: RunPlan): boolean {
  return stagedSchema !== undefined && schemaWork(target.evolutions) !== undefined
}

/** Changes the declared tables, and notes in `state` where they are and whom their indexes leave out. */
async function changeTables(session: Session, target: Target, state: SiteState): Promise<Breach[]> {
  const { evolutions, tables } = target
  const { steps = [], uniqueIndexes = [] } = schemaWork(evolutions) ?? {}
  for (const { table, step } of steps) await session.dialect.applyStep(session.query, tables.find(table) as Table, step)
  const created = evolutions.flatMap(({ object, before }) => (before ? [] : [object.name]))
  state.homes = homesAfter(target, await session.dialect.describe(session.query, created))
  return settleUniqueIndexes(session, state, tables.find, uniqueIndexes)
}

async function writeReleases(session: Session, run: Run, { site, packages }: Target, state: SiteState): Promise<void> {
  for (const { arrival, installed } of packages) {
    const replaced = arrival && state.keepsPast && site.state.packages.find(({ id }) => id === installed.id)
    if (replaced)
      await archiveRelease(session, replaced, installed, { run: run.id, keep: run.context.settings.keepReleases })
    if (arrival) await installRelease(session, arrival)
  }
  if (site.format > 0) await supersedeRollouts(session, state)
}

/** Lets the unique indexes cover the tenants whose rows the run has mended, unless another run has installed since. */
export async function extendIndexes(session: Session, { target }: RunPlan, installed: Installed): Promise<Breach[]> {
  const { state, revision } = await readSite(session)
  if (revision !== installed.revision) return installed.breaches
  const before = JSON.stringify(state)
  const breaches = await settleUniqueIndexes(session, state, target.tables.find, [])
  if (JSON.stringify(state) !== before) await writeSite(session, state)
  return breaches
}
