import { comparePackageVersions } from 'seedkeep'
import { rollBack } from './support/access.js'
import { counting } from './support/databases.js'
import { cel, dataset, helpdesk, lookup, object, pack, seeds } from './support/packages.js'
import { startServer } from './support/server.js'
import { codes, counts, describe, expect, failure, it, once, planAndApply, SERIAL } from './support/suite.js'

const SCHEMA = `
  create table org (id text primary key, plan text, seats integer, locale text);
  insert into org values ('a', 'free', 1, 'en'), ('b', 'pro', 50, 'en');
  create table report (id ${SERIAL}, organization_id varchar(20) not null, name varchar(20) not null, label varchar(50), active boolean not null default true);
  create table page (id ${SERIAL}, organization_id text not null, name text not null, report_id integer references report);
  create table pin (page_id integer not null references page, report_id integer not null references report, primary key (page_id, report_id))`
const SETTINGS = { tenantSource: { table: 'org', locale: 'locale' } }
const [PAID, FREE] = [cel("os.org.plan != 'free'"), cel("os.org.plan == 'free'")]
const REPORTS = `select name || coalesce(' ' || label, '') || case when active then '' else ' off' end from report where organization_id = 'a' order by 1`

function reports(number, more = {}, label = undefined) {
  const paid = { Audit: { label, $when: PAID }, Costs: { $when: PAID }, Usage: { $when: PAID } }
  return pack({
    version: `${number}.0.0`,
    data: [dataset('report', { Basic: {}, ...paid }, { onRemove: 'delete', ...more })],
  })
}

async function start({ db, open }, first) {
  await db.exec(SCHEMA)
  const site = await open(SETTINGS)
  await planAndApply(site, first)
  const change = async (plan) => {
    await db.exec(`update org set plan = '${plan}' where id = 'a'`)
    const foreseen = await site.sync('a', { dryRun: true })
    const report = await site.sync('a')
    expect(report.totals).toEqual(foreseen.totals)
    return report
  }
  return { site, change }
}

describe('a tenant that goes free, pro, free and pro', () => {
  it.for([
    ['delete', ['Audit Ours', 'Basic']],
    [{ set: { active: false } }, ['Audit Ours off', 'Basic', 'Usage off']],
    ['keep', ['Audit Ours', 'Basic', 'Usage']],
  ])(
    'under onRemove %j gets the rows, keeps its edits, and never sees a deleted row again',
    async ([onRemove, asFree], { db, open, column }) => {
      const { site, change } = await start({ db, open }, reports(1, { onRemove }))
      expect(await column(REPORTS)).toEqual(['Basic'])
      expect(counts(await change('pro'))).toEqual({ inserted: 3, unchanged: 1 })
      const usage = await site.idOf('report', 'Usage', { tenant: 'a' })
      await db.exec(`update report set label = 'Ours' where name = 'Audit'; delete from report where name = 'Costs'`)
      await change('free')
      expect(await column(REPORTS)).toEqual(asFree)
      await change('pro')
      expect(await column(REPORTS)).toEqual(['Audit Ours', 'Basic', 'Usage'])
      expect(await site.idOf('report', 'Usage', { tenant: 'a' })).toBe(usage)
      expect([(await site.sync('a')).changed, (await site.boot()).changed]).toEqual([false, false])
    },
  )

  it('loses its links to what it does not get, and gets them back, but for one that it deleted', async ({
    db,
    open,
    column,
  }) => {
    const version = reports(1)
    const pins = ['Basic', 'Audit', 'Costs'].map((name) => ({ page_id: 'Home', report_id: name }))
    version.data.push(
      dataset('page', { Home: { report_id: 'Audit' } }, { mode: 'ignore' }),
      dataset('pin', pins, { externalId: ['page_id', 'report_id'] }),
    )
    const { site, change } = await start({ db, open }, version)
    const links = () =>
      column`select 'pin ' || r.name from pin join report r on r.id = report_id where organization_id = 'a'
        union all select 'home ' || r.name from page p join report r on r.id = report_id where p.organization_id = 'a' order by 1`
    expect(await links()).toEqual(['pin Basic'])
    expect((await site.explain('pin', ['Home', 'Audit'], { tenant: 'a' })).reasons).toMatchObject([
      { reason: 'condition', message: expect.stringMatching(/needs report "Audit".*os.org.plan != 'free'/) },
    ])
    await change('pro')
    expect(await links()).toEqual(['home Audit', 'pin Audit', 'pin Basic', 'pin Costs'])
    await db.exec(`delete from pin where report_id in (select id from report where name = 'Costs')`)
    await change('free')
    expect([await links(), await column(REPORTS)]).toEqual([['pin Basic'], ['Basic']])
    await change('pro')
    expect(await links()).toEqual(['home Audit', 'pin Audit', 'pin Basic'])
    expect((await site.drift({ tenant: 'a' })).rows).toMatchObject([{ key: ['Home', 'Costs'], state: 'deleted' }])
  })
})

