import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { comparePackageVersions } from 'seedkeep'
import { broken, crm, infinite, risky } from './fixtures/objectstack/artifacts.js'
import { dialect } from './support/databases.js'
import { cel, dataset, lookup, object, pack, STATUS, statuses } from './support/packages.js'
import { INSTALL, startServer } from './support/server.js'
import {
  beyondMysql,
  codes,
  counts,
  describe,
  expect,
  failure,
  isPostgres,
  it,
  NOT_UNIQUE,
  once,
} from './support/suite.js'

const template = (source) => ({ dialect: 'template', source })
const POINTER = { name: 'text', kind: 'text', subject: { type: 'text', referenceVia: 'kind' } }
const ignored = ({ warnings }) => warnings.filter(({ code }) => code === 'SETTING_IGNORED')

async function withTenants(site, ...tenants) {
  for (const tenant of tenants) await site.addTenant(tenant)
}

describe("ObjectStack's settings", () => {
  once.for([
    template('Dear {{ user.name }}'),
    template('Dear {{ os.user.name }}'),
    template('Hello'),
    { ...template('Hi {{ os.org.id }}'), subject: 'Welcome' },
    { dialect: 'cron', source: '0 9 * * 1' },
  ])("leaves the app's own %j in a JSON field, and says so", async (value, { site, column }) => {
    const objects = [object('mail', { name: 'text', value: 'json' })]
    expect(ignored(await site.apply(pack({ objects, data: [dataset('mail', { A: { value } })] })))).toHaveLength(1)
    expect((await column`select value from mail`).map((text) => JSON.parse(text))).toEqual([value])
  })

  it('seeds the datasets in the manifest, once each, and names their place in an error', async ({ site, column }) => {
    const artifact = statuses({ Open: {} })
    const withData = (...data) => ({ ...artifact, manifest: { ...artifact.manifest, data } })
    expect((await failure(site.apply(withData(dataset('status', { Done: { colr: 1 } }))))).problems).toMatchObject([
      { code: 'UNKNOWN_COLUMN', path: 'manifest.data[0].records[0]' },
    ])
    expect((await failure(site.apply(withData({ object: 'status', file: 'a.csv' })))).problems).toMatchObject([
      { path: 'manifest.data[0].file' },
    ])
    const both = withData(...artifact.data, dataset('status', { Done: {} }))
    await site.apply(both)
    await site.addTenant('later')
    expect(await column`select name from status order by 1`).toEqual(['Done', 'Done', 'Open', 'Open'])
    expect((await site.apply(both)).changed).toBe(false)
  })

  it("points a referenceVia field at each tenant's own row", async ({ site, column }) => {
    await withTenants(site, 'a', 'b')
    const id = '0b9f6c1e-5d1a-4b7e-9c55-2f0c7a1d3e44'
    const activities = (records) =>
      pack({
        objects: [STATUS, object('activity', POINTER)],
        data: [dataset('activity', records), dataset('status', { Open: {} })],
      })
    const lost = activities({ Call: { kind: 'status', subject: 'Opne' } })
    expect(codes((await failure(site.apply(lost))).problems)).toEqual(['UNRESOLVED_REFERENCE'])
    const report = await site.apply(
      activities({
        Call: { kind: 'status', subject: 'Open' },
        Reply: { kind: 'activity', subject: 'Call' },
        Raw: { kind: 'status', subject: id },
        Vague: { subject: 'Open' },
      }),
    )
    expect(ignored(report)).toMatchObject([{ field: 'subject', record: 3 }])
    expect(
      await column`select a.name || ' ' || coalesce(s.name, o.name, a.subject) from activity a
        left join status s on s.id = a.subject and s.organization_id = 'b'
        left join activity o on o.id = a.subject and o.organization_id = 'b'
        where a.organization_id = 'b' order by 1`,
    ).toEqual(['Call Open', `Raw ${id}`, 'Reply Call', 'Vague Open'])
  })

  const domains = (unique, name, version) =>
    pack({
      version,
      objects: [object('domain', { name: { type: 'text', unique } })],
      data: [dataset('domain', [{ name }])],
    })

  it('keeps a global unique value to one tenant', async ({ site, sql }) => {
    await withTenants(site, 'a', 'b')
    const plan = await site.apply(domains('global', 'shop'), { dryRun: true })
    const report = await site.apply(domains('global', 'shop'))
    for (const { failures } of [plan, report])
      expect(failures).toMatchObject([{ tenant: 'b', error: { code: 'UNIQUE_VIOLATION' } }])
    await expect(sql`insert into domain (id, organization_id, name) values ('1', 'b', 'shop')`).rejects.toThrow(
      NOT_UNIQUE,
    )
  })

  it('widens a unique index once the tenants differ, and warns until then', async ({ site, sql }) => {
    await withTenants(site, 'a', 'b')
    const own = cel('os.org.id')
    await site.apply(domains(true, own, '1.0.0'))
    await sql`insert into domain (id, organization_id, name) values ('1', 'b', 'a')`
    expect(ignored(await site.apply(domains('global', own, '2.0.0'), { dryRun: true }))).toHaveLength(1)
    expect(ignored(await site.apply(domains('global', own, '2.0.0')))).toHaveLength(1)
    const again = await site.apply(domains('global', own, '2.0.0'), { strict: true })
    expect([again.changed, ignored(again).length]).toEqual([false, 1])
    await sql`delete from domain where id = '1'`
    expect((await site.apply(domains('global', own, '3.0.0'))).warnings).toEqual([])
    await expect(sql`insert into domain (id, organization_id, name) values ('1', 'b', 'a')`).rejects.toThrow(NOT_UNIQUE)
  })

  it("fills the tenant field, also in another package's records", async ({ site, column }) => {
    await withTenants(site, 'a', 'b')
    const tenancy = { enabled: true, tenantField: 'workspace' }
    await site.apply(
      pack({
        objects: [object('note', { name: 'text', workspace: 'text' }, { tenancy })],
        data: [dataset('note', { A: {} })],
      }),
    )
    await site.apply(pack({ id: 'more', data: [dataset('note', { B: { workspace: null } })] }))
    expect(await column`select workspace from note order by organization_id`).toEqual(['a', 'a', 'b', 'b'])
    expect((await site.drift()).rows).toEqual([])
  })

  it('installs its expressions, tokens and audit fields', async ({ site, sql }) => {
    await site.addTenant('a', { owner: 'boss' })
    const fields = {
      name: 'text',
      due: { type: 'date', defaultValue: cel('addMonths(date("2024-01-31"), 1)') },
      at: { type: 'time', defaultValue: 'NOW()' },
      slug: { type: 'text', defaultValue: cel('lower(record.name)') },
      assignee: 'user',
      greeting: 'text',
      schedule: 'text',
      mail: 'json',
    }
    const mail = template('Dear {{ contact.name }}')
    const record = {
      owner_id: cel('os.user.id'),
      assignee: cel('os.user.id'),
      created_by: 'usr_system',
      greeting: template('Hello, "{{ os.org.id | upper }}"'),
      schedule: { dialect: 'cron', source: '0 9 * * 1' },
      mail,
    }
    const artifact = pack({ objects: [object('task', fields)], data: [dataset('task', { A: record })] })
    const report = await site.apply(artifact, { strict: true })
    expect(ignored(report).map(({ field }) => field)).toEqual(['mail', 'slug'])
    const [row] = await sql`select owner_id, assignee, created_by, greeting, schedule, slug, cast(due as text) as due,
      cast(at as text) as at, cast(mail as text) as mail from task`
    expect({ ...row, mail: JSON.parse(row.mail) }).toEqual({
      owner_id: 'boss',
      assignee: null,
      created_by: 'usr_system',
      greeting: 'Hello, "A"',
      schedule: '0 9 * * 1',
      slug: null,
      due: '2024-02-29',
      at: expect.stringMatching(/^\d\d:\d\d:\d\d/),
      mail,
    })
    expect((await site.apply(artifact)).changed).toBe(false)
    expect((await site.drift()).rows).toEqual([])

    // An audit field that falls out of use is no renamed field.
    const next = pack({ objects: [object('task', { ...fields, note: 'text' })], data: [dataset('task', { A: {} })] })
    expect((await site.apply(next)).hazards).toEqual([])
  })

  once('installs packages with no manifest above them, through every door', async ({ site, cli, file, column }) => {
    const bundle = {
      packages: [
        { manifest: { id: 'base', version: '1.0.0', objects: [STATUS] } },
        { manifest: { id: 'more', version: '2.0.0', dependencies: { base: '*' } } },
      ],
      objects: [STATUS],
      data: [dataset('status', { Open: {} })],
    }
    expect((await (await startServer(site)).post(INSTALL, { manifest: bundle })).data).toMatchObject({
      manifestId: 'more',
      datasets: [{ package: 'base', inserted: 1 }],
    })
    expect(await column`select name from status`).toEqual(['Open'])
    expect((await site.apply(bundle)).changed).toBe(false)
    expect(comparePackageVersions(null, bundle).version.to).toBe('2.0.0')
    const path = file('bundle.json', bundle)
    expect((await cli('diff', path, path)).stdout).toContain('no changes')
    expect((await cli('validate', path)).status).toBe(0)
  })

  once("takes what ObjectStack's clients send with an install", async ({ site }) => {
    const { post } = await startServer(site)
    const manifest = statuses({ Open: {} }, {}, '2.0.0')
    expect(await post(INSTALL, { manifest, installMode: 'unmanaged' })).toMatchObject({
      status: 400,
      error: { message: expect.stringContaining('"unmanaged" is not supported') },
    })
    const options = { installMode: 'managed', confirmAccessUpgrade: 'fs_123', confirmGlobalUniques: true }
    expect((await post(INSTALL, { manifest, ...options })).data.totals.inserted).toBe(1)
    expect((await post(INSTALL, { manifest: statuses({ Open: {} }), ...options })).status).toBe(409)
  })
})

