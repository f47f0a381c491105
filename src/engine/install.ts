import type { Session } from '../database/dialect.js'
import { migrate } from '../ledger/migrations.js'
import { installRelease } from '../ledger/releases.js'
import { supersedeRollouts } from '../ledger/rollouts.js'
import { writeSite } from '../ledger/site.js'
import { settleUniqueIndexes } from '../schema/declared/unique-indexes.js'
import type { Table } from '../table/table.js'
import type { Survey } from './plan/plan.js'

/** Installs the incoming versions for the site: the ledger, the schema and the package bodies. Returns the new revision. */
export async function changeSite(session: Session, survey: Survey): Promise<string> {
  const { site, evolutions, tables, subjects } = survey.prepared
  await migrate(session, site.format)
  for (const { object, steps } of evolutions) {
    for (const step of steps) await session.dialect.applyStep(session.query, tables.find(object.name) as Table, step)
  }
  const state = structuredClone(survey.prepared.state)
  const missing = evolutions.flatMap(({ newUniqueIndexes }) => newUniqueIndexes.map(({ name }) => name))
  survey.breaches = await settleUniqueIndexes(session, state, (name) => tables.find(name), missing)
  for (const { arrival } of subjects) if (arrival) await installRelease(session, arrival)
  if (site.format > 0) await supersedeRollouts(session, state)
  return writeSite(session, state)
}
