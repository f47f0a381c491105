import * as z from 'zod'
import { getOrAdd } from '../../collections.js'
import { identityOf } from '../../database/sources.js'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { checkShape } from '../../errors/shape.js'
import { didYouMean, quoted, withoutPassword } from '../../errors/wording.js'
import { invalidSettings, placesOf, type ResolvedSettings, resolveSettings } from '../../settings.js'

/** A site as the settings list it. */
export interface ListedSite {
  id: string
  /** Its own, over those that it inherits. An error if they are not valid, which is no fault of the other sites'. */
  settings: ResolvedSettings | SeedkeepError
  /** The settings of its own that bear on what a package means. */
  overrides: object
}

export const siteIdSchema = z
  .union([z.string(), z.number().int(), z.bigint()], "expected a site's id")
  .transform(String)
  // The console has it in an address.
  .pipe(z.string().regex(/^(?!\.\.?$)\P{Cc}{1,255}$/u, 'expected 1 to 255 characters, with no control character'))

const notOwn = z.undefined("this setting is the whole fleet's").optional()
const entrySchema = z.looseObject({ id: siteIdSchema, sites: notOwn, queue: notOwn, packages: notOwn })

/** Every site, in the settings' order. */
export async function listSites(fleet: ResolvedSettings): Promise<ListedSite[]> {
  const { sites = [] } = fleet
  const given = await (async () => (typeof sites === 'function' ? sites() : sites))().catch((error: unknown) => {
    throw new SeedkeepError('INVALID_SETTINGS', `The function in sites failed: ${withoutPassword(messageOf(error))}`)
  })
  const listed = valid(z.array(entrySchema), given, 'sites').map((entry) => inherit(fleet, entry))
  const problems = twins(listed)
  if (problems.length > 0) throw invalidSettings(problems)
  return listed
}

/** A site that the settings need not list yet. */
export function unlistedSite(fleet: ResolvedSettings, given: unknown): ListedSite {
  return inherit(fleet, valid(entrySchema, given, 'site'))
}

/** The sites with these ids or, with none given, all. */
export function choose(sites: readonly ListedSite[], ids: readonly string[] | undefined): ListedSite[] {
  const [known, wanted] = [new Set(sites.map(({ id }) => id)), ids && new Set(ids)]
  const unknown = ids?.find((id) => !known.has(id))
  if (unknown === undefined) return sites.filter(({ id }) => wanted?.has(id) ?? true)
  const hint = didYouMean(unknown, known) ?? 'The settings list them, under sites.'
  throw new SeedkeepError('NOT_FOUND', `There is no site ${quoted(unknown)}. ${hint}`)
}

function valid<T>(schema: z.ZodType<T>, given: unknown, path: string): T {
  const problems: Problem[] = []
  const result = checkShape(schema, given, { path }, problems, 'INVALID_SETTINGS')
  if (problems.length > 0) throw invalidSettings(problems)
  return result as T
}

function inherit(fleet: ResolvedSettings, { id, ...own }: z.output<typeof entrySchema>): ListedSite {
  const { database: _database, schema: _schema, lockTimeoutMs: _timeout, ...overrides } = own
  // As from an environment variable that is not set. To inherit would be to seed some other database.
  const missing = ['database', 'schema'].find((name) => name in own && own[name] === undefined)
  try {
    if (missing) throw invalidSettings([{ code: 'INVALID_SETTINGS', path: missing, message: 'it is undefined' }])
    const given = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined))
    const settings = resolveSettings({ ...fleet, ...given, sites: undefined, queue: undefined })
    // Both throw for what they cannot read.
    placesOf(settings)
    identityOf(settings.database)
    return { id, settings, overrides }
  } catch (error) {
    if (!(error instanceof SeedkeepError)) throw error
    return { id, settings: error, overrides }
  }
}

/** Two entries with one id, or with one ledger. The second would be taken for done, and its tables never seeded. */
function twins(sites: readonly ListedSite[]): Problem[] {
  const ids = new Set<string>()
  const ledgers = new Map<unknown, Map<string, string>>()
  return sites.flatMap(({ id, settings }, at): Problem[] => {
    const place = { code: 'INVALID_SETTINGS', path: `sites[${at}]` } as const
    if (ids.has(id)) return [{ ...place, message: `the id ${quoted(id)} is also an earlier site's` }]
    ids.add(id)
    if (settings instanceof SeedkeepError) return []
    const inDatabase = getOrAdd(ledgers, identityOf(settings.database), () => new Map<string, string>())
    const first = getOrAdd(inDatabase, JSON.stringify(placesOf(settings).ledger), () => id)
    const hint = 'Give each site a database of its own, or the setting schema and no ledger.'
    return first === id ? [] : [{ ...place, message: `${quoted(id)} has the same ledger as ${quoted(first)}`, hint }]
  })
}
