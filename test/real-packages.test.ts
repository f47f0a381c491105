import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { loadPackage } from 'seedkeep'
import {
  counts,
  describe,
  expect,
  failure,
  hasRealData,
  itAtLengthWithRealData as it,
  REAL_DATA,
} from './support/suite.js'

const path = (name) => join(REAL_DATA, 'objectstack', name)
const read = (name) => JSON.parse(readFileSync(path(name), 'utf8'))
const expected = hasRealData ? read('expected.json') : { chains: { 'real packages': ['each real package'] } }

const REFUSED = {
  'crm-20260215.json': { code: 'UNKNOWN_COLUMN', object: 'lead', field: 'source', path: 'data[2].records[0]' },
  'hotcrm-20260201.json': { code: 'INVALID_SHAPE', object: 'lead', field: 'owner', message: '"type" is missing' },
}

describe('real ObjectStack packages', () => {
  const files = Object.values(expected.chains).flat()

  it.for(files.filter((name) => !REFUSED[name]))(
    '%s installs with its row counts, and a second run writes no row',
    async (name, { site, sql }) => {
      const { datasets, rowsForUndeclaredObjects } = expected.files[name]
      const landing = datasets.filter(({ object }) => !rowsForUndeclaredObjects[object])
      const tables = async () => {
        const all = []
        for (const { object } of landing) all.push(await sql(`select * from "${object}" order by id`))
        return all
      }
      expect((await site.apply(await loadPackage(path(name)))).ok).toBe(true)
      const rows = await tables()
      expect(rows.map(({ length }) => length)).toEqual(landing.map((dataset) => dataset.rows))
      expect(await site.apply(path(name))).toMatchObject({ changed: false, totals: { unchanged: rows.flat().length } })
      expect(await tables()).toEqual(rows)
    },
  )

  it.for(Object.entries(REFUSED))('%s is refused, with the exact place', async ([name, problem], { site }) => {
    expect((await failure(site.apply(path(name)))).problems).toContainEqual(
      expect.objectContaining({ ...problem, file: path(name) }),
    )
  })

  it('the CRM upgrades for three tenants, and keeps what they did', async ({ cli, sql, column }) => {
    await cli('tenant', 'add', 'a', 'b', 'c')
    await cli('apply', path('crm-20260509.json'), '--mode', 'merge')
    const [before, after] = ['crm-20260509.json', 'crm-20260518.json'].map((name) =>
      Object.fromEntries(read(name).data.map(({ object, records }) => [object, records])),
    )
    const [{ name }, { email }] = [before.account[0], before.contact[0]]
    await sql`update account set name = 'Our best customer' where organization_id = 'a' and name = ${name}`
    await sql`delete from contact where organization_id = 'b' and email = ${email}`

    const report = (await cli('apply', path('crm-20260518.json'), '--json')).json()
    expect(counts(report)).toMatchObject({ inserted: 3 * 105 })
    expect(report.totals.overwritten).toBe(0)
    expect(await column`select organization_id from account where name = ${name} order by 1`).toEqual(['b', 'c'])
    expect(await column`select count(*) from account where organization_id = 'a'`).toEqual([after.account.length])
    expect(await column`select organization_id from contact where email = ${email} order by 1`).toEqual(['a', 'c'])

    const changes = read('crm-20260518.json').data.flatMap(({ object, externalId, records }) =>
      records.flatMap((record) => {
        const old = before[object]?.find((other) => other[externalId] === record[externalId])
        const changed = Object.entries(record).filter(
          ([field, value]) => old && typeof value !== 'object' && value !== old[field],
        )
        return changed.map(([field, value]) => ({ object, externalId, key: record[externalId], field, value }))
      }),
    )
    expect(changes.length).toBeGreaterThan(0)
    for (const { object, externalId, key, field, value } of changes) {
      const [row] = await sql(
        `select "${field}" as value from "${object}" where organization_id = 'c' and "${externalId}" = '${key.replaceAll("'", "''")}'`,
      )
      expect(row.value).toBe(typeof value === 'boolean' ? Number(value) : value)
    }
  })

  it.for(Object.keys(expected.chains))(
    '%s upgrades along its whole chain, with an edit and a deletion intact',
    async (id, { site, sql }) => {
      const marks = new Map()
      for (const name of expected.chains[id].filter((name) => !REFUSED[name])) {
        const plan = await site.apply(path(name), { dryRun: true, mode: 'merge' })
        const report = await site.apply(path(name), { mode: 'merge', confirm: plan.token })
        expect(report).toMatchObject({ ok: true, totals: { ...plan.totals, overwritten: 0 } })
        for (const [object, { field, edited, key, deleted }] of marks) {
          expect(await sql(`select id from "${object}" where "${field}" = 'my own words'`)).toEqual([{ id: edited }])
          expect(
            (await sql(`select * from "${object}"`)).filter((row) => key.every((part) => row[part] === deleted[part])),
          ).toEqual([])
        }
        const { objects, data = [] } = read(name)
        for (const { name: object, fields } of objects.filter(({ name, external }) => !external && !marks.has(name))) {
          const shipped = data.find((dataset) => dataset.object === object)
          const field = Object.keys(fields).findLast(
            (field) => /^text/.test(fields[field].type) && (shipped?.records[0][field] ?? !shipped),
          )
          const key = shipped?.mode === 'insert' ? ['team', 'project'] : [shipped?.externalId ?? 'id'].flat()
          if (!field) continue
          if (data.length === 0)
            await sql(`insert into "${object}" (id, organization_id) values ('1', 'default'), ('2', 'default')`)
          const [edited, deleted] = await sql(`select * from "${object}" order by "${key[0]}"`)
          if (!deleted) continue
          await sql(`update "${object}" set "${field}" = 'my own words' where id = '${edited.id}'`)
          await sql(`delete from "${object}" where id = '${deleted.id}'`)
          marks.set(object, { field, edited: edited.id, key, deleted })
        }
      }
      expect(marks.size).toBeGreaterThan(0)
    },
  )
})
