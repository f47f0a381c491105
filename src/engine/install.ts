import type { Session } from '../database/dialect.js'
import { archiveRelease } from '../ledger/archive.js'
import { addPastTables, formatFor, migrate } from '../ledger/migrations.js'
import { installRelease } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { readSite, writeSite } from '../ledger/site.js'
import { forgetTenants } from '../ledger/tenants.js'
import { type Breach, settleUniqueIndexes } from '../schema/declared/unique-indexes.js'
import type { Table } from '../table/table.js'
import type { Run } from './operation.js'
import { homesAfter } from './plan/homes.js'
import type { RunPlan } from './plan/plan.js'

/** The site's revision once the plan's target is installed, and the rows that its new unique indexes leave out. */
export interface Installed {
  revision: string
  breaches: Breach[]
  keepsPast?: boolean
}

/** Writes what is true of the whole site: the ledger's tables, the declared tables, the releases and the site's state. */
export async function install(session: Session, run: Run, plan: RunPlan): Promise<Installed> {
  const { site, evolutions, tables, packages } = plan.target
  if (plan.departed.length > 0) await forgetTenants(session, site.state, plan.departed)
  if (!plan.needsSite) return { revision: site.revision, breaches: plan.breaches, keepsPast: site.state.keepsPast }
  await migrate(session, site.format, formatFor(plan.target.state.packages))
  for (const { object, steps } of evolutions)
    for (const step of steps) await session.dialect.applyStep(session.query, tables.find(object.name) as Table, step)
  const state = structuredClone(plan.target.state)
  const created = evolutions.flatMap(({ object, before }) => (before ? [] : [object.name]))
  state.homes = homesAfter(plan.target, await session.dialect.describe(session.query, created))
  const missing = evolutions.flatMap(({ newUniqueIndexes }) => newUniqueIndexes.map(({ name }) => name))
  const breaches = await settleUniqueIndexes(session, state, tables.find, missing)
  state.keepsPast ??= (await addPastTables(session)) || undefined
  for (const { arrival, installed } of packages) {
    const replaced = arrival && state.keepsPast && site.state.packages.find(({ id }) => id === installed.id)
    if (replaced)
      await archiveRelease(session, replaced, installed, { run: run.id, keep: run.context.settings.keepReleases })
    if (arrival) await installRelease(session, arrival)
  }
  if (site.format > 0) await supersedeRollouts(session, state)
  return { revision: await writeSite(session, state), breaches, keepsPast: state.keepsPast }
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