describe('records that share a key', () => {
  const seats = (big = PAID) =>
    seeds(
      dataset(
        'report',
        [
          { name: 'Seats', label: '5', $when: FREE },
          { name: 'Seats', label: '50', $when: big },
        ],
        { onRemove: 'keep' },
      ),
    )

  it("go from one to the other as an author's change does", async ({ db, open, column }) => {
    const { change } = await start({ db, open }, seats())
    expect(counts(await change('pro'))).toEqual({ updated: 1 })
    expect(await column(REPORTS)).toEqual(['Seats 50'])
    await db.exec(`update report set label = '7'`)
    expect((await change('free')).totals.conflicts).toBe(1)
    expect(await column(REPORTS)).toEqual(['Seats 7'])
  })

  it.for([
    ['meets both', `plan = 'free', seats = 99`, 'conditions of both'],
    ['gives one no value', 'seats = null', 'os.org.seats > 10'],
  ])('fail just the tenant that %s', async ([, row, cause], { db, open }) => {
    const { site } = await start({ db, open }, seats(cel('os.org.seats > 10')))
    await db.exec(`update org set ${row} where id = 'a'; insert into org values ('c', 'free', 1, 'en')`)
    const error = { code: 'CONDITION_FAILED', tenant: 'a', message: expect.stringContaining(cause) }
    expect(await planAndApply(site)).toMatchObject({ failures: [{ tenant: 'a', error }], totals: { inserted: 1 } })
    expect((await failure(site.sync('a'))).problems).toMatchObject([error])
    await db.exec(`update org set seats = 1 where id = 'a'`)
    await site.sync('a')
    expect((await site.status()).packages[0].counts.current).toBe(3)
  })

  once('are paired by their conditions in a diff', () => {
    const [before, after] = [seats(), seats()]
    after.data[0].records.reverse()
    after.data[0].when = cel('os.org.seats > 0')
    expect(comparePackageVersions(before, after).datasets.changed).toMatchObject([{ changes: ['when'] }])
  })
})

describe('sync', () => {
  it('keeps to the release that the tenant has', async ({ db, open, column }) => {
    const { site, change } = await start({ db, open }, reports(1, {}, 'one'))
    await site.apply(reports(2, {}, 'two'), { tenants: ['b'] })
    await change('pro')
    expect(await column(REPORTS)).toContain('Audit one')
    expect((await site.status({ tenant: 'a' })).packages[0].tenants).toMatchObject([
      { state: 'lagging', version: '1.0.0' },
    ])
    await site.apply()
    expect(await column(REPORTS)).toContain('Audit two')
  })

  it("spares what replace would ask about, and goes with the caller's transaction", async ({ db, open, column }) => {
    const { site, change } = await start({ db, open }, reports(1, { mode: 'replace' }))
    await change('pro')
    await db.exec(`update report set label = 'Ours' where name in ('Audit', 'Basic')`)
    await db.exec(`begin; update org set plan = 'free'`)
    await site.sync('a', { transaction: db.connect() })
    expect(await column(REPORTS)).toEqual(['Audit Ours', 'Basic Ours'])
    await db.exec('rollback')
    expect(await column(REPORTS)).toHaveLength(4)
    await db.exec(`update report set label = null where name = 'Basic'; update org set plan = 'free'`)
    await site.boot()
    expect(await column(REPORTS)).toEqual(['Audit Ours', 'Basic'])
  })

  it('is what explain names until a run has noticed, and works from the command line and over HTTP', async ({
    db,
    open,
    cli,
    file,
    column,
  }) => {
    const { site } = await start({ db, open }, reports(1))
    await db.exec(`update org set plan = 'pro'`)
    expect((await site.explain('report', 'Audit', { tenant: 'a' })).reasons).toMatchObject([
      { command: 'seedkeep tenant sync a' },
    ])
    expect((await cli('tenant', 'sync', 'a', 'b', '--config', file('settings.json', SETTINGS))).status).toBe(0)
    expect(await column(REPORTS)).toHaveLength(4)
    await db.exec(`update org set plan = 'free'`)
    expect((await (await startServer(site)).post('/api/v1/tenants/a/sync', {})).data.totals.removed).toBe(3)
    expect(await site.history({ operation: 'sync' })).toMatchObject([{ tenant: 'a' }, { tenant: 'a' }])
  })
})

