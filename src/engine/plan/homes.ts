import { unique } from '../../collections.js'
import type { TableHome } from '../../ledger/site.js'
import { homesOf, seededNames } from '../../schema/homes.js'
import type { TableFacts } from '../../table/table.js'
import type { Target } from './target.js'

/** Where the seeded tables are once the target is installed. `created` describes those that it makes. */
export function homesAfter({ state, tables }: Target, created: readonly TableFacts[] = []): TableHome[] {
  const seeded = unique(seededNames(state).flatMap((name) => tables.find(name) ?? [])).flatMap((table) => {
    const facts = tables.factsOf(table.label) ?? created.find(({ label }) => label === table.label)
    return facts ? [{ ...table, schema: facts.schema }] : []
  })
  return homesOf(tables.dialect.place, state, seeded)
}

/** The ledger has yet to note where some table is. */
export function areHomesOutdated(target: Target): boolean {
  return target.site.format > 0 && JSON.stringify(homesAfter(target)) !== JSON.stringify(target.state.homes ?? [])
}

/** The tables that are there already, and that this ledger starts to seed. */
export function newlySeeded({ site, state, tables }: Target): TableFacts[] {
  const labelsIn = (names: string[]): string[] => names.flatMap((name) => tables.find(name)?.label ?? [])
  const known = labelsIn(seededNames(site.state))
  return unique(labelsIn(seededNames(state))).flatMap((label) =>
    known.includes(label) ? [] : (tables.factsOf(label) ?? []),
  )
}
