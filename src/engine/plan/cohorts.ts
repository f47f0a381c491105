import type { BoundDataset } from '../../catalog/catalog.js'
import { concat, getOrAdd, groupBy } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import { GLOBAL } from '../../ledger/tables.js'
import { type Inputs, NO_STANDING, type Standing } from '../../ledger/tenants.js'
import type { ChoiceIn, CohortFacts } from '../../merge/facts.js'
import { followers, lookups } from '../../merge/linked-tasks.js'
import type { Task } from '../../merge/tasks.js'
import { withMovedRecords } from '../../merge/view.js'
import { type Outlook, prospectOf, Verdicts } from './conditions.js'
import { inputsOf, type PackageMove, type Position, stay, upgrade } from './moves.js'
import type { RunPackage } from './packages.js'
import type { Release } from './release.js'
import type { Target } from './target.js'
import type { Scope } from './tenants.js'
import { withdrawnFor } from './withdrawn.js'

/** The work for all tenants that have the same inputs and stand the same way with each package, or for the global rows. */
export interface Cohort extends CohortFacts {
  global: boolean
  /** Those of the covered packages, then those of the related ones. */
  moves: PackageMove[]
  tasks: Task[]
  /** Lookups of the global rows that a tenant's records link to. */
  globalTasks: Task[]
  isIdle: boolean
  /** Why its tenants fail, whatever their rows hold. */
  failure: Problem | undefined
  /** About how many bytes of values the tasks move for one tenant. */
  bytes: number
}

/** What an operation asks of each cohort. */
export interface CohortWork {
  move(position: Position, target: Target): PackageMove
  /** The datasets whose rows it needs found, even where their records have nothing to do. */
  needsRowsOf?(dataset: BoundDataset, global: boolean): boolean
  /** It has work for each tenant that it covers, also where no record has. */
  isNeverIdle?: boolean
  /** It leaves each tenant on the release that it has, and needs that one's conditions evaluated. */
  keepsReleases?: boolean
}

/** Sorts scopes into cohorts, and works each cohort out once. */
export class Cohorts {
  readonly #known = new Map<string, Cohort>()
  readonly #kinds = new Map<Standing | string, number>()
  readonly #packages: Target['related']
  readonly #verdicts: Verdicts
  /** By id, the tenants' own releases, where the work keeps those. */
  readonly #own = new Map<string | null | undefined, Release | undefined>()

  /** With `findsAll`, the row of each record of the covered packages is looked up. */
  constructor(
    readonly target: Target,
    readonly work: CohortWork,
    readonly findsAll = false,
  ) {
    this.#packages = [...target.packages, ...target.related]
    this.#verdicts = new Verdicts(target.tables.context.settings.env)
  }

