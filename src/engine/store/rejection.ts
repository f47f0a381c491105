import { quotedLabel } from '../../errors/wording.js'
import { problemAtRow, type Write } from '../../merge/changes.js'
import { TenantFailure } from '../../merge/facts.js'
import { areReal, rowId, type Value, type Values } from '../../table/table.js'

export function real(values: Values): readonly (Value | undefined)[] {
  if (areReal(values)) return values
  throw new TypeError('An id that is not known yet cannot be written.')
}

/** The database's reason may quote a value, so secrets are blanked. */
export function rejection(change: Write, reason: string): TenantFailure {
  const { table } = change
  const [row, values] = ['row' in change ? change.row : undefined, 'values' in change ? change.values : undefined]
  const secrets = table.secrets.flatMap((column) => [values?.[column], row?.[column]]).filter((secret) => secret)
  const told = secrets.reduce<string>((text, secret) => text.replaceAll(String(secret), '***'), reason)
  const message = `the database rejects ${row ? `the change to row ${quotedLabel(String(rowId(table, row)))}` : 'the row'}: ${told}`
  return new TenantFailure(problemAtRow(change, { code: 'ROW_REJECTED', message }))
}
