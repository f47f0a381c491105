import { unique } from '../../collections.js'
import { isLower } from '../../compare/compare.js'
import type { Session } from '../../database/dialect.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import { packBody } from '../../ledger/bodies.js'
import { formatFor } from '../../ledger/migrations.js'
import { parseLineage } from '../../ledger/releases.js'
import { type LedgerSite, readSite, type SiteState } from '../../ledger/site.js'
import { withExtensions } from '../../package/extensions.js'
import { referredObjects } from '../../package/refs.js'
import { toJson } from '../../package/to-json.js'
import { declareObjects } from '../../schema/declared/declare.js'
import type { Evolution } from '../../schema/declared/evolve.js'
import { assertFinished } from '../../schema/declared/unfinished.js'
import { noteRenames } from '../../schema/existing/migrated.js'
import { assertSameTenancy, recordTenancy } from '../../schema/existing/tenancy.js'
import { assertSameHomes } from '../../schema/homes.js'
import { SiteTables, type TableContext, tablesInSettings } from '../../schema/site-tables.js'
import { canonicalJson } from '../../table/json.js'
import type { TableFacts } from '../../table/table.js'
import type { Incoming, PackageRequest } from '../request.js'
import { type Packages, resolvePackages } from './packages.js'
import { partnersOf } from './related.js'
import { loadSavedRelease, releaseIds, type SavedRelease } from './release.js'
import { clearWayFor } from './restoration.js'
import { likenessOf, type SharedTargets } from './shared-targets.js'

/** The site that a run aims at: its tables and releases as they are once the incoming packages are installed. */
export interface Target extends Packages {
  /** Equal where resolving again would give the same. */
  key: string
  /** The ledger's site row, as it is before the run. */
  site: LedgerSite
  state: SiteState
  stateChanges: boolean
  tables: SiteTables
  evolutions: Evolution[]
  conflicts: Problem[]
}

export interface TargetContext extends TableContext {
  /** What the last run worked out. Each run checks it against the database before use. */
  memory: { site?: LedgerSite; target?: Target; shared?: SharedTargets<Target> }
}

/** The incoming packages that `ifNewer` skips, so that an old replica undoes no deploy. */
export function turnedAway(state: SiteState, { incoming, ifNewer }: PackageRequest): Incoming[] {
  return ifNewer ? incoming.filter((one) => isStale(state, one)) : []
}

/** Whether an incoming package is older than the installed one. */
function isStale({ packages }: SiteState, { definition, digest }: Incoming): boolean {
  const installed = packages.find(({ id }) => id === definition.id)
  if (!installed || installed.digest === digest) return false
  const digests = definition.untranslated ? [digest, packBody(definition.untranslated).digest] : [digest]
  return digests.some((one) => installed.superseded.includes(one)) || isLower(definition.version, installed.version)
}

export async function resolveTarget(
  session: Session,
  context: TargetContext,
  request: PackageRequest,
  last = context.memory.target,
): Promise<Target> {
  const site = await readSite(session, context.memory.site)
  context.memory.site = site
  assertFinished(site.state)
  const skipped = turnedAway(site.state, request)
  const wanted = request.incoming.filter((one) => !skipped.includes(one))
  const takesOver = request.takesOverFrom !== undefined
  const incoming = wanted.filter(
    ({ definition }) => !takesOver || !site.state.packages.some(({ id }) => id === definition.id),
  )
  const ids =
    request.incoming.length > 0
      ? wanted.map(({ definition }) => definition.id)
      : installedIds(site.state, request.packages)
  const facts = await session.dialect.describe(session.query, tablesOfInterest(context, site.state, incoming))
  const asked = JSON.stringify([
    ids,
    incoming.map(({ digest, restores }) => restores?.restores ?? digest),
    request.mode,
    request.renames,
    request.full,
    request.changeTenancy,
    takesOver && incoming.length > 0,
    facts,
  ])
  // A ledger that has just been made has no revision yet.
  const key = `${site.format} ${site.revision} ${asked}`
  const isSound = incoming.every(({ problems }) => problems.length === 0)
  if (isSound && last?.key === key) return last
  await assertSameHomes(session, context.settings, site.state, facts)
  const likeness = likenessOf(site, asked)
  const shared = isSound && !incoming.some(({ restores }) => restores) ? context.memory.shared : undefined
  const found = shared?.find(likeness, site, key)
  const target =
    found ?? (await resolveAfresh(session, context, { ...request, incoming }, { key, likeness, site, ids, facts }))
  if (!found) shared?.keep(likeness, target)
  if (isSound && !target.stateChanges) context.memory.target = target
  return target
}

function installedIds({ packages }: SiteState, asked: readonly string[] | undefined): string[] {
  const installed = packages.filter(({ uninstalled }) => !uninstalled).map(({ id }) => id)
  const unknown = asked?.find((id) => !installed.includes(id))
  if (unknown !== undefined) throw notInstalled(unknown, installed)
  return installed.filter((id) => asked?.includes(id) ?? true)
}