it('boot notices a changed plan, and with none sends as many statements for many tenants as for two', async ({
  db,
  open,
  column,
}) => {
  await start({ db, open }, reports(1))
  const { database, sent, close } = counting(db.url)
  const site = await open({ ...SETTINGS, database })
  await site.boot(reports(1))
  const few = await sent(() => site.boot(reports(1)))
  await db.exec(
    `update org set plan = 'pro'; insert into org (id, plan) values ${Array.from({ length: 30 }, (_, at) => `('t${at}', 'plan${at}')`)}`,
  )
  await site.boot(reports(1))
  expect(await column(REPORTS)).toHaveLength(4)
  expect(await sent(() => site.boot(reports(1)))).toBe(few)
  await close()
})

it("replace leaves alone the rows of a tenant that does not meet its dataset's condition", async ({
  db,
  open,
  column,
}) => {
  const { site } = await start(
    { db, open },
    seeds(dataset('report', { Audit: {} }, { mode: 'replace', when: PAID, onRemove: 'delete' })),
  )
  await db.exec(`insert into report (organization_id, name) values ('a', 'Own')`)
  await site.apply()
  expect(await column(REPORTS)).toEqual(['Own'])
})

it('a rollback takes back a condition that let everyone in, and keeps a change of plan', async ({
  db,
  open,
  column,
}) => {
  const { site } = await start({ db, open }, reports(1, { onRemove: 'keep' }))
  const bad = reports(2, { onRemove: 'keep' })
  bad.data[0].records[1].$when = cel('true')
  await site.apply(bad)
  await db.exec(`insert into org values ('c', 'free', 1, 'en')`)
  await site.addTenant('c')
  await db.exec(`update org set plan = 'pro' where id = 'c'`)
  await site.sync('c')
  await rollBack(site)
  expect(await column`select organization_id from report where name = 'Audit' order by 1`).toEqual(['b', 'c'])
})

it('adopt does not take a row for deleted that the tenant was never to get', async ({ db, open, column }) => {
  await db.exec(`${SCHEMA}; insert into report (organization_id, name) values ('a', 'Basic')`)
  const site = await open(SETTINGS)
  await site.adopt(reports(1))
  await db.exec(`update org set plan = 'pro'`)
  await site.apply()
  expect(await column(REPORTS)).toHaveLength(4)
})

it.for([
  [{ when: cel("os.org.pln == 'pro'") }, 'Did you mean "plan"'],
  [{ when: cel('os.org.seats > 1 && now() > today()') }, 'the clock'],
  [{ when: cel('size(os.org) > 1') }, 'name each column'],
  [{ when: cel('os.org.plan ==') }, 'no valid expression'],
  [{ when: cel('"pro"') }, 'not true or false'],
  [{ when: PAID, onRemove: undefined, mode: undefined }, 'its mode and its onRemove'],
  [{ records: [{ name: 'A', $when: 5 }] }, 'expected a condition'],
  [{ records: [{ name: 'A', $when: PAID }, { name: 'A' }] }, 'is also that of'],
  [{ onRemove: undefined, records: [{ name: 'A', $when: PAID }] }, 'state its onRemove'],
  [{ inherit: true }, 'with a locale'],
])('a dataset with %j is refused before anything is written', async ([settings, cause], { db, open, column }) => {
  await db.exec(SCHEMA)
  const site = await open(SETTINGS)
  expect(
    await failure(site.apply(seeds(dataset('report', { A: {} }, { onRemove: 'keep', ...settings })))),
  ).toMatchObject({
    code: 'INVALID_PACKAGE',
    message: expect.stringContaining(cause),
  })
  expect(await column`select name from report`).toEqual([])
})

