import type { Feed, Link, ShippedRecord, Target } from '../../catalog/catalog.js'
import { RecordIndex } from '../../catalog/links.js'
import { getOrAdd, groupBy } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { GLOBAL } from '../../ledger/tables.js'
import { type Inputs, NO_STANDING, type Standing } from '../../ledger/tenants.js'
import { type Demand, passiveTask, type Task, tasksAmong, tasksBetween } from '../../merge/tasks.js'
import type { View } from '../../merge/view.js'
import { select, selectColumns } from '../../operations/selection.js'
import { MODES } from '../../package/modes.js'
import type { Table } from '../../table/table.js'
import { addLooks } from '../looks.js'
import type { Heading } from '../report/tally.js'
import type { Intent } from '../request.js'
import type { Subject } from './packages.js'
import type { Release } from './release.js'
import type { Prepared } from './target.js'
import type { Member } from './tenants.js'

/** One package's part in an assignment. */
export interface Course {
  release: Release
  from: View | undefined
  to: View
  /** The tenant is brought to the installed release, so each of its records has an outcome. */
  covers: boolean
  /** The standing afterwards, but for what is left pending. Undefined where it stays as it is. */
  next: Standing | undefined
  tasks: Task[]
  /** The feeds whose tables are to hold no other rows. */
  exclusive: Feed[]
}

/** The work for every tenant that stands the same way with each package, or for the global rows. */
export interface Assignment {
  global: boolean
  courses: Course[]
  /** The courses' tasks, and a `look` for each other row of the same scope that they need. */
  tasks: Task[]
  /** The global rows that a tenant's records link to. */
  globalLooks: Task[]
  isIdle: boolean
  index: RecordIndex
  /** The slot of a link's target, also where another package ships it or this one has dropped it. */
  slotOf(link: Link, target: Target): number | undefined
  recordAt(slot: number): ShippedRecord | undefined
  isActive(feed: Feed): boolean
  courseOf(feed: Feed): Course | undefined
  headingOf(feed: Feed): Heading | undefined
}

export interface Brief {
  /** `sweep`: try again to delete these dropped records' rows. */
  intent: Intent | { kind: 'look'; at(record: ShippedRecord): boolean } | { kind: 'sweep'; slots: ReadonlySet<number> }
  /** The packages whose every record comes back, because all their tables are empty. */
  healing: readonly string[]
  /** Find every shipped record's row, changed or not. */
  lookAtAll: boolean
}

/** Hands out assignments, working each one out once. */
export class Assignments {
  readonly #known = new Map<string, Assignment>()
  readonly #kinds = new Map<Standing | string, number>()
  readonly #index: RecordIndex

