import { v7 as timeOrderedUuid } from 'uuid'
import type { Connection, Target } from '../databases.js'
import { type Cell, fieldsOf, keyOf, OBJECT_NAMES, type ObjectName, type Records } from '../workload.js'
import type { Contender } from './contender.js'
import { createTables } from './seedkeep.js'

const columnsOf = (object: ObjectName): string[] => [
  'id',
  'organization_id',
  'created_at',
  'updated_at',
  ...fieldsOf(object),
]

function rowsOf(object: ObjectName, records: Records, tenant: string, accountIds: Map<Cell, Cell>): Cell[][] {
  const [fields, now] = [fieldsOf(object), new Date().toISOString()]
  return records[object].map((record) => {
    const row: Cell[] = [timeOrderedUuid(), tenant, now, now]
    for (const field of fields)
      row.push((field === 'account' ? accountIds.get(record[field] ?? '') : record[field]) ?? '')
    if (object === 'account') accountIds.set(record.name ?? '', row[0] ?? '')
    return row
  })
}

/** All tenants in one transaction: COPY on PostgreSQL, multi-row inserts on MySQL, and one prepared insert on SQLite. The change is one blind update. */
export const floor: Contender = {
  name: 'floor',
  prepare: createTables,
  async start(target, tenants) {
    const { query, load, close } = await target.connect()
    return {
      close,
      async load(records, version) {
        if (version > 1) {
          const [{ email, title } = {}] = records.contact
          const update =
            'update contact set title = ?, updated_at = ? where email = ? and organization_id in (select id from org)'
          return query(update, [title ?? '', new Date().toISOString(), email ?? ''])
        }
        const accountIds = tenants.map(() => new Map<Cell, Cell>())
        await query('begin')
        for (const object of OBJECT_NAMES) {
          const rows = tenants.flatMap((tenant, at) => rowsOf(object, records, tenant, accountIds[at] ?? new Map()))
          await load(object, columnsOf(object), rows)
        }
        await query('commit')
      },
    }
  },
}

function upsertSql({ name }: Target, object: ObjectName): string {
  const changed = ['updated_at', ...fieldsOf(object).slice(1)]
  const otherwise =
    name === 'MariaDB'
      ? `on duplicate key update ${changed.map((column) => `${column} = values(${column})`)}`
      : `on conflict (organization_id, ${keyOf(object)}) do update set ${changed.map((column) => `${column} = excluded.${column}`)}`
  return `insert into ${object} (${columnsOf(object)}) values (${columnsOf(object).map(() => '?')}) ${otherwise}`
}

/** One transaction, and a prepared upsert for each record. */
export async function upsertTenant(
  target: Target,
  { query, each }: Connection,
  records: Records,
  tenant: string,
): Promise<void> {
  await query('begin')
  await each(upsertSql(target, 'account'), rowsOf('account', records, tenant, new Map()))
  const accounts = await query('select name, id from account where organization_id = ?', [tenant])
  const accountIds = new Map(accounts.map(({ name, id }) => [name as Cell, id as Cell]))
  await each(upsertSql(target, 'contact'), rowsOf('contact', records, tenant, accountIds))
  await query('commit')
}

export const handLoop: Contender = {
  name: 'hand loop',
  prepare: createTables,
  async start(target, tenants) {
    const connection = await target.connect()
    return {
      close: connection.close,
      async load(records) {
        for (const tenant of tenants) await upsertTenant(target, connection, records, tenant)
      },
    }
  },
}
