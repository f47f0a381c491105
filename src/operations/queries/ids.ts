import type { Key } from '../../catalog/keys.js'
import type { Context } from '../../engine/context.js'
import type { RowFacts } from '../../merge/facts.js'
import { select, selectIfShipped } from '../selection.js'
import { factsOf, idOfRow, inspect, scopesWith } from './inspect.js'
import { knownId, remember } from './known-ids.js'

/** The id of a record's row, or null if it has none: it was deleted, or never landed. */
export async function idOf(
  context: Context,
  object: string,
  key: Key,
  tenant: string | undefined,
): Promise<string | null> {
  const query = { object, key, tenant }
  const known = await knownId(context, query)
  if (known !== undefined) return known
  return inspect(context, tenant, async (inspection) => {
    const { includes } = selectIfShipped(inspection.target, { object, key }) ?? { includes: () => false }
    let present: RowFacts | undefined
    for await (const { rows } of factsOf(inspection, scopesWith(inspection, includes), includes))
      present ??= rows.find(({ presence }) => presence === 'present')
    await remember(inspection.session, context, inspection.target, query)
    return present ? idOfRow(present) : null
  })
}

/** The ids of the rows that Seedkeep inserted and that are still there: one tenant's or, with none named, everyone's. */
export function seededRecordIds(context: Context, object: string, tenant: string | undefined): Promise<string[]> {
  return inspect(context, tenant, async (inspection) => {
    const { target, tenants, global } = inspection
    const { table, includes } = select(target, { object })
    const scopes = tenant === undefined || table?.tenancy.by === 'nothing' ? [global, ...tenants] : tenants
    const ids: string[] = []
    for await (const { rows } of factsOf(inspection, scopes, includes))
      for (const one of rows)
        if (one.presence === 'present' && one.entry?.status === 'seeded') ids.push(idOfRow(one) as string)
    return ids
  })
}
