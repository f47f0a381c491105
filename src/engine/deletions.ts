import { quotedKey } from '../catalog/keys.js'
import type { Hazard } from '../errors/hazard.js'
import { count, figure, quoted } from '../errors/wording.js'
import { GLOBAL } from '../ledger/tables.js'
import type { CustomersRow, NamedRow } from './handoff.js'
import { SAMPLES } from './report/tally.js'

const NAMED_IN_MESSAGE = 5

export function withoutName([object, tenant, id]: NamedRow): CustomersRow {
  return [object, tenant, id]
}

/**
 * The hazard of deleting customers' rows of one table. A row that is no record's is named by its id, since its key is
 * customer data.
 */
export function deletionHazard(object: string, rows: readonly NamedRow[]): Hazard {
  const sample = rows.slice(0, SAMPLES).map(([, tenant, id, name]) => ({
    tenant: tenant === GLOBAL ? null : tenant,
    ...(name?.key !== undefined && { key: name.key }),
    id: name?.hasSecretId ? '***' : String(id),
  }))
  const names = sample
    .slice(0, NAMED_IN_MESSAGE)
    .map(
      ({ tenant, key, id }) =>
        `${tenant === null ? '' : `${tenant} `}${key === undefined ? `id ${quoted(id)}` : quotedKey(key)}`,
    )
  const rest = rows.length > names.length ? `, and ${figure(rows.length - names.length)} more` : ''
  return {
    kind: 'delete_rows',
    object,
    rows: rows.length,
    message: `${count(rows.length, 'row')} of ${object} that customers made or edited would be deleted: ${names.join(', ')}${rest}`,
    sample,
  }
}
