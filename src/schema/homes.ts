import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { LedgerPlace } from '../database/ledger-dialect.js'
import { schemaInUrl } from '../database/sources.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { SiteState, TableHome } from '../ledger/site.js'
import type { ResolvedSettings } from '../settings.js'
import { tryJson } from '../table/encode.js'
import { idShapeOf } from '../table/id-shape.js'
import type { Table, TableFacts } from '../table/table.js'

// A ledger's entries mean something only in the tables that they were written for, and a table has one ledger. So the
// ledger notes each table's home: its schema, and the columns that were its id at first.

/** The tables that a ledger has entries for. */
export function seededNames({ objects = [], declared = [], packages = [] }: Partial<SiteState>): string[] {
  const isKnown = (id: string | null): boolean => packages.some((known) => known.id === id)
  return unique([...objects, ...declared].filter((object) => isKnown(object.package)).map(({ name }) => name))
}

/** The homes of these tables as they are now, beside the other ones that `state` has. */
export function homesOf(place: LedgerPlace, state: SiteState, tables: readonly Table[]): TableHome[] {
  const known = state.homes ?? []
  const current = tables.map((table) => ({
    name: table.label,
    schema: table.schema === place.schema ? undefined : table.schema,
    id: table.firstId ?? known.find(({ name }) => name === table.label)?.id ?? idShapeOf(table),
  }))
  const others = known.filter((home) => !current.some(({ name }) => name === home.name))
  return [...others, ...current].sort((one, other) => (one.name < other.name ? -1 : 1))
}

/** The table with its schema filled in, which introspection leaves out where it is the ledger's own. */
function inSchema(place: LedgerPlace, table: TableFacts): TableFacts {
  return { ...table, schema: table.schema ?? place.schema }
}

/**
 * Throws where a seeded table is still in the schema that the ledger noted, but its name now finds another table or
 * none. If it is no longer there, its schema is taken to have been renamed, which is fine.
 */
export async function assertSameHomes(
  { dialect, query }: Session,
  { database, schema }: ResolvedSettings,
  state: SiteState,
  facts: readonly TableFacts[],
): Promise<void> {
  const located = (table: TableFacts): TableFacts => inSchema(dialect.place, table)
  // Seedkeep 1.0 noted no homes, and took no notice of the schema in a URL.
  const assumed = schema === undefined && schemaInUrl(database) ? 'public' : undefined
  const moved = seededNames(state).flatMap((name) => {
    const home = state.homes?.find((known) => known.name === name)
    const [was, now] = [
      home ? (home.schema ?? dialect.place.schema) : assumed,
      facts.filter(({ label }) => label === name).map(located)[0],
    ]
    return was === undefined || was === now?.schema || name.includes('.') ? [] : [{ name, was, now }]
  })
  const there = await dialect.describe(
    query,
    moved.map(({ name, was }) => `${was}.${name}`),
  )
  const problems = moved
    .filter(({ name, was }) => there.map(located).some((table) => table.schema === was && table.name === name))
    .map(
      ({ name, was, now }): Problem => ({
        code: 'INVALID_SETTINGS',
        path: 'schema',
        object: name,
        message: `the ledger is that of ${was}.${name}, and this connection finds ${now ? `${now.schema}.${name}` : 'no such table'}`,
        hint: `For a site in another schema, set schema: '${now?.schema ?? 'NAME'}', which gives it a ledger of its own.`,
      }),
    )
  if (problems.length > 0)
    throw new SeedkeepError('INVALID_SETTINGS', 'These are not the tables that the ledger describes:', { problems })
}

/** Throws where another ledger describes one of the tables. This one would know none of the customers' edits and deletions. */
export async function assertUnclaimed({ dialect, query }: Session, given: readonly TableFacts[]): Promise<void> {
  if (given.length === 0) return
  const located = (table: TableFacts): TableFacts => inSchema(dialect.place, table)
  const tables = given.map(located)
  const isLocal = tables.every(({ schema }) => schema !== undefined && schema === dialect.place.schema)
  const problems: Problem[] = []
  for (const { place, state: text } of await dialect.otherLedgers(query, isLocal)) {
    const state = (tryJson(text) ?? {}) as Partial<SiteState>
    for (const name of seededNames(state)) {
      const home = state.homes?.find((known) => known.name === name)
      const table = tables.find((own) => [own.name, `${own.schema}.${own.name}`].includes(name))
      if (!table) continue
      const noted = home && (home.schema ?? place.schema)
      const isElsewhere = home !== undefined && noted !== table.schema
      // If its own table is gone, that schema may have been renamed to this one.
      if (
        isElsewhere &&
        (await dialect.describe(query, [`${noted}.${table.name}`])).map(located).some(({ schema }) => schema === noted)
      )
        continue
      // A ledger of Seedkeep 1.0 doesn't say which schema it means, but an empty table has nothing to lose.
      const isUnsure = isElsewhere || (!home && ![undefined, 'public'].includes(table.schema) && name === table.name)
      if (isUnsure && !table.hidesRows && (await dialect.nonEmpty(query, [table])).size === 0) continue
      const setting = place.schema === undefined ? `ledger: '${place.name}'` : `schema: '${place.schema}' and no ledger`
      const otherwise = isUnsure
        ? ' If that ledger is for another schema, run `seedkeep apply` on it once, so that it notes which.'
        : ''
      const message = 'another ledger describes this table'
      problems.push({
        code: 'INVALID_SETTINGS',
        path: 'ledger',
        object: table.label,
        message,
        hint: `To reach it, set ${setting}.${otherwise}`,
      })
    }
  }
  if (problems.length > 0) throw new SeedkeepError('INVALID_SETTINGS', 'A table belongs to one ledger:', { problems })
}
