export type Cell = string | number | boolean
export type Records = Record<ObjectName, Record<string, Cell>[]>
export type ObjectName = keyof typeof OBJECTS

/** Two objects of eight fields. Each is keyed by its first field, which is unique per tenant. */
export const OBJECTS = {
  account: {
    name: 'text',
    industry: 'text',
    city: 'text',
    website: 'text',
    notes: 'text',
    employees: 'number',
    revenue: 'number',
    active: 'boolean',
  },
  contact: {
    email: 'text',
    first_name: 'text',
    last_name: 'text',
    title: 'text',
    phone: 'text',
    score: 'number',
    subscribed: 'boolean',
    account: 'lookup',
  },
}

export const OBJECT_NAMES = Object.keys(OBJECTS) as ObjectName[]
export const fieldsOf = (object: ObjectName): string[] => Object.keys(OBJECTS[object])
export const keyOf = (object: ObjectName): string => fieldsOf(object)[0] as string

const CONTACTS_PER_ACCOUNT = 4
const digits = (number: number): string => String(number).padStart(7, '0')

export function tenantIds(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `org_${digits(at)}`)
}

/** Version 2 changes the title of one contact. */
export function recordsFor(rows: number, version = 1): Records {
  const accounts = rows / (1 + CONTACTS_PER_ACCOUNT)
  return {
    account: Array.from({ length: accounts }, (_, at) => ({
      name: `Account ${digits(at)}`,
      industry: `Industry ${at % 20}`,
      city: `City ${at % 300}`,
      website: `https://account${at}.example.com`,
      notes: `Sample account ${at} that comes with the application`,
      employees: (at * 13) % 5000,
      revenue: at * 10 + 0.5,
      active: at % 3 !== 0,
    })),
    contact: Array.from({ length: rows - accounts }, (_, at) => ({
      email: `c${digits(at)}@example.com`,
      first_name: `First${at % 500}`,
      last_name: `Last${at}`,
      title: at === 0 ? `Title of version ${version}` : `Title ${at % 40}`,
      phone: `+1-555-${digits(at)}`,
      score: at % 100,
      subscribed: at % 2 === 1,
      account: `Account ${digits(Math.floor(at / CONTACTS_PER_ACCOUNT))}`,
    })),
  }
}

export function objectDefinition(name: ObjectName): { name: string; fields: Record<string, object> } {
  const fields = Object.entries(OBJECTS[name]).map(([field, type], at) => [
    field,
    { type, ...(type === 'lookup' && { reference: 'account' }), ...(at === 0 && { unique: 'organization' }) },
  ])
  return { name, fields: Object.fromEntries(fields) }
}

export function packageOf(records: Records | undefined, version = 1): object {
  return {
    manifest: { id: 'bench', version: `${version}.0.0` },
    objects: OBJECT_NAMES.map(objectDefinition),
    data: OBJECT_NAMES.map((object) => ({
      object,
      externalId: keyOf(object),
      mode: 'merge',
      records: records?.[object] ?? [],
    })),
  }
}