it('a record file gives conditions as text', async ({ db, open, file, column }) => {
  file('reports.csv', "name,$when\nBasic,\nAudit,os.org.plan != 'free'\n")
  await start(
    { db, open },
    file('seeds.json', seeds({ object: 'report', mode: 'merge', onRemove: 'keep', file: 'reports.csv' })),
  )
  expect(await column`select organization_id || name from report order by 1`).toEqual(['aBasic', 'bAudit', 'bBasic'])
})

it('a localized record inherits its columns and its condition, and is warned of them otherwise', async ({
  db,
  open,
  column,
}) => {
  const version = (inherit, active) =>
    seeds(
      dataset(
        'report',
        { Basic: { label: 'Basic', active }, Audit: { label: 'Audit', $when: PAID } },
        { onRemove: 'keep' },
      ),
      dataset(
        'report',
        { Basic: { label: 'Einfach' }, Audit: { label: 'Prüfung' } },
        { onRemove: 'keep', locale: 'de', inherit, when: cel('os.org.seats > 0') },
      ),
    )
  await db.exec(`${SCHEMA}; update org set locale = 'de' where id = 'a'`)
  const site = await open(SETTINGS)
  expect((await site.apply(version(undefined, true), { dryRun: true, strict: true })).warnings).toMatchObject([
    { code: 'NOT_INHERITED', message: expect.stringContaining('active') },
  ])
  expect(codes((await site.apply(version(true, true))).warnings)).toEqual([])
  await site.apply(version(true, false))
  expect(await column(REPORTS)).toEqual(['Basic Einfach off'])
})

it('warns of a translation that keeps the key which its record has given up', async ({ db, open }) => {
  await db.exec(SCHEMA)
  const site = await open(SETTINGS)
  const version = (name) =>
    pack({
      data: [
        dataset('report', { Plain: { $was: 'Basic' } }),
        dataset('report', [{ name }], { locale: 'de', inherit: true }),
      ],
    })
  expect(codes((await site.apply(version('Basic'), { dryRun: true })).warnings)).toEqual(['NOT_INHERITED'])
  expect((await site.apply(version('Plain'), { dryRun: true })).warnings).toEqual([])
})

it('an inheriting dataset merges and spares its columns as the one that it translates does', async ({
  db,
  open,
  sql,
}) => {
  const columns = { label: { merge: 'lines' }, active: { applyOn: 'create' } }
  const version = (label, active) =>
    seeds(
      dataset('report', { Basic: { active } }, { columns }),
      dataset('report', { Basic: { label } }, { locale: 'en', inherit: true }),
    )
  const { site } = await start({ db, open }, version('Hi\n\nBye', true))
  await db.exec(`update report set label = replace(label, 'Hi', 'Yo')`)
  await site.apply(version('Hi\n\nCheers', false))
  expect(await sql`select distinct label from report where active`).toEqual([{ label: 'Yo\n\nCheers' }])
})

it("a sign-up's report gives the ids of the tenant's rows", async ({ db, open, sql }) => {
  const { site } = await start({ db, open }, reports(1))
  await db.exec(`insert into org values ('c', 'free', 1, 'en')`)
  for (const changed of [true, false]) {
    const report = await site.addTenant('c', { ids: true })
    const [{ id }] = await sql`select id from report where organization_id = 'c'`
    expect([report.changed, report.ids]).toEqual([changed, { report: { Basic: String(id) } }])
  }
})

it("nested records go by their parent's condition, and go when it is retired", async ({ db, open, column }) => {
  const nested = { pages: { object: 'pin', parent: 'report_id', value: 'page_id' } }
  const records = { Basic: { pages: ['Home'] }, Audit: { pages: ['Home'], $when: PAID } }
  const { change } = await start(
    { db, open },
    seeds(dataset('page', { Home: {} }), dataset('report', records, { nested, onRemove: { set: { active: false } } })),
  )
  const pinned = () => column`select name from pin join report on id = report_id where organization_id = 'a' order by 1`
  await change('pro')
  expect(await pinned()).toEqual(['Audit', 'Basic'])
  await change('free')
  expect([await pinned(), await column(REPORTS)]).toEqual([['Basic'], ['Audit off', 'Basic']])
})

it('a condition without a value fails no tenant that it does not concern', async ({ db, open }) => {
  const big = cel('os.org.seats > 3')
  const { site } = await start(
    { db, open },
    seeds(
      dataset('report', { Audit: { $when: big } }, { when: PAID, onRemove: 'keep' }),
      dataset('page', { Debug: {} }, { when: big, env: 'dev', onRemove: 'keep' }),
    ),
  )
  await db.exec(`update org set seats = null where id = 'a'`)
  expect((await site.apply()).ok).toBe(true)
})

