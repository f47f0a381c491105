import { ref } from 'seedkeep'
import { inBrowser, visit } from './support/browser.js'
import { cel, dataset, pack } from './support/packages.js'
import { expect, itAtLength, once, SERIAL } from './support/suite.js'

const SCHEMA = `
  create table org (id varchar(20) primary key, plan varchar(20));
  insert into org values ('a', 'free'), ('b', 'pro');
  create table status (id ${SERIAL}, organization_id varchar(20) not null, name varchar(20) not null, label text, color text);
  create table ticket (id ${SERIAL}, organization_id varchar(20) not null, name varchar(20) not null, status_id integer not null references status (id));
  create table country (id ${SERIAL}, name varchar(20) not null, label text)`
const SETTINGS = { tenantSource: { table: 'org' } }

const app = (number, ...data) => pack({ version: `${number}.0.0`, data })

async function start({ db, open }, first) {
  await db.exec(SCHEMA)
  const site = await open(SETTINGS)
  await site.apply(first)
  return site
}

inBrowser("a tenant's page in the console", () => {
  itAtLength('tells why a fix has not arrived, and delivers it', async ({ db, open, sql, column }) => {
    const version = (number, more) =>
      app(
        number,
        dataset('status', { Ignored: { label: `v${number}` } }, { mode: 'ignore' }),
        dataset('status', { Once: { label: `v${number}` }, ...more }, { columns: { label: { applyOn: 'create' } } }),
        dataset('status', { Paid: { label: 'paid' } }, { when: cel("os.org.plan != 'free'"), onRemove: 'keep' }),
      )
    const site = await start({ db, open }, version(1, { Gone: { color: 'old' } }))
    await sql`update status set color = 'mine' where name = 'Gone'`
    await site.apply(version(2))
    await site.purge('app', { tenants: ['b'], confirm: true })
    const { press, shown, says, open: go } = await visit(site, { path: '/tenant?id=a' })
    const text = await shown()
    expect(text).toMatch(/Ignored held back Its dataset's mode is ignore.*?Current v1 Shipped, and not delivered v2/)
    expect(text).toMatch(/Once held back applyOn is 'create', so the author's change to label is not delivered/)
    expect(text).toMatch(/Paid held back The tenant does not meet the condition "os\.org\.plan != 'free'".*?label paid/)
    expect(text).toMatch(/Gone edited no longer shipped.*?Shipped old Current mine/)

    for (const key of ['Ignored', 'Once']) await press(`Deliver: label of status ${key}`).then(() => says(/Done/))
    await press('Check the conditions')
    expect(await shown()).toContain('the tenant has the rows for the conditions that it meets')
    await sql`update org set plan = 'pro'`
    expect(await go('/tenant?id=a')).toContain('conditions that the tenant meets have changed')
    await press('Check the conditions')
    await press('Sync')
    await says(/Done/)
    expect(await column`select label from status where organization_id = 'a' and name <> 'Gone' order by name`).toEqual(
      ['v2', 'v2', 'paid'],
    )

    expect(await go('/tenant?id=b')).toMatch(/The rows of app were purged here(?!.*as it was shipped)/)
    await press('Reseed…')
    expect(await shown()).toMatch(/nothing has been written.*inserted 3/)
    await press('Reseed')
    await says(/Done.*Every seeded row here is as it was shipped/)
  })

  once(
    'marks what differs in whole values, with what cannot be seen, and ends conflicts either way',
    async ({ db, open, sql, column }) => {
      const long = 'word '.repeat(900)
      const version = (number) =>
        app(
          number,
          dataset('status', {
            Long: { label: `${long}Regards` },
            Spaces: { label: 'a b', color: 'café' },
            Torn: { label: `Hello v${number}`, color: `v${number}` },
          }),
        )
      const site = await start({ db, open }, version(1))
      await sql`update status set label = ${`${long}Cheers`} where name = 'Long'`
      await sql`update status set label = ${'a\u00a0b\u200b '}, color = ${'cafe\u0301'} where name = 'Spaces'`
      await sql`update status set label = 'Howdy v1', color = 'mine' where name = 'Torn'`
      await site.apply(version(2))
      const { page, press, shown, says } = await visit(site, { path: '/tenant?id=a' })
      expect(await page.locator('.value').first().textContent()).toHaveLength(
        long.length + 'Regardsthe middle of a long text'.length,
      )
      expect(await page.locator('ins').allInnerTexts()).toEqual([
        'Cheers',
        'NBSP',
        'U+200B·',
        'cafe\u0301U+0065 U+0301',
        'Howdy',
        'v2',
        'mine',
        'v2',
      ])
      expect(await shown()).toContain("Both started from Hello v1 The customer's Howdy v1 The author's Hello v2")
      await press('1 conflict')
      await press('Keep theirs: label')
      await says(/Done Keep theirs: label of status Torn/)
      await press('Take shipped: color')
      await says(/Done Take shipped: color of status Torn.*No record matches/)
      expect(
        await column`select label || ' ' || color from status where name = 'Torn' order by organization_id`,
      ).toEqual(['Howdy v1 v2', 'Howdy v1 mine'])
    },
  )

  itAtLength(
    'shows links by their keys and deleted rows as shipped, and leads past what blocks a repair',
    async ({ db, open, column }) => {
      const site = await start(
        { db, open },
        app(
          1,
          dataset('status', { Open: { label: 'To do' }, Done: {} }),
          dataset('ticket', { Welcome: { status_id: 'Open' } }),
          dataset('country', { FR: { label: 'France' } }),
        ),
      )
      await db.exec(`update ticket set status_id = ${await site.idOf('status', 'Done', { tenant: 'a' })} where organization_id = 'a';
      delete from status where organization_id = 'a' and name = 'Open'; update country set label = 'Frankreich'`)
      const { page, press, shown, says } = await visit(site, { path: '/tenant?id=a' })
      expect(await shown()).toMatch(/status Open deleted.*label To do.*ticket Welcome.*Shipped Open Current Done/)
      await press('Revert: status_id')
      expect(await shown()).toContain('It cannot be done yet: it links to status "Open", which was deleted')
      await press('Reseed that row')
      await says(/Done Reseed: status Open/)
      await press('Revert: status_id')
      await says(/Done Revert: status_id of ticket Welcome/)
      expect(await column`select s.name from ticket t join status s on s.id = t.status_id`).toEqual(['Open', 'Open'])

      await page.getByLabel('Find any record').fill('done')
      await press('Search')
      expect(await shown()).toContain('status Done as shipped')
      await press('Global rows')
      await press('Revert: label of country FR')
      await says(/^Global rows.*Done/)
      expect(await column`select label from country`).toEqual(['France'])
    },
  )

  once('previews a repair that also upgrades the tenant, hazards and all', async ({ db, open, sql, column }) => {
    const version = (number, mode) =>
      app(number, dataset('status', { Open: { color: 'red' }, Done: { color: `v${number}` } }, { mode }))
    const site = await start({ db, open }, version(1, 'merge'))
    await site.apply(version(2, 'replace'), { tenants: ['b'], confirm: true })
    await sql`update status set color = 'mine' where organization_id = 'a'`
    await sql`insert into status (organization_id, name, color) values ('a', 'Own', 'own')`
    const colors = () => column`select color from status where organization_id = 'a' order by name`
    const { page, press, shown, says } = await visit(site, { path: '/tenant?id=a' })
    await press('Revert: color of status Open')
    expect([await shown(), await colors()]).toEqual([
      expect.stringMatching(/This also brings this tenant up to date with app 2\.0\.0.*needs confirming/),
      ['mine', 'mine', 'own'],
    ])
    await page.getByLabel('I accept this').check()
    await press('Revert, and upgrade this tenant')
    await says(/Done/)
    expect(await colors()).toEqual(['v2', 'red'])
  })

  once('has a place for uncertain rows, and returns a repair to its page and its spot', async ({ db, open }) => {
    await db.exec(`create table tag (id integer primary key, organization_id text, name text, label text)`)
    const site = await open()
    await site.addTenant('a')
    const names = Array.from({ length: 70 }, (_, at) => `T${at}`)
    await site.apply(
      app(
        1,
        dataset(
          'tag',
          names.map((name) => ({ name, label: 'shipped' })),
        ),
      ),
    )
    await db.exec(`update tag set label = 'mine'; delete from tag where name = 'T69';
      insert into tag (organization_id, name) values ('a', 'Theirs')`)
    const { page, press, shown, says } = await visit(site, { path: '/tenant?id=a' })
    await press('Next page')
    expect(await shown()).toMatch(
      /69 edited 1 uncertain.*T69 uncertain A row has its id, but may be the customer's own/,
    )
    await press('Revert: label of tag T60')
    await says(/T59 edited[^T]*Done Revert: label of tag T60.*?tag T61.*Rows 51 to 69 of 69/)
    expect((await page.locator('#result').boundingBox()).y).toBeLessThan(page.viewportSize().height / 2)
    await press('Previous page')
    expect(await shown()).toContain('Rows 1 to 50 of 69')
  })

  once(
    'does at once only what a button says, with soft deletes, upsert and global rows',
    async ({ db, open, sql, column }) => {
      await db.exec(`${SCHEMA}; alter table status add deleted_at text`)
      const site = await open({ ...SETTINGS, tables: { status: { softDelete: 'deleted_at' } } })
      const version = (number) =>
        app(
          number,
          dataset('status', { Open: { label: 'To do' }, Done: { label: `v${number}` } }, { mode: 'upsert' }),
          dataset('ticket', { Welcome: { status_id: 'Open' } }),
          dataset('country', { FR: { label: 'France' } }),
        )
      await site.apply(version(1))
      await site.apply(version(2), { tenants: ['a'] })
      await db.exec(`update ticket set status_id = ${await site.idOf('status', 'Done', { tenant: 'a' })} where organization_id = 'a';
      update status set label = 'mine'; delete from country;
      update status set deleted_at = '2020-01-01' where organization_id = 'a' and name = 'Open'`)
      const { press, shown, open: go } = await visit(site, { path: '/tenant?id=b' })
      expect(await shown()).toMatch(/status Done conflict.*The next upgrade overwrites this edit Take shipped/)

      await go('/tenant?id=a')
      await press('Revert: status_id')
      expect(await shown()).toContain('It cannot be done yet: it links to status "Open", which was deleted')
      await press('Reseed that row')
      expect(await shown()).toMatch(/nothing has been written.*does not do just what the button says.*overwritten 1/)
      await go('/global')
      await press('Reseed: country FR')
      expect(await shown()).toMatch(
        /This also brings 1 tenant up to date with app 2\.0\.0.*Reseed, and upgrade 1 tenant/,
      )
      expect([await column`select distinct label from status`, await sql`select 1 from country`]).toEqual([
        ['mine'],
        [],
      ])
    },
  )

  once('offers no button for a flag that cannot move', async ({ db, open }) => {
    const version = (number, chosen) =>
      app(
        number,
        dataset(
          'status',
          ['A', 'B'].map((name) => ({ name, is_first: name === chosen })),
          { columns: { is_first: { merge: { one: true } } } },
        ),
      )
    await db.exec(`${SCHEMA}; alter table status add is_first boolean`)
    const site = await open(SETTINGS)
    await site.apply(version(1, 'A'))
    await db.exec("delete from status where name = 'B'")
    await site.apply(version(2, 'B'))
    const { page, shown } = await visit(site, { path: '/tenant?id=a' })
    expect(await shown()).toContain('It keeps is_first, since the row that is to have it is missing')
    expect(await page.locator('.card button').allInnerTexts()).toEqual(['Reseed'])
  })

  once('tells of a new locale, twin keys, a ref() and a table that is gone', async ({ db, open, sql }) => {
    const id = 'line\nbreak'
    await db.exec(
      `${SCHEMA}; alter table org add locale text; alter table ticket add rule json; update org set locale = 'en'`,
    )
    await sql`insert into org values (${id}, 'free', 'en')`
    const site = await open({ tenantSource: { table: 'org', locale: 'locale' } })
    await site.apply(
      app(
        1,
        ...['en', 'de'].map((locale) => dataset('status', { Open: { label: `in ${locale}` } }, { locale: [locale] })),
        dataset('ticket', { Welcome: { status_id: 'Open', rule: { to: ref('status', 'Open') } } }),
      ),
    )
    await db.exec(`update org set locale = 'de' where id = 'a';
      insert into status (id, organization_id, name) values (99, 'b', 'Open');
      update ticket set status_id = 99, rule = '{}' where organization_id = 'b'`)
    const { press, shown, says, open: go } = await visit(site, { path: '/tenant?id=a' })
    expect(await shown()).toMatch(/status Open held back No run has delivered.*not delivered in de/)
    await press('Preview a run')
    await press('Apply to 1 tenant')
    await says(/Done/)
    expect(await go('/tenant?id=b')).toMatch(
      /Shipped Open \(id \d\) Current Open \(id 99\).*with keys for ids \{"to":"ref\(status, Open\)"\}/,
    )
    expect(await go('/changes')).toContain('{"to":"ref(status, Open)"}')

    const paths = [`/tenant?id=${encodeURIComponent(id)}`, '/changes']
    expect(await go(paths[0])).toContain('Every seeded row here is as it was shipped')
    await db.exec('drop table ticket')
    for (const path of paths)
      expect(await go(path)).toMatch(
        /Not all that is shipped could be looked at ticket: the database has no such table(?!.*Nothing)/,
      )
  })
})
