import { sql } from 'kysely'
import { getOrAdd } from '../collections.js'
import type { Session } from '../database/dialect.js'
import { runBuilt } from '../database/run-built.js'
import type { Problem } from '../errors/problem.js'
import type { Lack } from '../merge/unmet.js'
import type { Env, Mode } from '../package/modes.js'
import type { Value } from '../table/table.js'
import type { SiteState } from './site.js'
import { type LedgerTables, ledger, parseSaved, putRows, readLedger } from './tables.js'

/** Everything besides a release that decides what a tenant gets. */
export interface Inputs {
  env: Env
  locale: string
  mode: Mode | null
  /** A digest of the settings that describe the package's tables. */
  layout: string
  /** A digest of the tables' changed ids and undeclared references, if they have any. When it changes, every record is looked at. */
  keys?: string
  /** The ids of the conditions that the tenant meets, if the release has any. */
  met?: string[]
  /** The other packages' records that this one needs, and that their conditions keep from the tenant. */
  lacks?: Lack[]
  /** Makes the inputs differ from any run's, so that the next one looks at the pending records. */
  isStale?: true
}

/** One tenant's state for one package: the release that it is on, and what is left to do. */
export interface Standing {
  /** Null where every run so far has failed. The tenant's entries are relative to this release under these inputs. */
  release: string | null
  inputs: Inputs | null
  /** The slots of records that the next upgrade looks at again, or all of them. */
  pending: number[] | 'all' | null
  purged: boolean
  failure: Problem | null
}

export const NO_STANDING: Standing = { release: null, inputs: null, pending: null, purged: false, failure: null }

export interface TenantState {
  /** It has a row in the ledger's `tenant` table. */
  listed: boolean
  owner: Value
  locale: Value
  /** Tenants that stand alike share one. */
  standings: ReadonlyMap<string, Standing>
}

export const NO_STATE: TenantState = { listed: false, owner: null, locale: null, standings: new Map() }

export type StandingRow = Omit<LedgerTables['standing'], 'tenant' | 'package'>

export const STANDING_FIELDS = ['release', 'inputs', 'pending', 'failure', 'purged'] as const

/**
 * Most tenants have equal standings, so they are read in groups that share one state. The `tenant` table comes in
 * the same statement, as rows with an empty package whose `release` is the owner and whose `inputs` is the locale.
 */
export async function readTenants(session: Session, ids?: readonly string[]): Promise<Map<string, TenantState>> {
  const { oneOf, jsonList, groupKeys } = session.dialect.ledger
  const none = sql<null>`null`
  const standings = ledger(session)
    .selectFrom('standing')
    .select([jsonList('tenant').as('tenants'), 'package', ...STANDING_FIELDS])
    .$if(ids !== undefined, (query) => query.where(oneOf('tenant', ids ?? [])))
    .groupBy(groupKeys(['package', ...STANDING_FIELDS].map(sql.ref), 'tenant'))
  const listed = ledger(session)
    .selectFrom('tenant')
    .select([
      jsonList('id').as('tenants'),
      sql<string>`''`.as('package'),
      'owner as release',
      'locale as inputs',
      none.as('pending'),
      none.as('failure'),
      sql<number>`0`.as('purged'),
    ])
    .$if(ids !== undefined, (query) => query.where(oneOf('id', ids ?? [])))
    .groupBy(groupKeys(['owner', 'locale'].map(sql.ref), 'id'))

  const tenants = new Map<string, TenantState>()
  for (const row of await readLedger(session, standings.unionAll(listed))) {
    const standing = row.package === '' ? undefined : toStanding(row)
    const withRow = (state: TenantState): TenantState =>
      standing
        ? { ...state, standings: new Map(state.standings).set(row.package, standing) }
        : { ...state, listed: true, owner: row.release, locale: row.inputs }
    const next = new Map<TenantState, TenantState>()
    for (const id of JSON.parse(row.tenants) as string[]) {
      const state = tenants.get(id) ?? NO_STATE
      tenants.set(id, getOrAdd(next, state, withRow))
    }
  }
  return tenants
}

export function toStanding({ release, inputs, pending, purged, failure }: StandingRow): Standing {
  const parse = <T>(text: Value): T | null => (text === null ? null : parseSaved<T>(text, "a tenant's standing"))
  return {
    release,
    inputs: parse(inputs),
    pending: parse(pending),
    purged: Number(purged) === 1,
    failure: parse(failure),
  }
}

export function standingValues({ release, inputs, pending, purged, failure }: Standing): StandingRow {
  const json = (value: unknown): Value => (value === null ? null : JSON.stringify(value))
  return { release, inputs: json(inputs), pending: json(pending), purged: Number(purged), failure: json(failure) }
}

export function putTenants(
  session: Session,
  tenants: readonly { id: string; owner: Value; locale: Value }[],
): Promise<void> {
  return putRows(
    session,
    'tenant',
    tenants.map(({ id, owner, locale }) => [id, owner, locale]),
  )
}

export interface StandingChange {
  tenant: string
  package: string
  standing: Standing
}

export function putStandings(session: Session, changes: readonly StandingChange[]): Promise<void> {
  const saved = new Map<Standing, StandingRow>()
  const rows = changes.map(({ tenant, package: id, standing }) => {
    const { release, inputs, pending, purged, failure } = getOrAdd(saved, standing, standingValues)
    return [tenant, id, release, inputs, pending, String(purged), failure]
  })
  return putRows(session, 'standing', rows)
}

export async function forgetTenants(session: Session, { keepsPast }: SiteState, ids: readonly string[]): Promise<void> {
  for (const table of ['entry', 'standing', 'journal', ...(keepsPast ? (['trail'] as const) : [])] as const) {
    await runBuilt(session, ledger(session).deleteFrom(table).where(session.dialect.ledger.oneOf('tenant', ids)))
  }
  await runBuilt(session, ledger(session).deleteFrom('tenant').where(session.dialect.ledger.oneOf('id', ids)))
}
