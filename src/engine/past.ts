import { NO_SLOT, type ShippedRecord } from '../catalog/catalog.js'
import { compile } from '../catalog/compile.js'
import { succeed } from '../catalog/succession.js'
import { getOrAdd } from '../collections.js'
import type { ResolvedSettings } from '../settings.js'
import type { Past } from './batch/adopt.js'
import type { Subject } from './plan/packages.js'
import type { Prepared } from './plan/target.js'
import type { Intent } from './request.js'

/** Lines the past versions up with the installed one, going back from the newest, so that their records share its slots. */
export function pastOf(
  { subjects, tables }: Prepared,
  { versions, missing }: Intent & { kind: 'adopt' },
  { env }: ResolvedSettings,
): Past {
  const records = new Map<number, ShippedRecord[]>()
  const appearances = new Map<number, number>()
  let later = (subjects[0] as Subject).release.catalog
  let unknown = NO_SLOT
  for (const { definition } of versions.toReversed()) {
    const { catalog } = compile(definition, tables.since(tables.changeCounts()))
    succeed(catalog, later, () => --unknown)
    const shipped = catalog.feeds.filter(({ dataset }) => dataset.env.includes(env)).flatMap((feed) => feed.records)
    for (const record of shipped) getOrAdd(records, record.identity.slot, () => []).push(record)
    for (const slot of new Set(shipped.map(({ identity }) => identity.slot)))
      appearances.set(slot, (appearances.get(slot) ?? 0) + 1)
    later = catalog
  }
  return {
    versions: records,
    missing,
    isInEveryVersion: ({ identity }) => appearances.get(identity.slot) === versions.length,
  }
}
