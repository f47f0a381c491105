import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ref } from 'seedkeep'
import { dataset, object, pack, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  it,
  itWithRealData,
  onPostgres,
  planAndApply,
  REAL_DATA,
  SERIAL,
  siteOn,
} from './support/suite.js'

describe('references in the settings', () => {
  const SCHEMA = `
    create table role (id ${SERIAL}, organization_id text not null, name text not null);
    create table perm (id text primary key, name text not null unique);
    create table may (role_id integer not null, perm_id text not null);
    create table member (id ${SERIAL}, organization_id text, role_id integer)`
  const tables = {
    may: { references: { role_id: 'role', perm_id: 'perm.id' } },
    member: { references: { role_id: 'role' } },
  }
  const access = (roles, grants) =>
    seeds(
      dataset(
        'may',
        grants.map((pair) => ({ role_id: pair.split(' ')[0], perm_id: pair.split(' ')[1] })),
        { externalId: ['role_id', 'perm_id'], onRemove: 'delete' },
      ),
      dataset(
        'role',
        roles.map((name) => ({ name })),
        { onRemove: 'delete' },
      ),
      dataset('perm', { read: {}, write: {} }),
    )
  const GRANTED = `select organization_id || ' ' || role.name || ' ' || perm.name from may join role on role.id = role_id join perm on perm.id = perm_id order by 1`

  it('resolve keys, give a link table its tenant, and keep a revoked link away', async ({ db, open, column, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA, { tables })
    await planAndApply(site, access(['Admin'], ['Admin read']))
    await sql`delete from may where role_id in (select id from role where organization_id = 'b')`
    await planAndApply(site, access(['Admin'], ['Admin read', 'Admin write']))
    expect(await column(GRANTED)).toEqual(['a Admin read', 'a Admin write', 'b Admin write'])
  })

  it('spare a row that a table which no package seeds refers to', async ({ db, open, column, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA, { tables })
    await site.apply(access(['Admin', 'Guest'], ['Guest read']))
    await sql`insert into member (organization_id, role_id) select 'a', id from role where organization_id = 'a' and name = 'Guest'`
    expect(codes((await planAndApply(site, access(['Admin'], []))).warnings)).toEqual(['ROW_SPARED'])
    expect(await column`select organization_id from role where name = 'Guest'`).toEqual(['a'])
  })

  it('bring links back with a deleted row, once, although nothing cascaded', async ({ db, open, column, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA, { tables })
    await site.apply(access(['Admin'], ['Admin read']))
    await sql`delete from role where organization_id = 'a'`
    await site.reseed('app', { tenants: ['a'] })
    expect(await column(GRANTED)).toEqual(['a Admin read', 'b Admin read'])
    expect(await column`select count(*) from may`).toEqual([2])
  })

  it.for(['', ', primary key (role_id, name)'])(
    'keep the edit in a link row that outlived its parent%s',
    async (key, { db, open, column }) => {
      const schema = `create table role (id ${SERIAL}, organization_id text, name text); create table may (role_id integer not null, name text not null, note text ${key})`
      const site = await siteOn({ db, open }, schema, { tables: { may: { references: { role_id: 'role' } } } })
      await site.apply(
        seeds(
          dataset('role', { A: {} }),
          dataset('may', [{ role_id: 'A', name: 'read', note: 'v1' }], { externalId: ['role_id', 'name'] }),
        ),
      )
      await db.exec(`update may set note = 'own'; delete from role`)
      await site.reseed('app', { confirm: true })
      expect(await column`select note from may join role on role.id = role_id`).toEqual(['own', 'own'])
    },
  )

  it("give no new row the id that a deleted row's links still hold", async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA.replace(' autoincrement', ''), { tables })
    await site.apply(access(['Admin'], ['Admin read']))
    await db.exec(
      `update may set perm_id = (select id from perm where name = 'write'); delete from role where organization_id = 'b'`,
    )
    await site.addTenant('c')
    expect(await column(GRANTED)).toEqual(['a Admin write', 'c Admin read'])
  })

  describe('to a value that every tenant has', () => {
    const CODES = `create table state (id ${SERIAL}, organization_id text not null, name text, code text);
      create table ticket (id ${SERIAL}, organization_id text, code text); create table rule (name text, code text not null);
      insert into ticket (organization_id, code) values ('a', 'open')`
    const byCode = (name) => ({ tables: { [name]: { references: { code: 'state.code' } } } })
    const states = (records) => seeds(dataset('state', records, { onRemove: 'delete' }))

    it("count only the tenant's own rows, in a change and in a deletion", async ({ db, open, column }) => {
      const site = await siteOn({ db, open }, CODES, byCode('ticket'))
      await site.apply(states({ Open: { code: 'open' } }))
      expect((await planAndApply(site, states({ Open: { code: 'new' } }))).failures).toMatchObject([{ tenant: 'a' }])
      await planAndApply(site, states({}))
      expect(await column`select organization_id || code from state`).toEqual(['aopen'])
    })

    it('cannot give a table its tenant', async ({ db, open }) => {
      await db.exec(CODES)
      expect((await failure((await open(byCode('rule'))).apply(states({})))).message).toContain('nothing tells whose')
    })
  })

  it.for([
    [{ rol_id: 'role' }, 'rol_id'],
    [{ role_id: 'rol' }, 'rol'],
    [{ role_id: 'role.nam' }, 'nam'],
  ])('are refused where they name nothing: %j', async ([references, named], { db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const error = await failure(
      open({ tables: { may: { references } } }).then((wrong) => wrong.apply(access(['Admin'], []))),
    )
    expect(error).toMatchObject({ code: 'INVALID_SETTINGS', message: expect.stringContaining(named) })
    expect((await site.status()).packages).toEqual([])
  })

  describe('that are missing', () => {
    const PAGES = `create table page (id text primary key, organization_id text, name text);
      create table tag (id ${SERIAL}, organization_id text, name text, page_id text)`
    const tagged = (value) => seeds(dataset('page', { Home: {} }), dataset('tag', { new: { page_id: value } }))

    // PostgreSQL refuses an object in a text column, with the same hint.
    it.for(either({ sqlite: ['Home', { externalId: 'Home' }], postgres: ['Home'], mysql: ['Home'] }))(
      'get advice for %j, and setting them mends the rows',
      async (value, { db, open, column }) => {
        const site = await siteOn({ db, open }, PAGES)
        const { warnings } = await site.apply(tagged(value), { strict: true })
        expect(warnings).toMatchObject([
          { code: 'UNDECLARED_REFERENCE', field: 'page_id', hint: expect.stringContaining('references') },
        ])
        const told = await open({ tables: { tag: { references: { page_id: 'page' } } } })
        expect(counts(await planAndApply(told, tagged(value)))).toEqual({ updated: 2, unchanged: 2 })
        expect(
          await column`select page.organization_id || tag.organization_id from tag join page on page.id = page_id order by 1`,
        ).toEqual(['aa', 'bb'])
      },
    )

    it('are proposed by init', async ({ db, cli, folder }) => {
      await db.exec(
        `${SCHEMA}; create table tag (id ${SERIAL}, role_type text, role_id integer, stripe_id text, perm_id integer)`,
      )
      expect((await cli('init', '--db', db.url)).stdout).toContain('references for 3 columns')
      expect(readFileSync(join(folder, 'seedkeep.config.ts'), 'utf8')).toContain(`  tables: {
    may: { references: { role_id: 'role', perm_id: 'perm' } },
    member: { references: { role_id: 'role' } },
  },`)
      expect((await cli('apply')).status).toBe(0)
    })
  })
})

