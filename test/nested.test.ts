import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import Ajv from 'ajv'
import { comparePackageVersions, defineObject, definePackage, defineSeed, loadPackage } from 'seedkeep'
import { parse } from 'yaml'
import { dataset, lookup, object, pack, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  it,
  itWithRealData,
  once,
  planAndApply,
  REAL_DATA,
  ROOT,
  SERIAL,
  siteOn,
} from './support/suite.js'

const SCHEMA = `
  create table role (id ${SERIAL}, organization_id text not null, name text not null);
  create table perm (id ${SERIAL}, name text not null unique);
  create table role_perm (role_id integer not null references role, perm_id integer not null references perm, note text, primary key (role_id, perm_id));
  create table hint (id ${SERIAL}, role_id integer not null references role, name text not null, size integer, unique (role_id, name));
  create table step (id ${SERIAL}, hint_id integer not null references hint, name text not null);
  create table word (step_id integer not null references step, word text not null, primary key (step_id, word))`
const WORDS = { words: { object: 'word', parent: 'step_id', value: 'word' } }
const NESTED = {
  perms: { object: 'role_perm', parent: 'role_id', value: 'perm_id' },
  hints: { object: 'hint', parent: 'role_id', nested: { steps: { object: 'step', parent: 'hint_id', nested: WORDS } } },
}
const PERMS = dataset('perm', { read: {}, write: {} })
const ROLES = {
  Admin: {
    perms: ['read', { perm_id: 'write', note: 'all' }],
    hints: [{ name: 'intro', size: 1, steps: [{ name: 'one', words: ['hi'] }] }],
  },
  Guest: { perms: ['read'], hints: [{ name: 'intro' }] },
}
const roles = (records) => seeds(PERMS, dataset('role', records, { nested: NESTED, onRemove: 'delete' }))
const inFile = (file, more = {}) => seeds(PERMS, { object: 'role', mode: 'merge', nested: NESTED, file, ...more })

const contents = async (column, tenant = 'a') =>
  (
    await column(`select line from (
      select organization_id, r.name || ' may ' || p.name || coalesce(' ' || note, '') as line from role_perm join role r on r.id = role_id join perm p on p.id = perm_id
      union all select organization_id, r.name || ' ' || h.name || coalesce(' ' || size, '') || coalesce(' ' || s.name, '') || coalesce(' ' || word, '')
        from hint h join role r on r.id = role_id left join step s on hint_id = h.id left join word on step_id = s.id
    ) lines where organization_id = '${tenant}'`)
  ).sort()
const CONTENTS = ['Admin intro 1 one hi', 'Admin may read', 'Admin may write all', 'Guest intro', 'Guest may read']
const EMPTY = 'delete from word; delete from step; delete from hint; delete from role_perm; delete from role'

