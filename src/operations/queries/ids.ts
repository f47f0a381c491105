import type { Key } from '../../catalog/keys.js'
import type { Context } from '../../engine/context.js'
import { select, selectIfShipped } from '../selection.js'
import { Inspection } from './inspect.js'

/** The id of a record's row, or null if it has none: it was deleted, or never landed. */
export function idOf(context: Context, object: string, key: Key, tenant: string | undefined): Promise<string | null> {
  return context.database.read(async (session) => {
    const inspection = await Inspection.open(session, context, tenant)
    const { includes } = selectIfShipped(inspection.prepared, { object, key }) ?? { includes: () => false }
    for await (const { landings } of inspection.shares(inspection.whoseRecords(includes), includes)) {
      const id = landings.find(({ presence }) => presence === 'present')?.entry?.row
      if (id) return id
    }
    return null
  })
}

/** The ids of the rows that Seedkeep inserted and that are still there: one tenant's or, with none named, everyone's. */
export function seededRecordIds(context: Context, object: string, tenant: string | undefined): Promise<string[]> {
  return context.database.read(async (session) => {
    const inspection = await Inspection.open(session, context, tenant)
    const { table, includes } = select(inspection.prepared, { object })
    const { tenants, global } = inspection.roster
    const ids: string[] = []
    for await (const { landings } of inspection.shares(
      tenant === undefined || table?.tenancy.by === 'nothing' ? [global, ...tenants] : tenants,
      includes,
    )) {
      for (const { presence, entry } of landings)
        if (presence === 'present' && entry?.status === 'seeded' && entry.row) ids.push(entry.row)
    }
    return ids
  })
}