describe('ref()', () => {
  const SCHEMA = `create table page (id ${SERIAL}, organization_id text, name text);
    create table tag (id ${SERIAL}, organization_id text, name text, subject_id integer, options ${either({ sqlite: 'json', postgres: 'jsonb' })})`
  const pages = dataset('page', { Home: { id: 1 }, About: {} })
  const tags = (fields) => dataset('tag', { new: fields })
  const idsOf = (site, tenant) =>
    Promise.all(['Home', 'About'].map(async (key) => Number(await site.idOf('page', key, { tenant }))))

  it('is advised for a shipped id that a tenant does not keep', async ({ db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const { warnings } = await site.apply(seeds(pages, tags({ subject_id: 1 })), { dryRun: true })
    expect(warnings).toMatchObject([
      { code: 'UNDECLARED_REFERENCE', field: 'subject_id', hint: expect.stringContaining("ref('page', KEY)") },
    ])
  })

  it("gives each tenant its own row's id, in a column and inside JSON", async ({ db, open, sql }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const version = (label) =>
      seeds(tags({ subject_id: ref('page', 'Home'), options: { label, menu: [{ to: ref('page', 'About') }] } }), pages)
    await planAndApply(site, version('one'))
    await sql`update tag set options = '{"own":true}' where organization_id = 'a'`
    expect(counts(await planAndApply(site, version('two')))).toMatchObject({ updated: 1, conflicts: 1 })
    const [[homeOfA], [home, about]] = [await idsOf(site, 'a'), await idsOf(site, 'b')]
    expect(await sql`select subject_id, options from tag order by organization_id`).toEqual([
      { subject_id: homeOfA, options: '{"own":true}' },
      {
        subject_id: home,
        options: expect.toSatisfy((text) => JSON.parse(text).menu[0].to === about && JSON.parse(text).label === 'two'),
      },
    ])
    expect((await site.apply(version('two'))).changed).toBe(false)
    expect((await site.drift({ tenant: 'b' })).rows).toEqual([])
  })

  it('follows a renamed key with no write, and is left out once the customer deletes its row', async ({
    db,
    open,
    sql,
    column,
  }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(seeds(pages, tags({ options: [ref('page', 'About')] })))
    await sql`delete from page where organization_id = 'a' and name = 'Home'`
    const renamed = dataset('page', { Home: { id: 1 }, Info: { $was: 'About' } })
    expect(counts(await planAndApply(site, seeds(renamed, tags({ options: [ref('page', 'Info')] })))).updated).toBe(2)
    await planAndApply(site, seeds(renamed, tags({ options: [ref('page', 'Info'), ref('page', 'Home')] })))
    expect(
      (await column`select options from tag order by organization_id`).map((text) => JSON.parse(text).length),
    ).toEqual([1, 2])
  })

  it("reaches another package's rows, declared objects and a file's cells", async ({ site, file, sql }) => {
    await site.apply(
      pack({ id: 'base', objects: [object('flow', { name: 'text' })], data: [dataset('flow', { Welcome: {} })] }),
    )
    file('steps.csv', 'name,next\nfirst,"{""dialect"":""ref"",""object"":""flow"",""key"":""Welcome""}"\n')
    await site.apply(
      file(
        'steps.json',
        pack({
          objects: [object('step', { name: 'text', next: 'text' })],
          data: [{ object: 'step', file: 'steps.csv' }],
        }),
      ),
    )
    expect(await sql`select flow.name from step join flow on flow.id = next`).toEqual([{ name: 'Welcome' }])
  })

  onPostgres('fills an array', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, `${SCHEMA}; alter table tag add pages integer[]`)
    const version = seeds(pages, tags({ pages: [ref('page', 'Home'), ref('page', 'About')] }))
    await planAndApply(site, version)
    expect(await column`select pages from tag order by organization_id`).toEqual([
      await idsOf(site, 'a'),
      await idsOf(site, 'b'),
    ])
    expect((await site.drift()).rows).toEqual([])
  })

  it.for([
    [ref('page', 'Hom'), 'UNRESOLVED_REFERENCE'],
    [ref('pagez', 'Home'), 'UNRESOLVED_REFERENCE'],
    [{ dialect: 'ref', object: 'page' }, 'INVALID_VALUE'],
  ])('is refused where it leads nowhere: %j', async ([value, code], { db, open }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const error = await failure(site.apply(seeds(pages, tags({ options: { deep: [value] } }))))
    expect(error.problems).toMatchObject([{ code, field: 'options' }])
  })

  it('is refused in a column that cannot hold the id', async ({ db, open }) => {
    const site = await siteOn({ db, open }, `${SCHEMA}; create table flow (id text primary key, name text)`)
    const error = await failure(site.apply(seeds(dataset('flow', { A: {} }), tags({ subject_id: ref('flow', 'A') }))))
    expect(error.problems).toMatchObject([{ code: 'INVALID_VALUE', field: 'subject_id' }])
  })

  it('is warned of by export, which has only ids to give', async ({ db, open, cli }) => {
    await (await siteOn({ db, open }, SCHEMA)).apply(seeds(pages, tags({ subject_id: ref('page', 'Home') })))
    expect((await cli('export', 'page', 'tag', '--tenant', 'b')).stderr).toContain(
      "tag: subject_id holds this tenant's own ids",
    )
  })

  it('moves the ledger to format 2, which the plan announces', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const format = () => column(`select format from seedkeep${either({ sqlite: '_', postgres: '.' })}site`)
    await site.apply(seeds(pages))
    const version = seeds(pages, tags({ subject_id: ref('page', 'Home') }))
    expect(codes((await site.apply(version, { dryRun: true })).warnings)).toEqual(['LEDGER_FORMAT'])
    expect(await format()).toEqual([1])
    await site.apply(version)
    expect(await format()).toEqual([2])
  })
})

