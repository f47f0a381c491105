/** Fields may be given as just their type. */
export function object(name, fields, more = {}) {
  const definitions = Object.entries(fields).map(([field, type]) => [field, typeof type === 'string' ? { type } : type])
  return { name, fields: Object.fromEntries(definitions), ...more }
}

export const lookup = (reference, more = {}) => ({ type: 'lookup', reference, ...more })
export const cel = (source) => ({ dialect: 'cel', source })

export function pack({ id = 'app', version = '1.0.0', ...collections }) {
  return { manifest: { id, version }, ...collections }
}

/** Records may be given as `{ name: otherFields }`. The mode is merge unless said. */
export function dataset(object, records, more = {}) {
  const list = Array.isArray(records) ? records : Object.entries(records).map(([name, fields]) => ({ name, ...fields }))
  return { object, mode: 'merge', records: list, ...more }
}

export const STATUS = object('status', {
  name: 'text',
  label: 'text',
  color: 'text',
  rate: 'number',
  active: 'boolean',
})
export const TICKET = object('ticket', {
  name: 'text',
  note: 'text',
  status: lookup('status'),
  watchers: lookup('status', { multiple: true }),
})

export function statuses(records, more = {}, version = undefined) {
  return pack({ version, objects: [STATUS], data: [dataset('status', records, more)] })
}

export function helpdesk(statusRecords, ticketRecords, { status = {}, ticket = {} } = {}) {
  return pack({
    objects: [STATUS, TICKET],
    data: [dataset('ticket', ticketRecords, ticket), dataset('status', statusRecords, status)],
  })
}

/** A package for tables that the app has already. */
export const seeds = (...data) => pack({ data })
