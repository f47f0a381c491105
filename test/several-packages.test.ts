import { join } from 'node:path'
import { dataset, lookup, object } from './support/packages.js'
import { codes, counts, describe, expect, failure, it, itWithRealData, REAL_DATA } from './support/suite.js'

const core = (version = '1.0.0', fields = {}) => ({
  id: 'core',
  version,
  objects: [object('account', { name: 'text', ...fields })],
  data: [dataset('account', { Acme: {} })],
})
const orders = (fields = { credit: 'number' }) => ({
  id: 'orders',
  version: '1.0.0',
  dependencies: { core: '^1.0.0' },
  objects: [object('sale', { name: 'text', account: lookup('account') })],
  objectExtensions: [{ extend: 'account', fields: object('', fields).fields }],
  data: [dataset('sale', { S1: { account: 'Acme' } })],
})
const alone = ({ id, version, dependencies, ...collections }) => ({
  manifest: { id, version, dependencies },
  ...collections,
})

/** As ObjectStack builds it: everything again at the top level. */
const artifact = (bodies, more = {}) => ({
  manifest: { id: 'core', version: '1.0.0' },
  packages: bodies.map((manifest) => ({ manifest })),
  objects: [...bodies.flatMap(({ objects }) => objects), ...(more.objects ?? [])],
  objectExtensions: bodies.flatMap(({ objectExtensions = [] }) => objectExtensions),
  data: [...bodies.flatMap(({ data }) => data), ...(more.data ?? [])],
})

describe('an artifact with several packages', () => {
  it('installs each under its own id, in order, in one run, with links and extensions across them', async ({
    site,
    sql,
  }) => {
    const both = artifact([orders(), core()], {
      objects: [object('extra', { name: 'text' })],
      data: [dataset('extra', { E: {} })],
    })
    expect(counts(await site.apply(both, { dryRun: true }))).toEqual({ inserted: 3 })
    const report = await site.apply(both)
    expect(report.datasets.map(({ package: id, object }) => `${id}.${object}`)).toEqual([
      'core.account',
      'core.extra',
      'orders.sale',
    ])
    expect(await site.history()).toMatchObject([{ packages: [{ id: 'core' }, { id: 'orders' }] }])
    expect(await sql`select a.name, credit from sale s join account a on a.id = s.account`).toEqual([
      { name: 'Acme', credit: null },
    ])
    expect((await site.apply(both)).changed).toBe(false)
    expect(counts(await site.addTenant('late'))).toEqual({ inserted: 3 })
  })

  itWithRealData("takes ObjectStack's own shape", async ({ site }) => {
    const report = await site.apply(join(REAL_DATA, 'objectstack/multi-package-shape.json'))
    expect([report.packages.map(({ id }) => id), counts(report)]).toEqual([
      ['com.example.multi.core', 'com.example.multi.orders'],
      { inserted: 3 },
    ])
  })

  it('names the place of a fault inside a body', async ({ site }) => {
    const faulty = { ...orders(), data: [dataset('sale', { S1: { acount: 'Acme' } })] }
    expect((await failure(site.apply(artifact([core(), faulty])))).problems).toMatchObject([
      { path: 'packages[1].manifest.data[0].records[0]', field: 'acount' },
    ])
  })
})

describe('packages that are installed one by one', () => {
  it('must have their dependencies, and keep them', async ({ site }) => {
    expect(codes((await failure(site.apply(alone(orders())))).problems)).toContain('UNMET_DEPENDENCY')
    await site.apply(alone(core()))
    await site.apply(alone(orders()))
    expect((await failure(site.apply(alone(core('2.0.0'))))).message).toContain(
      '"orders" needs "core" ^1.0.0, but its version would be 2.0.0',
    )
    expect((await failure(site.uninstall('core'))).code).toBe('PACKAGE_NEEDED')
    await site.uninstall('orders')
    await site.uninstall('core')
  })

  it("keep each other's fields, and evolve their own", async ({ site, sql }) => {
    await site.apply(alone(core()))
    expect((await site.apply(alone(orders()))).plan.fields.added).toMatchObject([
      { object: 'account', field: 'credit' },
    ])
    await sql`update account set credit = 5`
    expect((await site.apply(alone(core('1.1.0', { city: 'text' })))).hazards).toEqual([])
    expect((await failure(site.apply(alone(orders({ allowance: 'number' }))))).hazards).toMatchObject([
      { kind: 'suspected_rename' },
    ])
    await site.apply(alone(orders({ allowance: { type: 'number', renamedFrom: 'credit' } })))
    expect(await sql`select city, allowance from account`).toEqual([{ city: null, allowance: 5 }])
    expect((await site.apply()).changed).toBe(false)
  })
})