it('a row that was purged comes with the plan, once the tenant has been reseeded', async ({ db, open, column }) => {
  const { site, change } = await start({ db, open }, reports(1))
  await change('pro')
  await site.purge('app', { tenants: ['a'] })
  await change('free')
  await site.reseed('app', { tenants: ['a'] })
  await change('pro')
  expect(await column(REPORTS)).toHaveLength(4)
})

it('a retired row follows a rename that frees its key, and takes no other value', async ({ db, open, column }) => {
  const version = (number, records) =>
    pack({ version: `${number}.0.0`, data: [dataset('report', records, { onRemove: { set: { active: false } } })] })
  const { site, change } = await start({ db, open }, version(1, { Audit: { label: 'one', $when: PAID } }))
  await db.exec('create unique index one_name on report (organization_id, name)')
  await change('pro')
  await change('free')
  await site.apply(version(2, { Deep: { $was: 'Audit', label: 'two', $when: PAID }, Audit: { label: 'new' } }))
  expect(await column(REPORTS)).toEqual(['Audit new', 'Deep one off'])
})

it("a condition that names an enum's label as the app does is refused", async ({ db, open }) => {
  await db.exec(SCHEMA)
  const site = await open({
    ...SETTINGS,
    tables: { org: { columns: { plan: { labels: { FREE: 'free', PRO: 'pro' } } } } },
  })
  const version = seeds(dataset('report', { A: {} }, { onRemove: 'keep', when: "os.org.plan in ['PRO']" }))
  expect((await failure(site.apply(version))).problems).toMatchObject([
    { hint: expect.stringContaining('write "pro"') },
  ])
})

it("an edit that looks like another plan's value outlasts that plan", async ({ db, open, sql }) => {
  const variants = [
    { name: 'Basic', active: false, $when: FREE },
    { name: 'Basic', active: true, $when: PAID },
  ]
  const { change } = await start(
    { db, open },
    seeds(
      dataset('report', [...variants, { name: 'Audit', $when: PAID }], { onRemove: 'delete' }),
      dataset('page', { Home: { report_id: 'Audit' } }),
    ),
  )
  await change('pro')
  await db.exec(`update report set active = false where name = 'Basic'; update page set report_id = null`)
  for (const plan of ['free', 'pro']) await change(plan)
  expect(
    await sql`select active, report_id from report r, page p where r.name = 'Basic' and r.organization_id = 'a' and p.organization_id = 'a'`,
  ).toEqual([{ active: 0, report_id: null }])
})

it('a customized list follows the plan, but for the element that the customer took out', async ({ db, open, sql }) => {
  await db.exec(SCHEMA)
  const site = await open(SETTINGS)
  await site.apply(
    pack({
      objects: [
        object('tool', { name: 'text' }),
        object('menu', { name: 'text', tools: lookup('tool', { multiple: true }) }),
      ],
      data: [
        dataset('tool', { Own: {}, X: { $when: PAID }, Y: { $when: PAID } }, { onRemove: 'delete' }),
        dataset('menu', { Main: { tools: ['X', 'Y'] } }, { columns: { tools: { merge: 'set' } } }),
      ],
    }),
  )
  const ours = JSON.stringify([
    await site.idOf('tool', 'Own', { tenant: 'b' }),
    await site.idOf('tool', 'Y', { tenant: 'b' }),
  ])
  await sql`update menu set tools = ${ours} where organization_id = 'b'`
  for (const [plan, tools] of [
    ['free', ['Own']],
    ['pro', ['Own', 'Y']],
  ]) {
    await sql`update org set plan = ${plan}`
    await site.sync('b')
    expect((await site.drift({ tenant: 'b' })).rows[0].cells[0].keys.current).toEqual(tools)
  }
})

it('a rollback reaches the rows that a tenant kept from a plan that it has left', async ({ db, open, column }) => {
  const { site, change } = await start({ db, open }, reports(1, { onRemove: 'keep' }, 'one'))
  await change('pro')
  const bad = reports(2, { onRemove: 'keep' }, 'bad')
  bad.data[0].records.push({ name: 'Junk', $when: PAID })
  await site.apply(bad)
  await change('free')
  await rollBack(site)
  expect(await column(REPORTS)).toEqual(['Audit one', 'Basic', 'Costs', 'Usage'])
})

