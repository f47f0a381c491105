import type { BoundDataset } from '../catalog/catalog.js'
import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { CoveredPackage } from '../engine/plan/packages.js'
import type { Release } from '../engine/plan/release.js'
import type { Target } from '../engine/plan/target.js'
import type { Scope } from '../engine/plan/tenants.js'
import { mayRead } from '../engine/store/rows.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { GLOBAL } from '../ledger/tables.js'
import { MODES } from '../package/modes.js'
import { isLimited, type Table } from '../table/table.js'

function tablesOf({ catalog }: Release): Table[] {
  return unique(catalog.datasets.filter(({ records }) => records.length > 0).map(({ table }) => table))
}

/** With those of the installed release, whose records may all be moving to another package. */
function tablesSoFar({ release, predecessor = release }: CoveredPackage): Table[] {
  return unique([release, predecessor].flatMap(tablesOf))
}

/** The seeded tables that have a row. One that policies limit, or that may not be read, is assumed to have one. */
async function inhabitedTables(session: Session, target: Target): Promise<Set<string>> {
  const there = unique(target.packages.flatMap(tablesSoFar)).filter(({ label }) => target.tables.factsOf(label))
  const read = there.filter((table) => !isLimited(table) && mayRead(target, table))
  const found = await session.dialect.nonEmpty(session.query, read)
  return new Set(
    there.filter((table) => !read.includes(table) || found.has(read.indexOf(table))).map(({ label }) => label),
  )
}

export async function isSiteEmpty(session: Session, target: Target): Promise<boolean> {
  return (await inhabitedTables(session, target)).size === 0
}

/** The packages that have rows in any of the scopes, as far as the ledger knows, and were purged in none. */
function seededIn(target: Target, scopes: readonly Scope[]): CoveredPackage[] {
  const { env } = target.tables.context.settings
  return target.packages.filter(({ release: incoming, predecessor: release = incoming }) => {
    const lands = (global: boolean): boolean =>
      release.catalog.datasets.some(
        (dataset) =>
          dataset.global === global &&
          dataset.records.length > 0 &&
          dataset.authored.env.includes(env) &&
          MODES[dataset.authored.mode].inserts,
      )
    const wasSeeded = scopes.some(({ id, standings }) => {
      const standing = standings.get(release.package)
      return standing?.release && standing.pending !== 'all' && lands(id === GLOBAL)
    })
    return wasSeeded && !scopes.some(({ standings }) => standings.get(release.package)?.purged)
  })
}

/** The packages that were seeded and not purged, and whose tables are all empty now: the database was reset. */
export async function emptiedPackages(session: Session, target: Target, scopes: readonly Scope[]): Promise<string[]> {
  const seeded = seededIn(target, scopes)
  const inhabited = seeded.length > 0 ? await inhabitedTables(session, target) : new Set()
  return seeded
    .filter((one) => !tablesSoFar(one).some(({ label }) => inhabited.has(label)))
    .map(({ release }) => release.package)
}

/** What a sign-up finds of a reset, as lists of packages. */
export interface Reset {
  /** All their tables are empty. */
  whole: string[]
  /** All their global tables are. */
  global: string[]
  /** They have seeded this tenant before, and it has no row. */
  tenant: string[]
}

export async function resetAtSignUp(session: Session, target: Target, global: Scope, tenants: Scope[]): Promise<Reset> {
  const [shared, own] = [seededIn(target, [global]), seededIn(target, tenants)]
  const inhabited = shared.length > 0 ? await inhabitedTables(session, target) : new Set()
  const emptyAmong = (isMeant: (dataset: BoundDataset) => boolean): string[] =>
    shared
      .filter(
        ({ release }) =>
          !release.catalog.datasets.some((dataset) => isMeant(dataset) && inhabited.has(dataset.table.label)),
      )
      .map(({ release }) => release.package)
  const hasNoRows = own.length > 0 && (await withoutRows(session, target, tenants)).length > 0
  return {
    whole: emptyAmong(() => true),
    global: emptyAmong((dataset) => dataset.global),
    tenant: hasNoRows ? own.map(({ release }) => release.package) : [],
  }
}

export function emptyWarning(id: string, heals: boolean, what = 'table', where = ''): Problem {
  const message = `every ${what} that ${quoted(id)} seeds is empty${where}${heals ? ', so it is seeded afresh' : ', and its rows count as deleted'}`
  return {
    code: 'TABLES_EMPTY',
    message,
    ...(!heals && {
      hint: `If the database was reset, run: seedkeep reseed ${id}${what === 'table' && !where ? ' --if-empty' : ''}`,
    }),
  }
}

/** Those of the tenants that have no row in any seeded table. */
export async function withoutRows(session: Session, target: Target, tenants: Scope[]): Promise<Scope[]> {
  let empty = tenants
  for (const table of unique(target.packages.flatMap(({ release }) => tablesOf(release))).filter(
    ({ tenancy, label }) => tenancy.by !== 'nothing' && target.tables.factsOf(label),
  )) {
    if (isLimited(table)) return []
    const inhabited = await session.dialect.tenantsWithRows(
      session.query,
      table,
      empty.map(({ id }) => id),
    )
    empty = empty.filter(({ id }) => !inhabited.has(id))
  }
  return empty
}
