import assert from 'node:assert/strict'
import { connected, type Target } from './databases.js'
import { fieldsOf, keyOf, OBJECT_NAMES, OBJECTS, type Records } from './workload.js'

/** Throws unless each tenant has exactly one row for each record, with all its values and a link within the tenant. */
export function checkRows(target: Target, records: Records, tenants: number, who: string): Promise<void> {
  return connected(target, async ({ query }) => {
    for (const object of OBJECT_NAMES) {
      const columns = fieldsOf(object).map((field) => (field === 'account' ? 'a.name' : `t.${field}`))
      const join =
        object === 'contact' ? 'left join account a on a.id = t.account and a.organization_id = t.organization_id' : ''
      const groups = await query(
        `select ${columns.map((column, at) => `${column} as ${fieldsOf(object)[at]}`)},
           count(*) as copies, count(distinct t.organization_id) as tenants
         from ${object} t ${join} group by ${columns}`,
      )
      assert.equal(groups.length, records[object].length, `${who}: the different rows of ${object}`)
      const byKey = new Map(groups.map((group) => [group[keyOf(object)], group]))
      for (const record of records[object]) {
        const group = byKey.get(record[keyOf(object)]) ?? {}
        const stored = Object.entries(OBJECTS[object]).map(([field, type]) => {
          return [
            field,
            type === 'number' ? Number(group[field]) : type === 'boolean' ? Boolean(group[field]) : group[field],
          ]
        })
        assert.deepEqual(
          [Object.fromEntries(stored), Number(group.copies), Number(group.tenants)],
          [record, tenants, tenants],
          `${who}: ${object} ${record[keyOf(object)]} is not as shipped`,
        )
      }
    }
  })
}
