import { dataset, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  expect,
  failure,
  isMysql,
  it,
  onPostgres,
  onSqlite,
  planAndApply,
  SERIAL,
  siteOn,
} from './support/suite.js'

const table = (more = '', rest = '') =>
  `create table label (id ${SERIAL}, organization_id text not null, name text not null, code text, is_default boolean not null default false ${more && `, ${more}`}); ${rest}`
const labels = (records) => seeds(dataset('label', records))
const own = (sql, name, code = null) =>
  sql`insert into label (organization_id, name, code) values ('a', ${name}, ${code})`
const NAMES = `select organization_id || ' ' || name from label order by id`

describe("a unique index with its own idea of what is the same matches the customer's row", () => {
  const matches = async (schema, name, { db, open, sql, column }) => {
    const site = await siteOn({ db, open }, schema)
    await site.apply(labels({ First: {} }))
    await own(sql, name)
    expect(await planAndApply(site, labels({ First: {}, Urgent: {} }))).toMatchObject({
      ok: true,
      totals: { inserted: 1 },
    })
    expect(await column(NAMES)).toEqual(['a First', 'b First', `a ${name}`, 'b Urgent'])
    expect([await site.idOf('label', 'Urgent', { tenant: 'a' })]).toEqual(
      (await column`select id from label where name = ${name}`).map(String),
    )
  }

  it.for([
    ['(organization_id, lower(name))', 'urgent'],
    ['(upper(trim(name)), organization_id)', ' urgent '],
    ['(organization_id, lower(name)) where code is null', 'URGENT'],
    ["(organization_id, coalesce(code, ''), lower(name))", 'urgent'],
    ['(organization_id, trim(name)); create unique index two on label (organization_id, lower(name))', 'urgent'],
  ])('on %s', ([index, name], { db, open, sql, column }) =>
    matches(table('', `create unique index one on label ${index}`), name, { db, open, sql, column }),
  )

  it('on a generated column', ({ db, open, sql, column }) =>
    matches(table('slug text generated always as (lower(name)) stored, unique (organization_id, slug)'), 'urgent', {
      db,
      open,
      sql,
      column,
    }))

  it('in adopt too', async ({ db, open, sql, column }) => {
    const site = await siteOn(
      { db, open },
      table('', 'create unique index one on label (organization_id, lower(name))'),
    )
    await own(sql, 'urgent', 'v1')
    await site.adopt([labels({ Urgent: { code: 'v1' } })])
    await site.apply(labels({ Urgent: { code: 'v2' } }))
    expect(await column`select name || code from label where organization_id = 'a'`).toEqual(['urgentv2'])
  })

  onSqlite.for([
    ['nocase) on conflict replace', 'urgent'],
    ['nocase) on conflict ignore', 'urgent'],
    ['rtrim)', 'Urgent  '],
  ])('with collate %s', ([rest, name], { db, open, sql, column }) =>
    matches(table(`unique (organization_id, name collate ${rest}`), name, { db, open, sql, column }),
  )
})

describe("a table's conflict clause", () => {
  onSqlite.for(['replace', 'ignore'])('never deletes or skips a row: %s', async (clause, { db, open, sql, column }) => {
    const site = await siteOn(
      { db, open },
      table(`unique (organization_id, code collate nocase) on conflict ${clause}`),
    )
    await site.apply(labels({ Open: { code: 'o' } }))
    await own(sql, 'Mine', 'x')
    for (const records of [{ Open: { code: 'X' } }, { Open: { code: 'o' }, Done: { code: 'X' } }]) {
      const { failures } = await planAndApply(site, labels(records))
      expect(failures).toMatchObject([{ tenant: 'a', error: { code: 'UNIQUE_VIOLATION', field: 'code' } }])
    }
    expect(await column`select code from label where organization_id = 'a' order by id`).toEqual(['o', 'x'])
  })
})

describe('a partial unique index', () => {
  const SCHEMA = table('', 'create unique index one_default on label (organization_id) where is_default')
  const defaulting = (chosen, names = ['A', 'B']) =>
    labels(names.map((name) => ({ name, is_default: name === chosen })))

  it('lets a flag move to an earlier, a later and a new row', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    for (const [chosen, names] of [['B'], ['A'], ['B'], ['C', ['C', 'A', 'B']]]) {
      await planAndApply(site, defaulting(chosen, names))
      expect(await column`select name from label where is_default`).toEqual([chosen, chosen])
    }
  })

  it('fails, in the plan too, the tenant whose own row has the flag', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(defaulting(undefined))
    await db.exec(`insert into label (organization_id, name, is_default) values ('a', 'Mine', true)`)
    expect((await planAndApply(site, defaulting('A'))).failures).toMatchObject([
      { tenant: 'a', error: { code: 'UNIQUE_VIOLATION' } },
    ])
  })
})

it('rows swap values that an expression index holds equal', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, table('', 'create unique index one on label (organization_id, lower(code))'))
  await site.apply(labels({ A: { code: 'x' }, B: { code: 'y' } }))
  expect(counts(await planAndApply(site, labels({ A: { code: 'Y' }, B: { code: 'X' } })))).toEqual({ updated: 4 })
  expect(await column`select code from label where organization_id = 'b' order by name`).toEqual(['Y', 'X'])
})

describe('a plan foresees, and names the cause of', () => {
  onPostgres('NULLS NOT DISTINCT', async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, table('unique nulls not distinct (organization_id, code)'))
    await own(sql, 'Mine')
    expect((await planAndApply(site, labels({ Open: {} }))).failures).toMatchObject([
      { tenant: 'a', error: { code: 'UNIQUE_VIOLATION', field: 'code' } },
    ])
  })

  it('a record that names a generated column', async ({ db, open }) => {
    const site = await siteOn({ db, open }, table('slug text generated always as (lower(name)) stored'))
    expect((await failure(site.apply(labels({ Open: { slug: 'x' } }), { dryRun: true }))).message).toMatch(
      /slug.*(generate|compute)/,
    )
  })

  it('a view', async ({ db, open }) => {
    const site = await siteOn({ db, open }, table('', 'create view labels_in_use as select * from label'))
    expect(
      (await failure(site.apply(seeds(dataset('labels_in_use', { Open: {} })), { dryRun: true }))).message,
    ).toContain('it is a view')
  })
})

describe('keys that look alike get advice', () => {
  // To MySQL a key with a space after it is the same key.
  it.for([['open'], [isMysql ? ' Open' : 'Open '], ['Ｏpen'], ['Op\u200ben']])(
    '%j beside "Open", in one version or across two',
    async ([name], { db, open }) => {
      const site = await siteOn({ db, open }, table())
      expect(
        codes((await site.apply(labels({ Open: {}, [name]: {} }), { dryRun: true, strict: true })).warnings),
      ).toEqual(['SIMILAR_KEYS'])
      await site.apply(labels({ Open: {} }))
      expect((await site.apply(labels({ [name]: {} }), { dryRun: true })).warnings).toMatchObject([
        { code: 'SIMILAR_KEYS', hint: expect.stringContaining('$was') },
      ])
      expect((await site.apply(labels({ [name]: { $was: 'Open' } }))).warnings).toEqual([])
    },
  )

  it('in two Unicode forms', async ({ db, open }) => {
    const site = await siteOn({ db, open }, table())
    expect(codes((await site.apply(labels({ 'Caf\u00e9': {}, 'Cafe\u0301': {} }))).warnings)).toEqual(['SIMILAR_KEYS'])
  })
})
