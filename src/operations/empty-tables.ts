import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { CoveredPackage } from '../engine/plan/packages.js'
import type { Target } from '../engine/plan/target.js'
import type { Scope } from '../engine/plan/tenants.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { GLOBAL } from '../ledger/tables.js'
import { MODES } from '../package/modes.js'
import type { Table } from '../table/table.js'

function seededTables({ release }: CoveredPackage): Table[] {
  return unique(release.catalog.datasets.filter(({ records }) => records.length > 0).map(({ table }) => table))
}

async function inhabitedTables(session: Session, { tables, packages }: Target): Promise<Set<string>> {
  const there = unique(packages.flatMap(seededTables)).flatMap(({ label }) => tables.factsOf(label) ?? [])
  return new Set([...(await session.dialect.nonEmpty(session.query, there))].map((at) => there[at]?.label ?? ''))
}

export async function isSiteEmpty(session: Session, target: Target): Promise<boolean> {
  return (await inhabitedTables(session, target)).size === 0
}

/** The packages that were seeded and not purged, and whose tables are all empty now: the database was reset. */
export async function emptiedPackages(session: Session, target: Target, scopes: readonly Scope[]): Promise<string[]> {
  const { env } = target.tables.context.settings
  const seeded = target.packages.filter(({ release: incoming, predecessor: release = incoming }) => {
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
  const inhabited = seeded.length > 0 ? await inhabitedTables(session, target) : new Set()
  return seeded
    .filter((one) => !seededTables(one).some(({ label }) => inhabited.has(label)))
    .map(({ release }) => release.package)
}

export function emptyWarning(id: string, heals: boolean): Problem {
  const message = `every table that ${quoted(id)} seeds is empty${heals ? ', so it is seeded afresh' : ', and its rows count as deleted'}`
  return {
    code: 'TABLES_EMPTY',
    message,
    ...(!heals && { hint: `If the database was reset, run: seedkeep reseed ${id} --if-empty` }),
  }
}

/** Those of the tenants that have no row in any seeded table. */
export async function withoutRows(session: Session, target: Target, tenants: Scope[]): Promise<Scope[]> {
  let empty = tenants
  for (const table of unique(target.packages.flatMap(seededTables)).filter(
    ({ tenancy, label }) => tenancy.by !== 'nothing' && target.tables.factsOf(label),
  )) {
    const inhabited = await session.dialect.tenantsWithRows(
      session.query,
      table,
      empty.map(({ id }) => id),
    )
    empty = empty.filter(({ id }) => !inhabited.has(id))
  }
  return empty
}