describe("Ghost's roles, on tables with no foreign keys", () => {
  const time = `created_at ${either({ sqlite: 'datetime', postgres: 'timestamp' })} not null`
  const SCHEMA = `
    create table roles (id varchar(24) primary key, name varchar(50) not null unique, description varchar(2000), ${time});
    create table permissions (id varchar(24) primary key, name varchar(50) not null unique, object_type varchar(50) not null, action_type varchar(50) not null, ${time});
    create table permissions_roles (id varchar(24) primary key, role_id varchar(24) not null, permission_id varchar(24) not null)`
  const id = () => randomBytes(12).toString('hex')
  const tables = {
    roles: { id },
    permissions: { id },
    permissions_roles: { id, references: { role_id: 'roles', permission_id: 'permissions.id' } },
  }
  const fixtures = (version) => JSON.parse(readFileSync(join(REAL_DATA, 'ghost', `${version}.json`), 'utf8'))
  const grantsOf = ({ roles }) =>
    roles.flatMap(({ name, permissions }) => permissions.map((permission_id) => ({ role_id: name, permission_id })))
  const ghost = (version, { roles, permissions } = fixtures(version)) =>
    pack({
      version,
      data: [
        dataset(
          'roles',
          roles.map(({ name, description }) => ({ name, description })),
        ),
        dataset('permissions', permissions, { onRemove: 'delete' }),
        dataset('permissions_roles', grantsOf({ roles }), {
          externalId: ['role_id', 'permission_id'],
          onRemove: 'delete',
        }),
      ],
    })
  const expected = () =>
    grantsOf(fixtures('5.130.5'))
      .map(({ role_id, permission_id }) => `${role_id}: ${permission_id}`)
      .sort()
  const REVOKED = 'Editor: Browse posts'
  const JOINED = `from permissions_roles l left join roles r on r.id = role_id left join permissions p on p.id = permission_id`

  async function seedByScript(sql) {
    const old = fixtures('4.48.9')
    for (const { name, description } of old.roles)
      await sql`insert into roles values (${id()}, ${name}, ${description}, '2022-01-01 00:00:00')`
    for (const { name, object_type, action_type } of old.permissions)
      await sql`insert into permissions values (${id()}, ${name}, ${object_type}, ${action_type}, '2022-01-01 00:00:00')`
    for (const { role_id, permission_id } of grantsOf(old))
      await sql`insert into permissions_roles select ${id()}, r.id, p.id from roles r, permissions p where r.name = ${role_id} and p.name = ${permission_id}`
  }

  itWithRealData.for([
    ['installed', false],
    ['installed', true],
    ['adopted', false],
    ['adopted', true],
  ])('go from 4.48.9 to 5.130.5, %s, with a revoked link: %s', async ([how, revokes], { db, open, sql, column }) => {
    await db.exec(SCHEMA)
    const site = await open({ tables })
    await (how === 'adopted' ? seedByScript(sql) : site.apply(ghost('4.48.9')))
    if (revokes)
      await sql(
        `delete from permissions_roles where id in (select id from (select l.id ${JOINED} where r.name || ': ' || p.name = '${REVOKED}') found)`,
      )
    if (how === 'adopted') await site.adopt([ghost('4.48.9')])
    expect((await planAndApply(site, ghost('5.130.5'))).ok).toBe(true)
    const links = await column(`select r.name || ': ' || p.name ${JOINED}`)
    expect(links).toHaveLength(revokes ? 410 : 411)
    expect(links.sort()).toEqual(expected().filter((link) => !revokes || link !== REVOKED))
    expect((await site.apply(ghost('5.130.5'))).changed).toBe(false)
  })
})

it('a reference of two columns spares the row that it leads to', async ({ db, open, column }) => {
  const site = await siteOn(
    { db, open },
    `create table lane (board text, code text, primary key (board, code)); create table card (board text, lane text)`,
    { tables: { card: { references: { 'board,lane': 'lane.board,code' } } } },
  )
  const lanes = (...codes) =>
    seeds(
      dataset(
        'lane',
        codes.map((code) => ({ board: 'b', code })),
        { externalId: ['board', 'code'], onRemove: 'delete' },
      ),
    )
  await site.apply(lanes('todo', 'done'))
  await db.exec(`insert into card values ('b', 'done'), ('other', 'todo')`)
  expect(codes((await site.apply(lanes())).warnings)).toContain('ROW_SPARED')
  expect(await column`select code from lane`).toEqual(['done'])
})