describe('a setting that is not honoured', () => {
  const thing = (field, { value, settings, manifest, ...collections } = {}) => ({
    manifest: { id: 'app', version: '1.0.0', type: 'app', ...manifest },
    objects: [object('thing', { name: 'text', x: field }, settings)],
    data: [dataset('thing', { A: { x: value }, B: { x: value } })],
    ...collections,
  })
  const text = (more) => ({ type: 'text', ...more })
  const extension = (priority) => ({ extend: 'thing', priority, fields: { y: text() } })
  const CASES = [
    ['defaultDatasource', thing('text', { manifest: { defaultDatasource: 'lake' } })],
    ['datasourceMapping', thing('text', { datasourceMapping: [{ default: true, datasource: 'lake' }] })],
    ['datasource', thing('text', { settings: { datasource: 'lake' } })],
    ['systemFields', thing('text', { settings: { systemFields: { tenant: false } } })],
    ['managedBy', thing('text', { settings: { managedBy: 'better-auth' } })],
    ['ownership', thing('text', { settings: { ownership: 'none' } })],
    ['lifecycle.ttl', thing('text', { settings: { lifecycle: { class: 'transient', ttl: {} } } })],
    ['tenantField', thing('number', { settings: { tenancy: { enabled: true, tenantField: 'x' } } })],
    ['validations', thing('text', { settings: { validations: [{ type: 'script' }] } })],
    ['unique: true', thing('text', { settings: { indexes: [{ fields: ['name'], unique: true }] } })],
    ['priority', thing('text', { objectExtensions: [extension(300), extension(100)] })],
    ['notNull', thing(text({ storage: { notNull: true } }))],
    ['cascade', thing(lookup('thing', { deleteBehavior: 'cascade' }))],
    ['summaryOperations', thing({ type: 'summary', summaryOperations: {} })],
    ['requiredWhen', thing(text({ requiredWhen: cel('true') }))],
    ['maxLength', thing(text({ maxLength: 2 }), { value: 'abc' })],
    ['minLength', thing(text({ minLength: 4 }), { value: 'abc' })],
    ['max:', thing({ type: 'number', max: 1 }, { value: 2 })],
    ['min:', thing({ type: 'number', min: 0 }, { value: -1 })],
    ['scale', thing({ type: 'number', scale: 1 }, { value: 0.25 })],
    ['max: 5', thing({ type: 'number', max: 5 }, { value: { dialect: 'literal', source: '7.50' } })],
    ['empty list', thing({ type: 'tags', required: true }, { value: [] })],
    ['valueDomain', thing(text({ valueDomain: 'iso_4217_currency' }), { value: 'EURO' })],
    ['autonumber', thing('autonumber')],
    ['defaultValue', thing(lookup('thing', { defaultValue: 'A' }))],
    ['null is stored', thing(text({ defaultValue: 'a' }), { value: null })],
    ['encrypts', thing('secret', { value: 'hush' })],
    ['inside a list', thing('json', { value: { due: [cel('today()')] } })],
    ['as the id', thing(lookup('thing'), { value: cel('"A"') })],
  ]

  once.for(CASES)('%s gets one warning, which strict leaves a warning', async ([words, artifact], { site }) => {
    expect(await site.apply(artifact, { strict: true })).toMatchObject({
      ok: true,
      warnings: [{ code: 'SETTING_IGNORED', message: expect.stringContaining(words) }],
    })
  })

  once('says nothing where the stored data is the same', async ({ site }) => {
    const field = {
      type: 'number',
      min: 0,
      max: 1.5,
      scale: 1,
      deleteBehavior: 'set_null',
      storage: { notNull: false },
    }
    const settings = {
      datasource: 'default',
      ownership: 'user',
      indexes: [{ fields: ['name'], unique: 'organization' }],
    }
    expect((await site.apply(thing(field, { value: 1.5, settings }))).warnings).toEqual([])
  })
})