export function notInstalled(id: string, installed: readonly string[]): SeedkeepError {
  const hint =
    didYouMean(id, installed) ??
    (installed.length > 0 ? `Installed: ${installed.join(', ')}.` : 'No package is installed.')
  return new SeedkeepError('NOT_INSTALLED', `The package ${quoted(id)} is not installed. ${hint}`)
}

function tablesOfInterest({ settings }: TargetContext, state: SiteState, incoming: readonly Incoming[]): string[] {
  const objects = incoming.flatMap(({ definition }) => [
    ...definition.objects.values(),
    ...definition.extensions.values(),
  ])
  const wanted = [
    ...state.objects.map(({ name }) => name),
    ...state.declared.flatMap(({ name, columns }) => [name, ...columns.flatMap(({ reference }) => reference ?? [])]),
    ...incoming.flatMap(({ definition }) => definition.datasets.map(({ object }) => object)),
    ...objects.flatMap(({ name, fields }) => [
      name,
      ...[...fields.values()].flatMap(({ reference }) => reference ?? []),
    ]),
    ...state.packages.flatMap(({ refersTo = [] }) => refersTo),
    ...incoming.flatMap(({ definition }) => referredObjects(definition)),
    ...state.existing.flatMap(({ alias }) => alias ?? []),
    ...(settings.tenantSource ? [settings.tenantSource.table] : []),
  ]
  // A run that installs checks all of the settings.
  return unique([...wanted, ...tablesInSettings(settings, incoming.length > 0 ? undefined : wanted)])
}

interface Basis {
  key: string
  likeness: string
  site: LedgerSite
  ids: string[]
  facts: TableFacts[]
}

async function resolveAfresh(
  session: Session,
  context: TargetContext,
  request: PackageRequest,
  { key, likeness, site, ids, facts }: Basis,
): Promise<Target> {
  const { dialect } = session
  const state = structuredClone(site.state)
  for (const { definition, restores } of request.incoming) {
    if (restores && !state.packages.some(({ release }) => release === restores.replaces))
      throw new SeedkeepError(
        'INVALID_REQUEST',
        `Another version of ${quoted(definition.id)} has just been installed. Look at it, and run this again.`,
      )
    if (restores) clearWayFor(request.renames ?? [], state)
  }
  const partners = partnersOf(site.state, ids, request.incoming)
  const saved = await savedReleases(session, site, request.incoming, [...ids, ...partners])
  const current = (id: string): SavedRelease | undefined =>
    saved.get(site.state.packages.find((known) => known.id === id)?.release ?? '')
  const incomingFor = (id: string): Incoming | undefined =>
    request.incoming.find(({ definition }) => definition.id === id)
  const definitions = [...ids, ...partners].map((id) => (incomingFor(id) ?? (current(id) as SavedRelease)).definition)

  const conflicts: Problem[] = []
  const declaration = { facts, dialect, renames: request.renames ?? [], takeOver: request.takesOverFrom !== undefined }
  const evolutions = definitions.flatMap((definition) =>
    declareObjects(state, withExtensions(definition, definitions), declaration, conflicts),
  )
  const keys = new Map(
    definitions.flatMap(({ datasets }) => datasets.map(({ object, key }) => [object, key] as const)).toReversed(),
  )
  const describe = (): SiteTables => new SiteTables(context, dialect, facts, state, keys)
  for (const { definition } of request.incoming) noteRenames(state, definition, request.renames ?? [], describe())
  const tables = describe()
  if (!request.changeTenancy) assertSameTenancy(state, tables)

  const resolved = await resolvePackages(session, { ids, state, tables, saved, request, newId: releaseIds(likeness) })
  if (request.incoming.length > 0 || request.changeTenancy)
    recordTenancy(
      state,
      resolved.packages.flatMap(({ release }) => release.catalog.datasets.map(({ table }) => table)),
      tables,
    )
  const hasSteps = evolutions.some(({ steps, newUniqueIndexes }) => steps.length + newUniqueIndexes.length > 0)
  const isOutdated = site.format > 0 && site.format < formatFor(state.packages)
  const stateChanges =
    hasSteps || isOutdated || canonicalJson(toJson(state, {}, [])) !== canonicalJson(toJson(site.state, {}, []))
  return { key, site, state, stateChanges, tables, evolutions, conflicts, ...resolved }
}

/** The installed releases of the covered packages. One whose content is incoming needs no reading. */
async function savedReleases(
  session: Session,
  site: LedgerSite,
  incoming: readonly Incoming[],
  ids: readonly string[],
): Promise<Map<string, SavedRelease>> {
  const saved = new Map<string, SavedRelease>()
  for (const { digest, release } of site.state.packages.filter(({ id }) => ids.includes(id))) {
    const [same, lineage] = [incoming.find((one) => one.digest === digest), site.lineages.get(release)]
    saved.set(
      release,
      same && lineage
        ? { definition: same.definition, lineage: parseLineage(lineage) }
        : await loadSavedRelease(session, release),
    )
  }
  return saved
}
