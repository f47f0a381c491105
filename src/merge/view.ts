import type { Catalog, Feed, ShippedRecord } from '../catalog/catalog.js'
import { groupBy } from '../collections.js'
import { type Env, effectiveMode, type Mode } from '../package/modes.js'

/** A catalog as one tenant sees it. */
export interface View {
  /** Every slot, with the version of its record that counts here. */
  records: Map<number, ShippedRecord>
  /** The feeds that the env and the locale let through. */
  active: Set<Feed>
  modeOf(feed: Feed): Mode
}

export function viewOf(catalog: Catalog, { env, locale, mode }: { env: Env; locale: string; mode: Mode | null }): View {
  const active = activeFeeds(catalog, env, locale)
  const rank = (feed: Feed): number => (active.has(feed) ? 1 + Number(feed.dataset.locales.length > 0) : 0)
  const records = new Map<number, ShippedRecord>()
  for (const feed of catalog.feeds) {
    for (const record of feed.records) {
      const rival = records.get(record.identity.slot)
      if (!rival || rank(feed) > rank(rival.feed)) records.set(record.identity.slot, record)
    }
  }
  return { records, active, modeOf: (feed) => effectiveMode(feed.dataset.mode, mode ?? undefined) }
}

/** A tenant gets an object's datasets for its own locale or, if there are none, those for its language. */
function activeFeeds({ feeds }: Catalog, env: Env, locale: string): Set<Feed> {
  const normal = (tag: string): string => tag.toLowerCase().replaceAll('_', '-')
  const parts = normal(locale).split('-')
  const wanted = parts.map((_, at) => parts.slice(0, parts.length - at).join('-'))
  const speaks = (feed: Feed, tag: string | undefined): boolean =>
    feed.dataset.locales.some((own) => normal(own) === tag)
  const byObject = groupBy(
    feeds.filter(({ dataset }) => dataset.env.includes(env)),
    (feed) => feed.table,
  )
  return new Set(
    [...byObject.values()].flatMap((siblings) => {
      const best = wanted.find((tag) => siblings.some((feed) => speaks(feed, tag)))
      return siblings.filter((feed) => feed.dataset.locales.length === 0 || speaks(feed, best))
    }),
  )
}
