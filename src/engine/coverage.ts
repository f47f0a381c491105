import type { Session } from '../database/dialect.js'
import { hasUnfinishedRollout } from '../ledger/rollouts.js'
import type { Context } from './context.js'
import type { Prepared } from './plan/target.js'
import { type Member, newMember, readRoster, unknownTenants } from './plan/tenants.js'
import type { Request } from './request.js'

/** Whom a run covers. */
export interface Coverage {
  tenants: Member[]
  global: Member
  coversGlobal: boolean
  /** Those whose row in Seedkeep's own list is new or changes. */
  enrolling: Member[]
  departed: string[]
  /** How many tenants are left to a rollout. */
  held: number
}

export async function coverageOf(
  session: Session,
  context: Context,
  request: Request,
  prepared: Prepared,
): Promise<Coverage> {
  const { intent } = request
  const roster = await readRoster(session, prepared.tables, prepared.site.format > 0, request.tenants)
  const { global, departed } = roster
  const newcomers = await newcomersTo(session, context, request, prepared, roster.unknown, roster.tenants.length)
  const concerned = intent.kind === 'undo' ? new Set(intent.tenants) : undefined
  const isConcerned = ({ id }: Member): boolean => concerned?.has(id) ?? true
  const held = request.ifNewer ? await heldByRollout(session, prepared, roster.tenants) : new Set<Member>()
  const tenants = [...roster.tenants, ...newcomers].filter((member) => isConcerned(member) && !held.has(member))
  const coversGlobal =
    ['apply', 'addTenant', 'adopt'].includes(intent.kind) || (request.tenants === undefined && isConcerned(global))
  const enrolling = enrolled(request, tenants, coversGlobal ? [global] : [], newcomers)
  return { tenants, global, coversGlobal, enrolling, departed, held: held.size }
}

/** Enrols the members, and returns those to whom that is news. Only a claim gives the global rows an owner. */
export function enrolled(request: Request, tenants: Member[], globals: Member[], newcomers: Member[]): Member[] {
  return [...tenants, ...(request.intent.kind === 'claim' ? globals : [])].filter(
    (member) => enrol(member, request) || newcomers.includes(member),
  )
}

/** Gives the member the request's owner and locale, and says whether that is news. The first owner stays. */
function enrol(member: Member, { intent }: Request): boolean {
  const owner = member.owner ?? ('owner' in intent ? intent.owner : undefined) ?? null
  const locale = ('locale' in intent ? intent.locale : undefined) ?? member.locale
  const isNews = owner !== member.owner || locale !== member.locale
  Object.assign(member, { owner, locale })
  return isNews
}

/** A replica that restarts must not overtake a canary, or undo a pause. */
async function heldByRollout(session: Session, { subjects }: Prepared, tenants: Member[]): Promise<Set<Member>> {
  const held = new Set<Member>()
  for (const { arrival, release, installed } of subjects) {
    // Unless this is the package's first version, a tenant with none has signed up since, and is due the new one.
    const isBehind = ({ standings }: Member): boolean => {
      const own = standings.get(release.package)?.release
      return own ? own !== release.id : installed.superseded.length === 0
    }
    const behind = arrival ? [] : tenants.filter(isBehind)
    if (behind.length > 0 && (await hasUnfinishedRollout(session, release.id)))
      for (const member of behind) held.add(member)
  }
  return held
}

/** The tenants that this run adds to Seedkeep's own list. Throws for an unknown id that it may not add. */
async function newcomersTo(
  session: Session,
  { settings }: Context,
  { intent, tenants: asked, resumes }: Request,
  prepared: Prepared,
  unknown: string[],
  known: number,
): Promise<Member[]> {
  // A tenant may leave while its batch waits in the queue.
  if (resumes) return []
  const hasLedger = prepared.site.format > 0
  const keepsList = !settings.tenantSource
  if (keepsList && (intent.kind === 'addTenant' || intent.kind === 'adopt')) return unknown.map((id) => newMember(id))
  const needsTenant = prepared.subjects.some(({ release }) =>
    release.catalog.feeds.some(({ table, global, dropped }) => table.declared && !global && !dropped),
  )
  const fallback = keepsList && needsTenant && intent.kind === 'apply' && known === 0 ? settings.defaultTenant : null
  const isListEmpty = async (): Promise<boolean> =>
    !asked || (await readRoster(session, prepared.tables, hasLedger)).tenants.length === 0
  const newcomers = fallback !== null && (asked?.includes(fallback) ?? true) && (await isListEmpty()) ? [fallback] : []
  const strangers = unknown.filter((id) => !newcomers.includes(id))
  if (strangers.length > 0) throw await unknownTenants(session, prepared.tables, hasLedger, strangers)
  return newcomers.map((id) => newMember(id))
}