it("another package's link goes and comes with the record that it needs", async ({ db, open, column }) => {
  const pins = dataset('pin', [{ page_id: 'Home', report_id: 'Audit' }], { externalId: ['page_id', 'report_id'] })
  const { change } = await start({ db, open }, [
    reports(1),
    pack({ id: 'pages', data: [dataset('page', { Home: {} }), pins] }),
  ])
  for (const [plan, pinned] of [
    ['pro', 2],
    ['free', 1],
    ['pro', 2],
  ]) {
    expect((await change(plan)).warnings).toEqual([])
    expect(await column`select count(*) from pin`).toEqual([pinned])
  }
})

it('a row that is kept from an earlier plan gives up a unique value that the author moves', async ({
  db,
  open,
  column,
}) => {
  const version = (number, basic, audit) =>
    pack({
      version: `${number}.0.0`,
      data: [
        dataset('report', { Basic: { label: basic }, Audit: { label: audit, $when: PAID } }, { onRemove: 'keep' }),
      ],
    })
  const { site, change } = await start({ db, open }, version(1, 'one', 'two'))
  await db.exec('create unique index one_label on report (organization_id, label)')
  for (const plan of ['pro', 'free']) await change(plan)
  await site.apply(version(2, 'two', 'one'))
  expect(await column(REPORTS)).toEqual(['Audit one', 'Basic two'])
})

it('a rollback of a lifted condition takes the row back with the links to it, also under keep', async ({
  site,
  sql,
}) => {
  const version = (when) =>
    helpdesk({ Paid: {} }, { Welcome: { status: 'Paid' } }, { status: { when, onRemove: 'keep' } })
  await site.addTenant('a')
  for (const when of ["os.org.id == 'b'", undefined]) await site.apply(version(when))
  await site.rollback('app', { confirm: true })
  expect([await sql`select name from status`, await sql`select status from ticket`]).toEqual([[], [{ status: null }]])
})

it("a row that a condition has left behind is not given to another package's record", async ({ db, open, column }) => {
  await db.exec(`create table org (id text primary key, plan text); insert into org values ('a', 'pro');
    create table tag (id ${SERIAL}, organization_id text not null, name text, label text, unique (organization_id, name))`)
  const site = await open({ tenantSource: { table: 'org' } })
  const paid = (records) =>
    pack({ id: 'paid', data: [dataset('tag', records, { when: "os.org.plan == 'pro'", onRemove: 'keep' })] })
  await site.apply(paid({ A: { label: 'paid' } }))
  await db.exec("update org set plan = 'free'")
  await site.sync('a')
  await site.apply([
    paid({ B: { label: 'paid', $was: 'A' } }),
    pack({ data: [dataset('tag', { A: { label: 'new' } })] }),
  ])
  expect(await column`select name || ' ' || label from tag order by 1`).toEqual(['A new', 'B paid'])
})

it('a rollback empties again the link of a row that a condition had left behind', async ({ site, sql }) => {
  const when = "os.org.id == 'b'"
  const version = (more) => helpdesk({ Paid: {} }, { Welcome: { status: 'Paid' } }, more)
  await site.addTenant('a')
  await site.apply(version({ status: { when, onRemove: 'keep' } }))
  await site.apply(version({ ticket: { when, onRemove: 'keep' } }))
  await site.apply(version({}))
  expect(await sql`select status from ticket`).not.toEqual([{ status: null }])
  await site.rollback('app', { confirm: true })
  expect(await sql`select status from ticket`).toEqual([{ status: null }])
})

it('a rollback takes back a row and its links where a condition was lifted and then set again', async ({
  site,
  sql,
}) => {
  const when = "os.org.id == 'b'"
  const version = (number, when) => ({
    ...helpdesk({ Paid: {} }, { Welcome: { status: 'Paid' } }, { status: { when, onRemove: 'keep' } }),
    manifest: { id: 'app', version: `${number}.0.0` },
  })
  await site.addTenant('a')
  for (const [at, condition] of [when, undefined, when].entries()) await site.apply(version(at + 1, condition))
  await site.rollback('app', { to: '1.0.0', confirm: true })
  expect([await sql`select name from status`, await sql`select status from ticket`]).toEqual([[], [{ status: null }]])
})