describe('expressions', () => {
  it("fail a tenant without quoting the tenant's values", async ({ open, sql }) => {
    await sql`create table org (id text primary key, secret text)`
    await sql`insert into org values ('a', 'hunter2')`
    const site = await open({ tenantSource: { table: 'org' } })
    for (const source of ['os.org[os.org.secret]', 'bool(os.org.secret)', 'date(os.org.secret)']) {
      const plan = await site.apply(statuses({ Open: { label: cel(source) } }), { dryRun: true })
      expect(plan.failures).toMatchObject([{ error: { code: 'INVALID_VALUE', field: 'label' } }])
      expect(JSON.stringify(plan)).not.toContain('hunter2')
    }
  })

  once('refuse a package that costs too much, also where they read the tenant', async ({ site }) => {
    const source = `${'[0,1,2,3,4,5,6,7,8,9].all(n, '.repeat(9)}os.org.id != "x"${')'.repeat(9)}`
    expect((await failure(site.apply(statuses({ Open: { active: cel(source) } })))).problems).toMatchObject([
      { code: 'INVALID_VALUE', message: expect.stringMatching(/takes more than/) },
    ])
  })
})

describe('a site that Seedkeep 1.0 seeded', () => {
  async function restore(db) {
    const dump = readFileSync(join(import.meta.dirname, `fixtures/objectstack/1.0.${dialect}.sql`), 'utf8')
    await db.exec(`${dump}${isPostgres ? ';reset all' : ''}`)
  }

  beyondMysql('is corrected by the next boot, and keeps its edits and rows', async ({ db, site, sql, column }) => {
    await restore(db)
    await site.addTenant('early')
    expect((await site.drift()).rows).toMatchObject([{ tenant: 'a', key: 'Call' }])

    const plan = await site.apply(crm, { dryRun: true })
    const report = await site.boot(crm)
    expect(report).toMatchObject({ ok: true, totals: plan.totals })
    expect(counts(report)).toMatchObject({ inserted: 3 })
    expect(ignored(report)).toMatchObject([{ object: 'account', field: 'name' }])
    await site.addTenant('late')

    const subjects = (table) =>
      column(`select coalesce(account.name || '!', subject) from ${table} t left join account on account.id = subject
        and account.organization_id = t.organization_id where t.organization_id in ('a', 'late') order by t.organization_id, t.name`)
    expect(await subjects('activity')).toEqual(['mine', 'Acme!', 'Acme!', 'Acme!'])
    expect(await subjects('star')).toEqual(['Acme!', 'Acme!'])
    expect(await subjects('visit')).toEqual(['Acme', 'Acme!'])
    expect(await column`select count(*) from account where name = 'Globex'`).toEqual([4])
    expect(await column`select workspace from note order by 1`).toEqual(['a', 'a', 'b', 'early', 'late'])
    await expect(sql`update domain set name = 'a.example' where organization_id = 'b'`).rejects.toThrow(NOT_UNIQUE)
    expect((await site.drift()).rows).toMatchObject([{ tenant: 'a', key: 'Call' }])
    expect((await site.boot(crm)).changed).toBe(false)
  })

  beyondMysql('goes on booting where the correction is refused or needs confirming', async ({ db, site, column }) => {
    await restore(db)
    for (const artifact of [broken, risky]) {
      const report = await site.boot(artifact)
      expect(report).toMatchObject({ ok: true, changed: false })
      expect(ignored(report)[0].message).toContain('stays as it was installed')
    }
    expect(await column`select name from banner`).toEqual(['Ours'])
    const next = { ...broken, manifest: { ...broken.manifest, version: '2.0.0' } }
    expect((await failure(site.boot(next))).code).toBe('INVALID_PACKAGE')
    await site.apply(risky, { confirm: (await site.apply(risky, { dryRun: true })).token })
    expect(await column`select name from banner`).toEqual(['Sale', 'Sale'])
  })

  beyondMysql('goes on booting with an expression that is now refused', async ({ db, site, column }) => {
    await restore(db)
    expect(await site.boot(infinite, { strict: true })).toMatchObject({
      ok: true,
      warnings: [{ code: 'SUSPECT_VALUE' }],
    })
    await site.addTenant('late')
    expect(await column`select most from quota`).toEqual([null, null, null])
    const next = { ...infinite, manifest: { id: 'infinite', version: '2.0.0' } }
    expect(codes((await failure(site.boot(next))).problems)).toEqual(['INVALID_VALUE'])
  })

  beyondMysql('is not set back by a replica that still has the old artifact', async ({ db, site }) => {
    await restore(db)
    await site.boot({ ...risky, manifest: { id: 'risky', version: '1.0.0' } })
    expect(codes((await site.boot(risky)).warnings)).toEqual(['NOT_NEWER'])
  })
})
