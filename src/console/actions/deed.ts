import { unique } from '../../collections.js'
import { digestOf } from '../../engine/plan/release.js'
import type { Foreseen, Supervision } from '../../engine/supervision.js'
import type { Owner } from '../../fleet/owner.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import type { WriteOptions } from '../../operations/options.js'
import { Site } from '../../site/site.js'
import type { AnyReport } from './actions.js'

const GIST_LENGTH = 24
/** Where a site stands among the sites of a fleet. */
const ONLY_SITE = ''

export type DeedOptions = Pick<WriteOptions, 'dryRun' | 'confirm' | 'actor' | 'onProgress'>

/** What a button does. */
export interface Deed<O extends Owner = Owner> {
  /** As the history calls it. */
  operation: string
  /** All that the operator chose, or saw on the way to the preview. */
  terms: unknown
  /** Sign-ups do not move its counts, so all of them must be as previewed. */
  isExact?: boolean
  perform(owner: O, options: DeedOptions): Promise<AnyReport>
}

/** What a deed would do now. */
export interface Foresight {
  report: AnyReport
  /** How many tenants or sites need the run. */
  due: number
  /** By site, what is installed. */
  stamps: ReadonlyMap<string, string>
  /** Two previews with the same gist stand on the same releases, and take the same from customers. */
  gist: string
}

export async function foresee<O extends Owner>(owner: O, deed: Deed<O>): Promise<Foresight> {
  const seen = new Map<string, Foreseen>()
  const report = await supervised(
    owner,
    undefined,
    (site) => ({ onPreview: (foreseen) => void seen.set(site, foreseen) }),
    (own) => deed.perform(own, { dryRun: true }),
  )
  const stamps = new Map([...seen].map(([site, { stamp }]) => [site, stamp]))
  const changed = [...seen].flatMap(([site, { changed }]) => (changed ? [site] : []))
  const due =
    'sites' in report
      ? unique([...changed, ...report.failures.map(({ site }) => site)]).length
      : (seen.get(ONLY_SITE)?.tenants ?? 0)
  const bySite = [...seen].map(([site, { stamp, losses }]) => [site, stamp, losses]).sort()
  // Most counts move with each sign-up, and nobody loses by that.
  const counts = deed.isExact ? report.totals : report.totals.overwritten
  return { report, due, stamps, gist: gistOf([deed.terms, bySite, report.token, counts]) }
}

/** Does it on what the preview found installed, or not at all. */
export function carryOut<O extends Owner>(
  owner: O,
  deed: Deed<O>,
  { stamps }: Foresight,
  { run, ...options }: DeedOptions & { run: string },
): Promise<AnyReport> {
  return supervised(
    owner,
    run,
    (site) => ({ stamp: stamps.get(site) ?? 'not previewed', run: site === ONLY_SITE ? run : undefined }),
    (own) => deed.perform(own, options),
  )
}

export function gistOf(facts: unknown): string {
  return digestOf(JSON.stringify(facts)).slice(0, GIST_LENGTH)
}

/** Gives `work` the same owner, with a supervision in the context of each of its sites. */
function supervised<O extends Owner, T>(
  owner: O,
  run: string | undefined,
  of: (site: string) => Supervision,
  work: (owner: O) => Promise<T>,
): Promise<T> {
  if (owner instanceof Fleet)
    return Fleet.use(owner, (members) => work(new Fleet(members.supervised({ run, of })) as O))
  return Site.use(owner, (context) => {
    const site = new Site({ ...context, supervision: of(ONLY_SITE) })
    site.on('seeded', context.emit)
    return work(site as O)
  })
}
