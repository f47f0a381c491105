import { unique } from '../../collections.js'
import { isLower } from '../../compare/compare.js'
import type { Session } from '../../database/dialect.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import { FORMAT } from '../../ledger/migrations.js'
import { parseLineage } from '../../ledger/releases.js'
import { type LedgerSite, readSite, type SiteState } from '../../ledger/site.js'
import { withExtensions } from '../../package/extensions.js'
import { toJson } from '../../package/to-json.js'
import { declareObjects } from '../../schema/declared/declare.js'
import type { Evolution } from '../../schema/declared/evolve.js'
import { noteRenames } from '../../schema/existing/migrated.js'
import { assertSameTenancy, recordTenancy } from '../../schema/existing/tenancy.js'
import { SiteTables } from '../../schema/site-tables.js'
import { canonicalJson } from '../../table/json.js'
import type { TableFacts } from '../../table/table.js'
import type { Context } from '../context.js'
import type { Incoming, Request } from '../request.js'
import { type Subject, subjectOf } from './packages.js'
import { linkedReleases, neighboursOf, partnersOf } from './related.js'
import { loadSavedRelease, type Release, restoreRelease, type SavedRelease } from './release.js'

/** All that a run knows before it looks at any tenant. */
export interface Prepared {
  /** Equal where preparing again would give the same. */
  key: string
  site: LedgerSite
  /** The site's state once the run's first transaction commits. */
  state: SiteState
  stateChanges: boolean
  tables: SiteTables
  evolutions: Evolution[]
  /** The packages that the run covers. */
  subjects: Subject[]
  /** Other installed packages that seed the same tables, or those that the subjects refer to. */
  neighbours: Release[]
  conflicts: Problem[]
  /** A release that some tenant is on. */
  release(session: Session, id: string): Promise<Release>
}

/** A replica that is behind must not undo a deploy. */
export function isStale({ packages }: SiteState, { definition, digest }: Incoming): boolean {
  const installed = packages.find(({ id }) => id === definition.id)
  return (
    installed !== undefined &&
    installed.digest !== digest &&
    (installed.superseded.includes(digest) || isLower(definition.version, installed.version))
  )
}

export async function prepare(
  session: Session,
  context: Context,
  request: Request,
  last = context.memory.prepared,
): Promise<Prepared> {
  const site = await readSite(session, context.memory.site)
  context.memory.site = site
  const wanted = request.incoming.filter((one) => !(request.ifNewer && isStale(site.state, one)))
  const isAdoption = request.intent.kind === 'adopt'
  const incoming = wanted.filter(
    ({ definition }) => !isAdoption || !site.state.packages.some(({ id }) => id === definition.id),
  )
  const ids =
    request.incoming.length > 0
      ? wanted.map(({ definition }) => definition.id)
      : installedIds(site.state, request.packages)
  const facts = await session.dialect.describe(session.query, tablesOfInterest(context, site.state, incoming))
  const key = JSON.stringify([
    site.revision,
    ids,
    incoming.map(({ digest }) => digest),
    request.mode,
    request.renames,
    request.changeTenancy,
    isAdoption && incoming.length > 0,
    facts,
  ])
  const isSound = incoming.every(({ problems }) => problems.length === 0)
  if (isSound && last?.key === key) return last
  const prepared = await prepareAfresh(session, context, { ...request, incoming }, { key, site, ids, facts })
  if (isSound && !prepared.stateChanges) context.memory.prepared = prepared
  return prepared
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

function tablesOfInterest({ settings }: Context, state: SiteState, incoming: readonly Incoming[]): string[] {
  const objects = incoming.flatMap(({ definition }) => [
    ...definition.objects.values(),
    ...definition.extensions.values(),
  ])
  return unique([
    ...state.objects.map(({ name }) => name),
    ...state.declared.flatMap(({ name, columns }) => [name, ...columns.flatMap(({ reference }) => reference ?? [])]),
    ...incoming.flatMap(({ definition }) => definition.datasets.map(({ object }) => object)),
    ...objects.flatMap(({ name, fields }) => [
      name,
      ...[...fields.values()].flatMap(({ reference }) => reference ?? []),
    ]),
    ...Object.keys(settings.tables),
    ...(settings.tenantSource ? [settings.tenantSource.table] : []),
  ])
}

interface Basis {
  key: string
  site: LedgerSite
  ids: string[]
  facts: TableFacts[]
}

async function prepareAfresh(
  session: Session,
  context: Context,
  request: Request,
  { key, site, ids, facts }: Basis,
): Promise<Prepared> {
  const { dialect } = session
  const state = structuredClone(site.state)
  const partners = partnersOf(site.state, ids, request.incoming)
  const saved = await savedReleases(session, site, request.incoming, [...ids, ...partners])
  const current = (id: string): SavedRelease | undefined =>
    saved.get(site.state.packages.find((known) => known.id === id)?.release ?? '')
  const incomingFor = (id: string): Incoming | undefined =>
    request.incoming.find(({ definition }) => definition.id === id)
  const definitions = [...ids, ...partners].map((id) => (incomingFor(id) ?? (current(id) as SavedRelease)).definition)

  const conflicts: Problem[] = []
  const declaration = { facts, dialect, renames: request.renames ?? [], takeOver: request.intent.kind === 'adopt' }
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

  const releases = new Map<string, Release>()
  const release: Prepared['release'] = async (reader, id) => {
    if (!releases.has(id))
      releases.set(id, restoreRelease(id, saved.get(id) ?? (await loadSavedRelease(reader, id)), tables))
    return releases.get(id) as Release
  }
  const subjects: Subject[] = []
  for (const id of ids) {
    const known = state.packages.find((known) => known.id === id)
    const predecessor = known && (await release(session, known.release))
    const others = await linkedReleases(predecessor, incomingFor(id), state, (other) => release(session, other))
    const subject = subjectOf(predecessor, incomingFor(id), { state, tables, request, others })
    releases.set(subject.release.id, subject.release)
    subjects.push(subject)
  }
  const neighbours: Release[] = []
  for (const { release: id } of neighboursOf(subjects, state)) neighbours.push(await release(session, id))
  if (request.incoming.length > 0 || request.changeTenancy)
    recordTenancy(
      state,
      subjects.flatMap(({ release }) => release.catalog.feeds.map(({ table }) => table)),
      tables,
    )
  const hasSteps = evolutions.some(({ steps, newUniqueIndexes }) => steps.length + newUniqueIndexes.length > 0)
  const isOutdated = site.format > 0 && site.format < FORMAT
  const stateChanges =
    hasSteps || isOutdated || canonicalJson(toJson(state, {}, [])) !== canonicalJson(toJson(site.state, {}, []))
  return { key, site, state, stateChanges, tables, evolutions, subjects, neighbours, conflicts, release }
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
