import { comparePackageVersions } from 'seedkeep'
import { dataset, seeds } from './support/packages.js'
import { describe, expect, failure, it, once, onPostgres, planAndApply } from './support/suite.js'

describe('the tables setting', () => {
  const TABLE = 'create table t (id text primary key, name text, a text, b text)'

  it.for([
    ['uuid7', /^[\da-f]{8}-[\da-f]{4}-7/],
    ['cuid', /^c[a-z\d]{24}$/],
    ['nanoid', /^[\w-]{21}$/],
    ['nanoid(8)', /^[\w-]{8}$/],
  ])('makes a %s for each row, as an id and in another column', async ([format, shape], { db, open, sql }) => {
    await db.exec(TABLE)
    const site = await open({ tables: { t: { id: format, columns: { a: { generate: format } } } } })
    await site.apply(seeds(dataset('t', { x: {}, y: {} })))
    const values = (await sql`select id, a from t`).flatMap(Object.values)
    expect(new Set(values.filter((value) => shape.test(value))).size).toBe(4)
  })

  it("gives the app's defaults where a record is silent, and they are no edits", async ({ db, open, sql }) => {
    await db.exec(`create table t (id text primary key, name text, a text default 'old', b text unique);
      create table child (name text primary key, parent text references t (b))`)
    const site = await open({ tables: { t: { columns: { a: { default: 'new' }, b: { generate: 'ulid' } } } } })
    const version = (x) =>
      seeds(dataset('t', { x, y: { a: null, b: 'own' } }), dataset('child', { c: { parent: 'x' } }))
    await planAndApply(site, version({}))
    expect(await sql`select t.name, a, c.name as child from t left join child c on parent = b order by 1`).toEqual([
      { name: 'x', a: 'new', child: 'c' },
      { name: 'y', a: null, child: null },
    ])
    expect((await site.drift()).rows).toEqual([])
    await site.apply(version({ a: 'shipped' }))
    expect(await sql`select a from t where name = 'x'`).toEqual([{ a: 'shipped' }])
  })

  onPostgres('names the labels of an enum in a key and in a list', async ({ db, open, sql }) => {
    await db.exec("create type size as enum ('s', 'l'); create table t (name size primary key, fits size[])")
    const labels = { SMALL: 's', LARGE: 'l' }
    const site = await open({ tables: { t: { columns: { name: { labels }, fits: { labels } } } } })
    await site.apply(seeds(dataset('t', { LARGE: { fits: ['SMALL', 'l'] } })))
    expect(await sql`select name, fits::text from t`).toEqual([{ name: 'l', fits: '{s,l}' }])
    expect(await site.idOf('t', 'LARGE')).toBe('l')
  })

  it.for([
    [{ u: { table: 't' } }, 'is also the name of another table'],
    [{ T: { table: 't' }, t: { secret: ['a'] } }, 'tables.T is for the same table'],
    [{ T: { table: 'gone' } }, 'no such table'],
    [{ t: { columns: { organization_id: { column: 'x' } } } }, 'the table has no column "x"'],
    [{ t: { columns: { c: { column: 'b' }, d: { column: 'b' } } } }, 'c is the same column'],
    [{ t: { columns: { a: { column: 'b' }, c: { column: 'a' } } } }, 'it could mean "c" or "b"'],
    [{ t: { columns: { a: { labels: { x: 'y', y: 'z' } } } } }, 'is itself another label'],
    [{ t: { columns: { a: { default: 1, generate: 'now' } } } }, 'either default or generate'],
  ])('refuses %j', async ([tables, message], { db, open }) => {
    await db.exec(`${TABLE}; create table u (id text primary key)`)
    const applying = open({ tables }).then((site) => site.apply(seeds(dataset('T', { x: { a: 'y' } }))))
    expect((await failure(applying)).message).toContain(message)
  })

  it('may be ahead of a migration, and is warned of that', async ({ db, open }) => {
    await db.exec(TABLE)
    const site = await open({ tables: { T: { table: 't', columns: { soon: { column: 'c', default: 1 } } } } })
    const { warnings } = await site.apply(seeds(dataset('T', { x: {} })))
    expect(warnings).toMatchObject([{ code: 'UNUSED_SETTING', path: 'tables.T.columns.soon' }])
  })

  once('keeps a secret out of a comparison under either name', () => {
    const tables = { User: { table: 'people', columns: { password: { column: 'hash' } }, secret: ['password'] } }
    const [before, after] = ['first', 'second'].map((hash) => seeds(dataset('people', { ann: { hash } })))
    expect(JSON.stringify(comparePackageVersions(before, after, { tables }))).not.toContain('second')
  })
})