  /** Each group keeps the scopes' order. */
  async group(session: Session, scopes: readonly Scope[]): Promise<Map<Cohort, Scope[]>> {
    const groups = new Map<Cohort, Scope[]>()
    for (const { standings } of this.work.keepsReleases ? scopes : [])
      for (const { installed } of this.#packages) {
        const id = standings.get(installed.id)?.release
        if (id) this.#own.set(id, await this.target.loadRelease(session, id))
      }
    const keys = new Map<Scope['standings'], string>()
    const releases = [...this.#packages.map(({ release }) => release), ...this.#own.values()]
    // Most tenants share their standings, and nothing else tells them apart.
    const goesByStandings = releases.every((release) => !release?.conditions.length)
    const keyOf = (scope: Scope): string =>
      goesByStandings && !scope.locale && scope.id !== GLOBAL
        ? getOrAdd(keys, scope.standings, () => this.#keyOf(scope))
        : this.#keyOf(scope)
    for (const [key, alike] of groupBy(scopes, keyOf)) {
      const [first] = alike as [Scope]
      if (!this.#known.has(key))
        this.#known.set(key, this.#cohortOf(await this.#positionsOf(session, first), first.id === GLOBAL))
      groups.set(this.#known.get(key) as Cohort, alike)
    }
    return groups
  }

  /** Equal for the scopes of one cohort. It must cover everything that `inputsOf` reads of a scope. */
  #keyOf(scope: Scope): string {
    const { id, locale, standings } = scope
    let key = id === GLOBAL ? 'global' : ''
    for (const { installed, release } of this.#packages) {
      const standing = standings.get(installed.id) ?? NO_STANDING
      const { met = '', failures } = this.#verdicts.of(this.#own.get(standing.release) ?? release, scope)
      key += `${this.#kindOf(standing)} ${met}${failures ? JSON.stringify([...failures]) : ''} `
    }
    return locale ? `${key}:${locale}` : key
  }

  /** Equal for standings that ask for the same work. Most tenants share one object, which saves writing it out. */
  #kindOf(standing: Standing): number {
    const text = (): string => JSON.stringify({ ...standing, failure: standing.failure !== null })
    return getOrAdd(this.#kinds, standing, () => getOrAdd(this.#kinds, text(), () => this.#kinds.size))
  }

  async #positionsOf(session: Session, scope: Scope): Promise<Position[]> {
    const { tables, sharedTables, loadRelease, packages: covered } = this.target
    const known: { one: RunPackage; standing: Standing; own: Release | null | undefined }[] = []
    for (const one of this.#packages) {
      const standing = scope.standings.get(one.release.package) ?? NO_STANDING
      const own = standing.release && standing.inputs ? await loadRelease(session, standing.release) : null
      known.push({ one, standing, own })
    }
    const outlookOn = (release: Release, inputs: Inputs): Outlook => {
      const verdict = this.#verdicts.of(release, scope)
      return { release, verdict, inputs: { ...inputs, met: verdict.met } }
    }
    const installed = known.map(({ one }) => outlookOn(one.release, inputsOf(tables.context.settings, one, scope)))
    const kept = known.map(({ own, standing: { inputs } }) =>
      own && inputs
        ? this.work.keepsReleases
          ? outlookOn(own, inputs)
          : { release: own, inputs, verdict: {} }
        : undefined,
    )
    // What the tenant has of each package once the run is done.
    const after = installed.map((outlook, at) => (at < covered.length && !this.work.keepsReleases ? outlook : kept[at]))
    const positions: Position[] = []
    for (const [at, { one, standing, own }] of known.entries()) {
      const { view, inputs, failure } = prospectOf(installed[at] as Outlook, after)
      const ownOutlook = this.work.keepsReleases ? kept[at] : undefined
      positions.push({
        isReleaseLost: own === undefined,
        version: own?.definition.version,
        withdrawn: await withdrawnFor(session, this.target, one, standing, inputs),
        failure,
        own: ownOutlook && prospectOf(ownOutlook, after),
        package: one.release.package,
        global: scope.id === GLOBAL,
        standing,
        current: { ...NO_STANDING, release: one.release.id, inputs },
        from: own === null ? undefined : (own ?? one.release).view(standing.inputs ?? inputs),
        installed: view,
      })
    }
    return sharedTables.size > 0 ? withMovedRecords(positions, sharedTables) : positions
  }

  #cohortOf(positions: Position[], global: boolean): Cohort {
    const { target, work } = this
    const covered = positions.slice(0, target.packages.length).map((position) => work.move(position, target))
    const moves = [...covered, ...relatedMoves(positions.slice(covered.length), covered)]
    const exclusive = moves.flatMap((move) => move.exclusive)
    const own = concat(moves.map(({ tasks }) => tasks))
    const working = own.concat(followers(own, moves, global))
    const choices = choicesFor(moves, working, global)
    const isWanted = (dataset: BoundDataset): boolean =>
      work.needsRowsOf?.(dataset, global) ||
      moves.some(({ revisit, withdrawn }) => revisit && withdrawn?.parents.includes(dataset.table.label)) ||
      (dataset.global === global &&
        (exclusive.some(({ table }) => table === dataset.table) ||
          choices.some(
            (choice) => choice.dataset.table === dataset.table && working.some(({ goal }) => goal !== 'lookup'),
          ) ||
          (this.findsAll && covered.some((move) => move.package === dataset.package))))
    const found = groupBy(lookups(working, moves, global, isWanted), ({ record }) => record.dataset.global === global)
    const [tasks, globalTasks] = [working.concat(found.get(true) ?? []), found.get(false) ?? []]
    for (const table of new Set(tasks.map(({ record }) => record.dataset.table))) target.tables.assertReadable(table)
    const failure = moves.map((move) => move.revisit && move.failure).find(Boolean)
    return {
      global,
      failure,
      moves,
      tasks,
      globalTasks,
      positions: positionsOf(tasks),
      exclusive,
      choices,
      bytes: bytesOf(tasks),
      history: new Map(moves.map((move) => [move.package, historyOf(move.standing)])),
      isIdle:
        !work.isNeverIdle &&
        !failure &&
        tasks.length === 0 &&
        exclusive.length === 0 &&
        moves.every(({ next }) => !next),
    }
  }
}

/** One for each flag column of the tables that the tasks are in. A rollback keeps to the withdrawn release's too. */
function choicesFor(moves: readonly PackageMove[], tasks: readonly Task[], global: boolean): ChoiceIn[] {
  const views = moves.flatMap(({ from, to, withdrawn }) => (from && withdrawn?.releases.length ? [from, to] : [to]))
  const choices = views
    .flatMap(({ active }) => [...active])
    .filter((dataset) => dataset.choices.length > 0 && dataset.global === global)
    .filter(({ table }) => tasks.some(({ record }) => record.dataset.table === table))
    .flatMap((dataset) => dataset.choices.map((choice) => ({ ...choice, dataset })))
  return [...new Map(choices.map((choice) => [`${choice.column} ${choice.dataset.table.label}`, choice])).values()]
}

function bytesOf(tasks: readonly Task[]): number {
  let bytes = 0
  for (const { record, previous } of tasks)
    for (const { cells } of previous && previous !== record ? [record, previous] : [record])
      for (const cell of cells) if (typeof cell === 'string') bytes += cell.length
  return bytes
}

function historyOf({ release, pending, purged }: Standing): ReturnType<Cohort['history']['get']> {
  return purged ? 'purged' : release === null ? 'new' : pending === 'all' ? 'adopted' : undefined
}

/** Slots are small numbers that mostly follow each other, so a list serves, and is far smaller than a map. */
export function positionsOf(tasks: readonly Task[]): Cohort['positions'] {
  const lowest = tasks.reduce((least, { record }) => Math.min(least, record.identity.slot), Number.MAX_SAFE_INTEGER)
  const positions: number[] = []
  for (const [at, { record }] of tasks.entries()) positions[record.identity.slot - lowest] = at
  return { get: (slot) => (slot < lowest ? undefined : positions[slot - lowest]) }
}

/**
 * A package that the run doesn't cover stays as it is, unless it has taken over records from one that is upgraded.
 * Those records' bases are in the release that the tenant is leaving, so it is upgraded too.
 */
function relatedMoves(related: readonly Position[], covered: readonly PackageMove[]): PackageMove[] {
  const upgraded = new Set(covered.flatMap((move) => (move.revisit && move.next ? [move.package] : [])))
  for (const giver of upgraded)
    for (const { from, package: id } of related)
      if ([...(from?.records.values() ?? [])].some(({ dataset }) => dataset.package === giver)) upgraded.add(id)
  // So is one that is up to date, but for a record that it needs and that a condition now gives or keeps away.
  const follows = ({ standing, current }: Position): boolean =>
    upgraded.size > 0 &&
    standing.release === current.release &&
    String(standing.inputs?.lacks) !== String(current.inputs?.lacks)
  return related.map((position) =>
    upgraded.has(position.package)
      ? upgrade(position)
      : follows(position)
        ? upgrade(position, { isGentle: true })
        : stay(position),
  )
}
