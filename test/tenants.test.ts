import { existsSync } from 'node:fs'
import Database from 'better-sqlite3'
import { appPool, counting } from './support/databases.js'
import { dataset, object, pack, seeds, statuses } from './support/packages.js'
import {
  beyondMysql,
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isMysql,
  isSqlite,
  it,
  onPostgres,
  onSqlite,
  SERIAL,
} from './support/suite.js'

const ledger = (table) => either({ sqlite: `seedkeep_${table}`, postgres: `seedkeep.${table}` })
const states = async (site) =>
  Object.fromEntries(
    (await site.status()).packages[0].tenants.map(({ tenant, state, version }) => [tenant, `${state} ${version}`]),
  )

describe('tenants', () => {
  it('start with a default one, unless there are others or the settings say no', async ({ open, column }) => {
    const none = await open({ defaultTenant: null })
    expect(codes((await none.apply(statuses({ Open: {} }))).warnings)).toEqual(['NO_TENANTS'])
    const site = await open()
    await site.apply()
    await site.addTenant(7)
    expect((await site.tenants()).map(({ id }) => id)).toEqual(['7', 'default'])
    expect(await column`select organization_id from status order by 1`).toEqual(['7', 'default'])
  })

  it('are seeded from the ledger, with no package file, and only once', async ({ site, open, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    const other = await open()
    expect(counts(await other.addTenant('acme'))).toEqual({ inserted: 1 })
    expect(await other.addTenant('acme')).toMatchObject({ changed: false })
    expect(await column`select color from status where organization_id = 'acme'`).toEqual(['red'])
  })

  it('keep their data until a run covers them, while new ones get the installed version', async ({ site, column }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await site.apply(statuses({ Open: { color: 'red' } }, {}, '1.0.0'))
    await site.apply(statuses({ Open: { color: 'green' } }, {}, '2.0.0'), { tenants: ['a'] })
    await site.apply(statuses({ Open: { color: 'blue' } }, {}, '3.0.0'), { tenants: [] })
    await site.addTenant('c')
    expect(await states(site)).toEqual({ a: 'lagging 2.0.0', b: 'lagging 1.0.0', c: 'current 3.0.0' })
    await site.apply()
    expect(await column`select color from status`).toEqual(['blue', 'blue', 'blue'])
    expect(await column(`select version from ${ledger('release')}`)).toEqual(['3.0.0'])
  })

  it('must be known, and options must be spelled right', async ({ site }) => {
    await site.addTenant('acme')
    expect((await failure(site.apply(statuses({}), { tenants: ['acne'] }))).problems).toMatchObject([
      { code: 'UNKNOWN_TENANT', hint: 'Did you mean "acme"?' },
    ])
    expect((await failure(site.apply(statuses({}), { dryrun: true }))).problems).toMatchObject([
      { code: 'INVALID_REQUEST', hint: 'Did you mean "dryRun"?' },
    ])
    expect((await failure(site.addTenant(''))).code).toBe('INVALID_REQUEST')
    expect((await site.status()).packages).toEqual([])
  })
})

describe('a tenant that fails', () => {
  const version = (records, more = {}) =>
    pack({
      version: `${Object.keys(records).length}.0.0`,
      objects: [object('status', { name: 'text', code: { type: 'text', unique: true }, color: 'text', ...more })],
      data: [dataset('status', records)],
    })
  const v2 = { Open: { code: 'o', color: 'blue' }, Done: { code: 'd' } }

  it('stays as it was, is named with the row, and holds up no other', async ({ site, sql, column }) => {
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    await site.apply(version({ Open: { code: 'o', color: 'red' } }))
    await sql`insert into status (id, organization_id, name, code) values ('own', 'b', 'Draft', 'd')`
    const plan = await site.apply(version(v2), { dryRun: true })
    const report = await site.apply(version(v2))
    expect(report).toMatchObject({ ok: false, totals: plan.totals, failures: plan.failures })
    expect(report.failures).toMatchObject([
      { tenant: 'b', error: { code: 'UNIQUE_VIOLATION', key: 'Done', message: expect.stringContaining('row "own"') } },
    ])
    expect(await column`select color from status where name = 'Open' order by organization_id`).toEqual([
      'blue',
      'red',
      'blue',
    ])
    expect(await states(site)).toEqual({ a: 'current 2.0.0', b: 'failed 1.0.0', c: 'current 2.0.0' })

    await sql`update status set code = 'x' where id = 'own'`
    expect(counts(await site.apply(version(v2)))).toEqual({ inserted: 1, updated: 1, unchanged: 4 })
    expect((await states(site)).b).toBe('current 2.0.0')
  })

  beyondMysql('takes the schema back with it when it is the only one', async ({ site, sql }) => {
    await site.apply(version({ Open: { code: 'o' } }))
    await sql`insert into status (id, organization_id, code) values ('own', 'default', 'd')`
    expect(await site.apply(version(v2, { extra: 'text' }))).toMatchObject({ ok: false, changed: false })
    expect((await sql`select * from status`)[0]).not.toHaveProperty('extra')
    expect((await site.status()).packages).toMatchObject([{ version: '1.0.0', counts: { failed: 1 } }])
  })

  it('makes addTenant throw, and is not recorded', async ({ site, sql }) => {
    await site.apply(version(v2))
    await sql`insert into status (id, organization_id, code) values ('own', 'new', 'd')`
    expect((await failure(site.addTenant('new'))).code).toBe('TENANT_FAILED')
    expect(await site.tenants()).toHaveLength(1)
  })
})

describe('ifNewer', () => {
  it('turns away a lower version and a superseded content, and lets a new content through', async ({
    site,
    column,
  }) => {
    const version = (color, number = '2.0.0') => statuses({ Open: { color } }, {}, number)
    await site.apply(version('red'))
    await site.apply(version('green'), { ifNewer: true })
    for (const old of [version('red'), version('blue', '1.9.0')]) {
      expect(await site.apply(old, { ifNewer: true })).toMatchObject({
        ok: true,
        changed: false,
        warnings: [{ code: 'NOT_NEWER' }],
      })
    }
    expect(await column`select color from status`).toEqual(['green'])
  })
})

describe('the ledger', () => {
  it('is refused in a format that this code cannot read', async ({ site, open, sql }) => {
    await site.apply(statuses({ Open: {} }))
    await sql(`update ${ledger('site')} set format = 99`)
    for (const attempt of [site.apply(), site.addTenant('a'), (await open()).status()].map(failure)) {
      expect(await attempt).toMatchObject({ code: 'LEDGER_UNREADABLE', message: expect.stringContaining('format 99') })
    }
  })

  it.for([
    'delete from site',
    "update site set state = '{', revision = 'x'",
    'delete from release',
    "update entry set detail = '{'",
    'drop table entry',
  ])('stops the run after: %s', async (damage, { site, open, sql, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    await sql(damage.replace(/site|release|entry/, ledger))
    expect((await failure((await open()).apply(statuses({ Open: { color: 'blue' } })))).code).toBe('LEDGER_UNREADABLE')
    expect(await column`select color from status`).toEqual(['red'])
  })

  it('holds no shipped value per tenant', async ({ site, column }) => {
    await site.apply(statuses({ Open: { color: 'red' }, Dropped: { color: 'red' } }))
    await site.apply(statuses({ Open: { color: 'blue' } }))
    expect(await column(`select detail from ${ledger('entry')}`)).toEqual([null, null])
  })
})

describe('size', () => {
  it('installs, updates and removes 4,000 records of 10 columns', async ({ site, column }) => {
    const columns = Array.from({ length: 9 }, (_, at) => `c${at}`)
    const objects = [object('wide', { name: 'text', ...Object.fromEntries(columns.map((name) => [name, 'text'])) })]
    const version = (count, value) =>
      pack({
        objects,
        data: [
          dataset(
            'wide',
            Array.from({ length: count }, (_, at) => ({
              name: `r${at}`,
              ...Object.fromEntries(columns.map((name) => [name, value])),
            })),
            { onRemove: 'delete' },
          ),
        ],
      })
    const report = await site.apply(version(4000, 'a'))
    expect(counts(report)).toEqual({ inserted: 4000 })
    expect(report.datasets[0].keys.inserted).toHaveLength(20)
    expect(counts(await site.apply(version(4000, 'b')))).toEqual({ updated: 4000 })
    expect(await column`select count(*) from wide where c8 = 'b'`).toEqual([4000])
    expect(counts(await site.apply(version(0, 'b')))).toEqual({ removed: 4000 })
    expect(await column`select count(*) from wide`).toEqual([0])
  })

  it('sends as many statements for 40 tenants as for 2', async ({ db, open }) => {
    const { database, sent, close } = counting(db.url)
    const site = await open({ database })
    const measure = async (tenants, color) => {
      for (let at = 0; at < tenants; at++) await site.addTenant(`t${at}`)
      const apply = () => site.apply(statuses({ Open: { color }, Done: {} }))
      return { upgrade: await sent(apply), nothingNew: await sent(apply) }
    }
    await measure(2, 'red')
    const [few, many] = [await measure(2, 'green'), await measure(40, 'blue')]
    expect(many).toEqual(few)
    expect(many.nothingNew).toBeLessThanOrEqual(isMysql ? 11 : 8)
    await close()
  })

  it.for(['text', 'integer'])(
    'claims 5,000 rows with %s ids in as many statements as 500',
    async (type, { db, open, column }) => {
      await db.exec(
        `create table note (id ${type === 'text' ? 'text primary key' : SERIAL}, organization_id text, name text, owner_id ${type})`,
      )
      const { database, sent, close } = counting(db.url)
      const site = await open({ database })
      const claiming = async (tenant, length) => {
        await site.addTenant(tenant)
        await site.apply(
          seeds(
            dataset(
              'note',
              Array.from({ length }, (_, at) => ({ name: `n${at}` })),
            ),
          ),
          { tenants: [tenant] },
        )
        return sent(() => site.claim(7, { tenants: [tenant] }))
      }
      const few = await claiming('few', 500)
      expect(await claiming('many', 5000)).toBeLessThanOrEqual(few + 1)
      expect(await column`select count(*) from note where owner_id = '7'`).toEqual([5500])
      await close()
    },
  )
})

describe('connections', () => {
  onSqlite('a dry run and the reads create no file', async ({ site, db }) => {
    expect(counts(await site.apply(statuses({ Open: {} }), { dryRun: true }))).toEqual({ inserted: 1 })
    expect([await site.tenants(), (await site.status()).packages]).toEqual([[], []])
    expect(existsSync(db.url)).toBe(false)
  })

  it("close leaves the caller's own connection open, and later calls are refused", async ({ db, open }) => {
    const database = isSqlite ? new Database(db.url) : appPool(db.url)
    const site = await open({ database })
    const applying = site.apply(statuses({ Open: {} }))
    await site.close()
    expect((await applying).ok).toBe(true)
    expect((await failure(site.status())).code).toBe('SITE_CLOSED')
    expect(
      await either({
        sqlite: () => database.prepare('select name from status').all(),
        postgres: async () => (await database.query('select name from status')).rows,
        mysql: async () => (await database.query('select name from status'))[0],
      })(),
    ).toEqual([{ name: 'Open' }])
    await (isSqlite ? database.close() : database.end())
  })

  onPostgres('a server that cannot be used gives an error with no password', async ({ db, open }) => {
    const url = Object.assign(new URL(db.url), { pathname: 'no_such_database', password: 'hush-hush' }).href
    const error = await failure((await open({ database: url })).status())
    expect(error.code).toBe('DATABASE_UNAVAILABLE')
    expect(JSON.stringify([error, error.stack])).not.toContain('hush-hush')
  })

  it('bad settings are reported all at once', async ({ open }) => {
    const error = await failure(open({ env: 'production', tenantColum: 'x', tables: { role: { softdelete: 'x' } } }))
    expect(error.problems.map(({ hint }) => hint).sort()).toEqual([
      'Did you mean "prod"?',
      'Did you mean "softDelete"?',
      'Did you mean "tenantColumn"?',
    ])
    expect((await failure(open({ database: 'mssql://root:hush@localhost/app' }))).message).not.toContain('hush')
  })
})
