import { unique } from '../collections.js'
import type { Session } from '../database/dialect.js'
import type { Subject } from '../engine/plan/packages.js'
import type { Prepared } from '../engine/plan/target.js'
import type { Member } from '../engine/plan/tenants.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { GLOBAL } from '../ledger/tables.js'
import { MODES } from '../package/modes.js'
import type { Table } from '../table/table.js'

function seededTables({ release }: Subject): Table[] {
  return unique(release.catalog.feeds.filter(({ records }) => records.length > 0).map(({ table }) => table))
}

async function inhabitedTables(session: Session, { tables, subjects }: Prepared): Promise<Set<string>> {
  const there = unique(subjects.flatMap(seededTables)).flatMap(({ label }) => tables.factsOf(label) ?? [])
  return new Set([...(await session.dialect.nonEmpty(session.query, there))].map((at) => there[at]?.label ?? ''))
}

export async function isSiteEmpty(session: Session, prepared: Prepared): Promise<boolean> {
  return (await inhabitedTables(session, prepared)).size === 0
}

/** The packages that were seeded and not purged, and whose tables are all empty now: the database was reset. */
export async function emptiedPackages(
  session: Session,
  prepared: Prepared,
  members: readonly Member[],
): Promise<string[]> {
  const { env } = prepared.tables.context.settings
  const seeded = prepared.subjects.filter(({ release: incoming, predecessor: release = incoming }) => {
    const lands = (global: boolean): boolean =>
      release.catalog.feeds.some(
        (feed) =>
          feed.global === global &&
          feed.records.length > 0 &&
          feed.dataset.env.includes(env) &&
          MODES[feed.dataset.mode].inserts,
      )
    const wasSeeded = members.some(({ id, standings }) => {
      const standing = standings.get(release.package)
      return standing?.release && standing.pending !== 'all' && lands(id === GLOBAL)
    })
    return wasSeeded && !members.some(({ standings }) => standings.get(release.package)?.purged)
  })
  const inhabited = seeded.length > 0 ? await inhabitedTables(session, prepared) : new Set()
  return seeded
    .filter((subject) => !seededTables(subject).some(({ label }) => inhabited.has(label)))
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

/** Named tenants count as empty one by one. Otherwise the whole site must be. */
export async function withoutRows(
  session: Session,
  prepared: Prepared,
  tenants: Member[],
  areNamed: boolean,
): Promise<Member[]> {
  if (!areNamed) return (await isSiteEmpty(session, prepared)) ? tenants : []
  let empty = tenants
  for (const table of unique(prepared.subjects.flatMap(seededTables)).filter(
    ({ tenancy, label }) => tenancy.by !== 'nothing' && prepared.tables.factsOf(label),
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