describe('nested records', () => {
  it('land at any depth, keep edits, and follow renames and removals', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await planAndApply(site, roles(ROLES))
    expect(await contents(column, 'b')).toEqual(CONTENTS)
    await db.exec('update hint set size = 7 where size = 1')

    const steps = [{ name: 'first', $was: 'one', words: ['hi'] }]
    const owner = { $was: 'Admin', perms: ['read'], hints: [{ name: 'start', $was: 'intro', size: 2, steps }] }
    const report = await planAndApply(site, roles({ Owner: owner, Guest: { perms: ['read'], hints: null } }))
    expect(counts(report)).toMatchObject({ removed: 4 })
    expect(report.totals.inserted).toBe(0)
    expect(await contents(column)).toEqual(['Guest may read', 'Owner may read', 'Owner start 7 first hi'])
  })

  it('take over from a flat package whose keys are in another order', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const flat = (table, externalId, records) => dataset(table, records, { externalId, onRemove: 'delete' })
    await site.apply(
      seeds(
        PERMS,
        flat('word', ['word', 'step_id'], [{ word: 'hi', step_id: ['one', '["intro","Admin"]'] }]),
        flat('step', ['name', 'hint_id'], [{ name: 'one', hint_id: ['intro', 'Admin'] }]),
        flat(
          'hint',
          ['name', 'role_id'],
          [
            { name: 'intro', role_id: 'Admin', size: 1 },
            { name: 'intro', role_id: 'Guest' },
          ],
        ),
        flat(
          'role_perm',
          ['perm_id', 'role_id'],
          [
            { role_id: 'Admin', perm_id: 'read' },
            { role_id: 'Admin', perm_id: 'write', note: 'all' },
            { role_id: 'Guest', perm_id: 'read' },
          ],
        ),
        dataset('role', { Admin: {}, Guest: {} }),
      ),
    )
    await db.exec(`delete from role_perm where note = 'all'; delete from word; update step set name = 'ours'`)
    const before = await contents(column)
    const report = await site.apply(roles(ROLES))
    expect(report).toMatchObject({
      ok: true,
      hazards: [],
      warnings: [],
      totals: { inserted: 0, updated: 0, removed: 0 },
    })
    expect(await contents(column)).toEqual(before)
    await site.addTenant('c')
    expect(await contents(column, 'c')).toEqual(CONTENTS)
  })

  it('go under labels and composite foreign keys', async ({ db, open, column }) => {
    await db.exec(`create table plan (id ${SERIAL}, title text); create table rate (plan_id integer references plan, amount integer);
      create table area (land text, code text, primary key (land, code));
      create table town (land text, code text, name text, foreign key (land, code) references area (land, code))`)
    const rates = { object: 'rate', parent: 'plan_id', externalId: '$key' }
    const towns = { object: 'town', parent: ['land', 'code'], value: 'name' }
    await (await open()).apply(
      seeds(
        dataset('plan', [{ $key: 'p', title: 'Pro', rates: [{ $key: 'r', amount: 5 }] }], {
          externalId: '$key',
          nested: { rates },
        }),
        dataset('area', [{ land: 'de', code: 'BY', towns: ['Hof'] }], {
          externalId: ['land', 'code'],
          nested: { towns },
        }),
      ),
    )
    expect(await column`select title || amount from rate join plan on plan.id = plan_id`).toEqual(['Pro5'])
    expect(await column`select land || code || name from town`).toEqual(['deBYHof'])
  })

  it('make a tree in one table', async ({ db, open, column }) => {
    await db.exec(`create table menu (id ${SERIAL}, up_id integer references menu, name text)`)
    const items = (nested) => ({ items: { object: 'menu', parent: 'up_id', value: 'name', nested } })
    const branch = { items: [{ name: 'New', items: ['File'] }] }
    await (await open()).apply(seeds(dataset('menu', { File: branch, Edit: branch }, { nested: items(items()) })))
    const paths =
      'select a.name || b.name || c.name from menu a join menu b on b.up_id = a.id join menu c on c.up_id = b.id'
    expect((await column(paths)).sort()).toEqual(['EditNewFile', 'FileNewFile'])
  })

  it('are read from CSV cells, with the conventions of the file', async ({ db, open, column, file }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const cell = (list) => `"${JSON.stringify(list).replaceAll('"', '""')}"`
    const lines = [
      'Name,Perms,Hints',
      `Admin,${cell(['read'])},${cell([
        { name: 'a', size: '3' },
        { name: 'b', size: 'n/a' },
      ])}`,
      'Guest,,n/a',
    ]
    await site.apply(inFile(file('roles.csv', lines.join('\n')), { nulls: ['n/a'] }))
    expect(await contents(column)).toEqual(['Admin a 3', 'Admin b', 'Admin may read'])
  })

  it('are named by their place in a problem that only the database reveals', async ({ db, open, file }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    const records = [{ name: 'Guest' }, { name: 'Admin', hints: [{ name: 'a' }, { name: 'b', size: 'big' }] }]
    const yaml = '- name: Guest\n- name: Admin\n  hints:\n    - name: a\n    - name: b\n      size: big\n'
    const whole = `manifest: { id: app, version: 1.0.0 }\ndata:\n- ${JSON.stringify(PERMS)}\n- object: role\n  nested: ${JSON.stringify(NESTED)}\n  records:\n${yaml.replace(/^(?=.)/gm, '  ')}`
    const files = {
      yaml: file('roles.yaml', yaml),
      json: file('roles.json', JSON.stringify({ roles: records }, null, 1)),
      csv: file('roles.csv', `name,hints\nGuest,\nAdmin,"${JSON.stringify(records[1].hints).replaceAll('"', '""')}"`),
      whole: file('whole.yaml', whole),
    }
    for (const [source, place] of [
      [roles(records), {}],
      [inFile(files.yaml), { file: files.yaml, line: 5 }],
      [inFile(files.json), { file: files.json, line: 12 }],
      [inFile(files.csv), { file: files.csv, line: 3 }],
      [await loadPackage(files.whole), { file: files.whole, line: 11 }],
    ])
      expect((await failure(site.apply(source))).problems).toMatchObject([
        { code: 'INVALID_VALUE', path: 'data[1].records[1].hints[1]', object: 'hint', field: 'size', ...place },
      ])
    expect((await failure(site.apply(roles({ Admin: { perms: ['read', 'raed'] } })))).problems).toMatchObject([
      { code: 'UNRESOLVED_REFERENCE', path: 'data[1].records[0].perms[1]' },
    ])
  })

  it('are exported under their parents, and give equal data', async ({ db, open, cli, column }) => {
    const site = await siteOn({ db, open }, SCHEMA)
    await site.apply(roles(ROLES))
    const exported = (
      await cli('export', 'role', 'perm', 'role_perm', 'hint', 'step', 'word', '--tenant', 'a', '--nested')
    ).json()
    expect(exported.data.map(({ object }) => object)).toEqual(['role', 'perm'])
    expect(exported.data[0].records[0]).toEqual({
      name: 'Admin',
      perm: ROLES.Admin.perms,
      hint: [{ name: 'intro', size: 1, step: [{ name: 'one', word: ['hi'] }] }],
    })
    await db.exec(`${EMPTY}; delete from perm`)
    await site.uninstall('app', { confirm: true })
    await site.apply(exported)
    expect(await contents(column)).toEqual(CONTENTS)
  })

  once('stay flat in an export where their parent is not clear', async ({ db, cli }) => {
    await db.exec(`create table a (id ${SERIAL}, name text); create table b (id ${SERIAL}, name text);
      create table pair (a_id integer not null references a, b_id integer not null references b);
      create table part (id ${SERIAL}, a_id integer not null references a, name text);
      create table loose (name text, part_id integer references part)`)
    const { data } = (await cli('export', 'a', 'b', 'pair', 'part', 'loose', '--nested')).json()
    expect(data.map(({ object, nested }) => nested ?? object)).toEqual(['a', 'b', 'pair', 'part', 'loose'])
    expect((await cli('export', 'a', '--nested', '--format', 'csv', '--out', 'x')).stderr).toContain('file per table')
  })

  once("work in the guide's example, which builds and fits the JSON Schema", async ({ cli, file, folder, site }) => {
    const [, yaml] = /```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/guides/nested-records.md'), 'utf8'))
    await cli('build', file('access.yaml', yaml), '--out', 'built.json')
    expect((await site.apply(join(folder, 'built.json'))).totals.inserted).toBe(8)
    const fits = new Ajv({ strict: false }).compile(
      JSON.parse(readFileSync(join(ROOT, 'dist/package.schema.json'), 'utf8')),
    )
    const withSteps = (steps) =>
      seeds(dataset('role', [], { nested: { hints: { ...NESTED.hints, nested: { steps } } } }))
    const packages = [
      parse(yaml),
      roles(ROLES),
      withSteps({ object: 'step' }),
      withSteps({ ...WORDS.words, mod: 'merge' }),
    ]
    expect(packages.map((one) => fits(one))).toEqual([true, true, false, false])
  })

  once('are compared as flat datasets', () => {
    const { datasets } = comparePackageVersions(
      roles(ROLES),
      roles({ ...ROLES, Guest: { ...ROLES.Guest, perms: ['write'] } }),
    )
    expect(datasets.changed).toMatchObject([
      { object: 'role_perm', records: { added: [['Guest', 'write']], removed: [['Guest', 'read']] } },
    ])
  })

  once('are checked in a typed package, whose files are read later', async ({ site, file }) => {
    const Board = defineObject(object('board', { name: 'text' }))
    const Lane = defineObject(object('lane', { name: 'text', board: lookup('board') }))
    const typed = (seed) =>
      definePackage(
        pack({
          objects: [Board, Lane],
          data: [defineSeed(Board, { nested: { lanes: { object: Lane, parent: 'board' } }, ...seed })],
        }),
      )
    const records = [{ name: 'Main', lanes: [{ name: 'To do' }] }]
    expect(counts(await site.apply(typed({ file: file('boards.json', records) })))).toEqual({ inserted: 2 })
    const { problems } = await failure(
      (async () => typed({ records: [{ name: 'Main', lanes: [{ name: 'a' }, { name: 'a' }] }] }))(),
    )
    expect(codes(problems)).toEqual(['DUPLICATE_KEY'])
    expect(problems[0].message).toContain('data[0].records[0].lanes[0]')
  })
})

describe("Ghost's roles, written nested", () => {
  const time = `created_at ${either({ sqlite: 'datetime', postgres: 'timestamp' })} not null`
  const TABLES = `
    create table roles (id varchar(24) primary key, name varchar(50) not null unique, description varchar(2000), ${time});
    create table permissions (id varchar(24) primary key, name varchar(50) not null unique, object_type varchar(50) not null, action_type varchar(50) not null, ${time});
    create table permissions_roles (id varchar(24) primary key, role_id varchar(24) not null, permission_id varchar(24) not null)`
  const id = () => randomBytes(12).toString('hex')
  const tables = {
    roles: { id },
    permissions: { id },
    permissions_roles: { id, references: { role_id: 'roles', permission_id: 'permissions.id' } },
  }
  const ghost = () => {
    const { roles, permissions } = JSON.parse(readFileSync(join(REAL_DATA, 'ghost/5.130.5.json'), 'utf8'))
    const grants = roles.flatMap(({ name, permissions }) =>
      permissions.map((permission_id) => ({ role_id: name, permission_id })),
    )
    const nested = { permissions: { object: 'permissions_roles', parent: 'role_id', value: 'permission_id' } }
    return {
      links: grants.map(({ role_id, permission_id }) => `${role_id}: ${permission_id}`).sort(),
      nested: seeds(dataset('permissions', permissions), dataset('roles', roles, { nested, onRemove: 'delete' })),
      flat: (externalId) =>
        seeds(
          dataset('permissions', permissions),
          dataset(
            'roles',
            roles.map(({ name, description }) => ({ name, description })),
            { onRemove: 'delete' },
          ),
          dataset('permissions_roles', grants, { externalId, onRemove: 'delete' }),
        ),
    }
  }
  const LINKS = `select r.name || ': ' || p.name from permissions_roles left join roles r on r.id = role_id left join permissions p on p.id = permission_id`

  itWithRealData('are the same content as the flat package', async ({ db, open, column }) => {
    const { nested, flat, links } = ghost()
    await db.exec(TABLES)
    const site = await open({ tables })
    expect(counts(await site.apply(nested))).toEqual({ inserted: 11 + 120 + 411 })
    expect((await column(LINKS)).sort()).toEqual(links)
    expect((await site.apply(flat(['role_id', 'permission_id']))).changed).toBe(false)
  })

  itWithRealData('change nothing on a site that has the flat package', async ({ db, open, sql }) => {
    const { nested, flat } = ghost()
    await db.exec(TABLES)
    const site = await open({ tables })
    await site.apply(flat(['permission_id', 'role_id']))
    await db.exec(`delete from permissions_roles where role_id in (select id from roles where name = 'Editor');
      update roles set description = 'Ours' where name = 'Author'`)
    const rows = async () => [
      await sql('select * from roles order by id'),
      await sql('select * from permissions order by id'),
      await sql('select * from permissions_roles order by id'),
    ]
    const before = await rows()
    expect(await site.apply(nested)).toMatchObject({
      ok: true,
      hazards: [],
      totals: { inserted: 0, updated: 0, removed: 0 },
    })
    expect(await rows()).toEqual(before)
  })
})