  constructor(
    readonly prepared: Prepared,
    readonly brief: Brief,
  ) {
    this.#index = new RecordIndex(
      [...prepared.subjects.map(({ release }) => release), ...prepared.neighbours].flatMap(
        ({ catalog }) => catalog.feeds,
      ),
    )
  }

  async of(session: Session, member: Member): Promise<Assignment> {
    return (await this.group(session, [member])).keys().next().value as Assignment
  }

  /** The members by their assignment, each group in their order. */
  async group(session: Session, members: readonly Member[]): Promise<Map<Assignment, Member[]>> {
    const groups = new Map<Assignment, Member[]>()
    for (const [key, alike] of groupBy(members, (member) => this.#keyOf(member))) {
      if (!this.#known.has(key)) this.#known.set(key, await this.#workOut(session, alike[0] as Member))
      groups.set(this.#known.get(key) as Assignment, alike)
    }
    return groups
  }

  #keyOf({ id, locale, standings }: Member): string {
    let key = id === GLOBAL ? 'global' : ''
    for (const { release } of this.prepared.subjects)
      key += `${this.#kindOf(standings.get(release.package) ?? NO_STANDING)} `
    return locale ? `${key}:${locale}` : key
  }

  async #workOut(session: Session, member: Member): Promise<Assignment> {
    const courses: Course[] = []
    for (const subject of this.prepared.subjects)
      courses.push(
        await this.#course(session, subject, member, member.standings.get(subject.release.package) ?? NO_STANDING),
      )
    return this.#assemble(courses, member)
  }

  /** Equal for standings that ask for the same work. Tenants that stand the same way share one object. */
  #kindOf(standing: Standing): number {
    return getOrAdd(this.#kinds, standing, () =>
      getOrAdd(
        this.#kinds,
        JSON.stringify({ ...standing, failure: standing.failure !== null }),
        () => this.#kinds.size,
      ),
    )
  }

  inputsFor({ release, installed }: Subject, { locale }: Pick<Member, 'locale'>): Inputs {
    const { settings } = this.prepared.tables.context
    return {
      env: settings.env,
      locale: locale || settings.locale,
      mode: installed.mode ?? null,
      layout: release.layout,
    }
  }

  async #course(session: Session, subject: Subject, member: Member, standing: Standing): Promise<Course> {
    const { intent } = this.brief
    const global = member.id === GLOBAL
    const inputs = this.inputsFor(subject, member)
    const own = standing.release &&
      standing.inputs && { release: await this.prepared.release(session, standing.release), inputs: standing.inputs }
    const from = own ? own.release.view(own.inputs) : undefined
    const inScope = ({ feed }: ShippedRecord): boolean => feed.global === global

    const staying = (tasks: (view: View) => Task[], next?: Standing): Course => {
      const to = from ?? { records: new Map(), active: new Set(), modeOf: ({ dataset }) => dataset.mode }
      return {
        release: own ? own.release : subject.release,
        from,
        to,
        covers: false,
        next,
        tasks: tasks(to),
        exclusive: [],
      }
    }
    if (intent.kind === 'look') {
      const to = subject.release.view(inputs)
      const wanted = [...to.records].filter(([, record]) => inScope(record) && intent.at(record))
      const tasks = wanted.map(([slot, record]) => passiveTask(record, from?.records.get(slot), 'look', to))
      return { release: subject.release, from, to, covers: false, next: undefined, tasks, exclusive: [] }
    }
    if (intent.kind === 'sweep') {
      const to = subject.release.view(inputs)
      const tasks = tasksAmong(to, 'drop', ({ identity }) => intent.slots.has(identity.slot))
      return { release: subject.release, from: to, to, covers: false, next: undefined, tasks, exclusive: [] }
    }
    if (intent.kind === 'undo') {
      const next =
        standing.purged && intent.purged.includes(subject.installed.id) ? { ...standing, purged: false } : undefined
      return staying(
        (view) =>
          tasksAmong(view, 'look', (record) => inScope(record) && intent.objects.includes(record.feed.table.label)),
        next,
      )
    }
    if (intent.kind === 'claim')
      return staying((view) =>
        tasksAmong(view, 'look', (record) => inScope(record) && record.feed.table.owner !== undefined),
      )
    if (intent.kind === 'purge')
      return staying(
        (view) => tasksAmong(view, 'purge', inScope),
        standing.purged ? undefined : { ...standing, purged: true },
      )
    if ((standing.purged && intent.kind !== 'reseed') || (intent.kind === 'adopt' && (own || standing.purged)))
      return staying(() => [])

    const to = subject.release.view(inputs)
    if (intent.kind === 'adopt') {
      // The next apply looks at every record, and inserts those that are still to come.
      const next: Standing = { ...NO_STANDING, release: subject.release.id, inputs, pending: 'all' }
      return {
        release: subject.release,
        from,
        to,
        covers: false,
        next,
        tasks: tasksAmong(to, 'look', inScope),
        exclusive: [],
      }
    }
    const isBehind = !isCurrent(standing, subject.release, inputs)
    const demand = this.#demand(subject, global)
    if (isBehind)
      demand.pending =
        own && own.release === subject.release && own.inputs.layout !== inputs.layout ? 'all' : standing.pending
    const tasks = tasksBetween(from, to, global, demand)
    const exclusive =
      isBehind || demand.enforce
        ? [...to.active].filter((feed) => feed.global === global && MODES[to.modeOf(feed)].exclusive)
        : []
    const next = { ...NO_STANDING, release: subject.release.id, inputs, pending: isBehind ? null : standing.pending }
    return {
      release: subject.release,
      from,
      to,
      covers: true,
      next: isBehind || standing.purged || standing.failure ? next : undefined,
      tasks,
      exclusive,
    }
  }

  #demand({ release }: Subject, global: boolean): Demand {
    const { intent, healing } = this.brief
    if (intent.kind === 'reseed') return { restore: select(this.prepared, intent).includes }
    if (intent.kind === 'revert') {
      const { table, includes } = select(this.prepared, intent)
      const columns = intent.columns ? selectColumns(table as Table, intent.columns) : 'all'
      return { revert: (record) => (includes(record) ? columns : undefined) }
    }
    return {
      enforce: intent.kind === 'apply' || (intent.kind === 'addTenant' && !global),
      restore: healing.includes(release.package) ? () => true : undefined,
    }
  }

  #assemble(courses: Course[], member: Member): Assignment {
    const global = member.id === GLOBAL
    const { settings } = this.prepared.tables.context
    const views = [
      ...courses.map(({ to }) => to),
      ...this.prepared.neighbours.map((release) =>
        release.view({ env: settings.env, locale: member.locale || settings.locale, mode: null }),
      ),
    ]
    const courseByFeed = new Map(
      courses.flatMap((course) => course.release.catalog.feeds.map((feed) => [feed, course] as const)),
    )
    const viewWith = (slot: number): View | undefined => views.find(({ records }) => records.has(slot))
    const assignment: Assignment = {
      global,
      courses,
      tasks: ([] as Task[]).concat(...courses.map(({ tasks }) => tasks)),
      globalLooks: [],
      isIdle: false,
      index: this.#index,
      slotOf: (link, { key, identity }) => (identity ?? this.#index.byAnyKey(link.object, key)?.identity)?.slot,
      recordAt: (slot) => viewWith(slot)?.records.get(slot),
      isActive: (feed) => views.some(({ active }) => active.has(feed)),
      courseOf: (feed) => courseByFeed.get(feed),
      headingOf(feed) {
        const course = courseByFeed.get(feed)
        const shown = feed.dropped
          ? ([...(course?.to.active ?? [])].find(
              ({ table, global }) => table === feed.table && global === feed.global,
            ) ?? feed)
          : feed
        return course && { package: course.release.package, feed: shown, mode: course.to.modeOf(shown) }
      },
    }
    addLooks(assignment, views, this.brief)
    assignment.isIdle =
      this.brief.intent.kind !== 'undo' &&
      assignment.tasks.length === 0 &&
      courses.every(({ next, exclusive }) => !next && exclusive.length === 0)
    return assignment
  }
}

function isCurrent({ release, inputs, pending }: Standing, installed: Release, wanted: Inputs): boolean {
  return release === installed.id && pending !== 'all' && JSON.stringify(inputs) === JSON.stringify(wanted)
}
