import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fromPrisma, tablesFromPrisma } from 'seedkeep/adapters'
import { beforeAll } from 'vitest'
import { isAvailable } from './support/databases.js'
import { datasource, generateClient, SCHEMA, TABLES } from './support/prisma.js'
import {
  counts,
  describe,
  either,
  expect,
  failure,
  isMysql,
  it,
  onSqlite,
  planAndApply,
  trigger,
} from './support/suite.js'

let generated: Awaited<ReturnType<typeof generateClient>>
beforeAll(async () => {
  if (isAvailable) generated = await generateClient()
})

const settings = (options?: object) => ({
  tenantColumn: 'workspaceId',
  tenantSource: { table: 'Workspace', id: 'id', locale: 'language' },
  tables: tablesFromPrisma(SCHEMA, options),
})

/** Runs `story` with Prisma's client and a site on the same tables, which hold the workspace `a`. */
async function withApp({ db, open }, story, { tables = TABLES, more = {}, adapter = undefined } = {}) {
  await db.exec(tables)
  const prisma = generated.connect(db.url, adapter)
  try {
    await prisma.workspace.create({ data: { id: 'a', name: 'Acme' } })
    await story(prisma, await open({ ...settings(), ...more }))
  } finally {
    await prisma.$disconnect()
  }
}

const release = (version, data) => ({
  manifest: { id: 'app', version: `${version}.0.0` },
  data: data.map((dataset) => ({ mode: 'merge', ...dataset })),
})
const roles = (records, more = {}) => ({ object: 'Role', records, ...more })
const samples = (records) => ({ object: 'Sample', records })
const permissions = { object: 'Permission', records: [{ name: 'read' }, { name: 'write' }] }
const links = (object, records) => ({ object, externalId: Object.keys(records[0]), records })

describe("a package in Prisma's names", () => {
  it('gives rows that Prisma reads as its own', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      const before = new Date()
      const report = await planAndApply(
        site,
        release(1, [
          permissions,
          roles([{ name: 'admin', title: 'Admin', level: 'OWNER' }, { name: 'editor' }]),
          links('PermissionToRole', [{ roleId: 'editor', permissionId: 'write' }]),
          links('Needs', [{ neededForId: 'write', needsId: 'read' }]),
        ]),
      )
      expect(report.warnings).toEqual([])
      const [admin, editor] = await prisma.role.findMany({
        where: { madeAt: { gte: before }, changedAt: { gte: before } },
        orderBy: { name: 'asc' },
        include: { permissions: { include: { needs: true } } },
      })
      expect(admin).toMatchObject({ workspaceId: 'a', title: 'Admin', level: 'OWNER', permissions: [] })
      expect(editor).toMatchObject({
        id: expect.stringMatching(/^c[a-z\d]{24}$/),
        inviteCode: expect.stringMatching(/^[\w-]{10}$/),
        level: 'MEMBER',
        permissions: [{ id: expect.stringMatching(/^.{14}7.{21}$/), name: 'write', needs: [{ name: 'read' }] }],
      })
      expect(await prisma.role.count({ where: { id: admin.id, madeAt: admin.madeAt } })).toBe(1)
      expect((await site.drift()).rows).toEqual([])
    }))

  it("keeps what was edited through Prisma, and answers to Prisma's names", ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      const version = (number, title, level) =>
        release(number, [
          permissions,
          roles([{ name: 'admin', title, level }]),
          links('PermissionToRole', [{ roleId: 'admin', permissionId: 'read' }]),
        ])
      await site.apply(version(1, 'Admin', 'MEMBER'))
      const where = { id: await site.idOf('Role', 'admin', { tenant: 'a' }) }
      const edited = await prisma.role.update({ where, data: { title: 'Boss', permissions: { set: [] } } })
      await planAndApply(site, version(2, 'Administrator', 'OWNER'))
      const role = await prisma.role.findUnique({ where, include: { permissions: true } })
      expect(role).toMatchObject({ title: 'Boss', level: 'OWNER', inviteCode: edited.inviteCode, permissions: [] })
      expect(role.changedAt > edited.changedAt).toBe(true)

      expect(JSON.stringify(await site.explain('Role', 'admin', { tenant: 'a' }))).toContain('Boss')
      expect((await site.drift({ object: 'Role' })).rows).toMatchObject([{ object: 'Role', key: 'admin' }])
      const cell = { object: 'Role', key: 'admin', columns: ['title'], expect: { level: 'OWNER' }, tenants: ['a'] }
      await site.revert('app', { ...cell, confirm: true })
      expect((await prisma.role.findUnique({ where })).title).toBe('Administrator')
    }))

  it("takes the place of one in SQL's names, and changes nothing", ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      const inSql = await open({ tenantColumn: 'account', tenantSource: { table: 'accounts', id: 'uid' } })
      const records = ['admin', 'guest'].map((slug) => ({ slug, display_text: 'A', rank: 'owner', code: slug }))
      const dated = records.map((record) => ({ ...record, changed: '2026-01-01' }))
      await inSql.apply(release(1, [{ object: 'access_groups', externalId: 'slug', records: dated }]))
      await prisma.role.deleteMany({ where: { name: 'guest' } })
      await prisma.role.updateMany({ data: { title: 'Boss' } })
      const before = await prisma.role.findMany()
      const renamed = records.map(({ slug }) => ({ name: slug, title: 'A', level: 'OWNER', inviteCode: slug }))
      expect((await site.boot(release(2, [roles(renamed)]))).warnings).toEqual([])
      expect(await prisma.role.findMany()).toEqual(before)
    }))

  it('follows a model and a field that are renamed over the same table', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      await site.apply(release(1, [roles([{ name: 'admin', title: 'A' }, { name: 'guest' }])]))
      await prisma.role.deleteMany({ where: { name: 'guest' } })
      const { Role, ...others } = settings().tables
      const { title: caption, ...columns } = Role.columns
      const next = await open({
        ...settings(),
        tables: { ...others, Group: { ...Role, columns: { ...columns, caption } } },
      })
      const renames = { object: 'Group', renamedFrom: 'Role', columns: { caption: { renamedFrom: 'title' } } }
      await next.boot(release(2, [roles([{ name: 'admin', caption: 'B' }, { name: 'guest' }], renames)]))
      expect(await prisma.role.findMany()).toMatchObject([{ name: 'admin', title: 'B' }])
    }))

  it('follows a table and a column that are mapped anew under the same names', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      const title = { dialect: 'cel', source: 'os.org.name' }
      const version = (number, more) =>
        release(number, [
          roles([
            { name: 'admin', title: more ?? title },
            { name: 'guest', title: 'Guest' },
          ]),
        ])
      await site.apply(version(1))
      await prisma.role.deleteMany({ where: { name: 'guest' } })
      await db.exec('alter table access_groups rename to teams; alter table teams rename display_text to heading')
      const { tables } = settings()
      tables.Role = {
        ...tables.Role,
        table: 'teams',
        columns: { ...tables.Role.columns, title: { column: 'heading' } },
      }
      const next = await open({ ...settings(), tables })
      expect(await next.idOf('Role', 'admin', { tenant: 'a' })).not.toBeNull()
      expect((await next.boot(version(1))).warnings).toEqual([])
      await next.boot(version(2, 'Admin'))
      expect(await db.sql('select slug, heading from teams')).toEqual([{ slug: 'admin', heading: 'Admin' }])
      expect((await next.drift()).rows).toMatchObject([{ key: 'guest', state: 'deleted' }])
    }))

  it('is told of a misspelt field or label in those names', ({ db, open }) =>
    withApp({ db, open }, async (_, site) => {
      const { problems } = await failure(site.apply(release(1, [roles([{ name: 'a', titel: 'A', level: 'OWNR' }])])))
      expect(problems.map(({ hint }) => hint)).toEqual(['Did you mean "title"?', 'Did you mean "OWNER"?'])
    }))

  it('has its relations where the database has no foreign keys', async ({ db, open, file }) => {
    file('schema/models.prisma', readFileSync(join(SCHEMA, 'models/app.prisma')))
    const tables = tablesFromPrisma(dirname(file('schema/db.prisma', datasource('relationMode = "prisma"'))))
    const story = async (prisma, site) => {
      const link = links('PermissionToRole', [{ roleId: 'admin', permissionId: 'read' }])
      await prisma.workspace.create({ data: { id: 'b', name: 'Globex' } })
      await site.apply(release(1, [link, permissions, roles([{ name: 'admin' }])]))
      expect(await prisma.role.count({ where: { permissions: { some: { name: 'read' } } } })).toBe(2)
    }
    await withApp({ db, open }, story, { tables: TABLES.replace(/ references [^,]*/g, ''), more: { tables } })
  })

  onSqlite("keeps times as the adapter's timestampFormat does", ({ db, open }) => {
    const at = new Date('2026-03-31T14:30:00Z')
    const story = async (prisma, site) => {
      await site.apply(release(1, [samples([{ name: 'a', at }])]))
      expect(await prisma.sample.findMany({ where: { at } })).toMatchObject([{ at }])
    }
    const more = settings({ timestamps: 'milliseconds' })
    return withApp({ db, open }, story, { more, adapter: { timestampFormat: 'unixepoch-ms' } })
  })
})

describe('fromPrisma', () => {
  const signUp = (prisma, site, id, then = async () => undefined) =>
    prisma.$transaction(async (tx) => {
      await tx.workspace.create({ data: { id, name: id } })
      await site.addTenant(id, { transaction: fromPrisma(tx) })
      await then(tx)
    })

  it('carries every type of value, there and back', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      const { Decimal, DbNull } = generated.Prisma
      const values = [
        { text: '2026-03-31T14:30:00+02:00', flag: true, count: -(2 ** 31), big: 2n ** 63n - 1n, ratio: 0.1 + 0.2 },
        { text: 'é "\\\' $1 ? 🌱', flag: false, count: 0, big: -(2n ** 53n) - 1n, ratio: 3 },
        { text: '{"prisma__type":"date","prisma__value":"2026"}', ratio: 1e300, price: new Decimal('7') },
        { text: '', price: new Decimal('19.99'), at: new Date('2026-03-31T14:30:00Z'), bytes: Uint8Array.of(0, 255) },
        { text: '007', price: new Decimal('20'), at: new Date('1969-07-20T20:17:40.123Z'), bytes: Uint8Array.of() },
        { data: { $type: 'DateTime', value: 'x', list: [1.5, null, '2026-03-31T14:30:00Z'] } },
        { data: 1.5 },
        { data: 'text' },
        { data: 7 },
        { data: DbNull },
      ].map((record, at) => ({ name: `r${at}`, ...record }))
      const inTransaction = (work) => prisma.$transaction((tx) => work({ transaction: fromPrisma(tx) }))
      // MySQL cannot make the ledger's tables inside a transaction.
      if (isMysql) await site.apply(release(0, []))
      await inTransaction((options) => site.apply(release(1, [samples(values)]), options))
      await prisma.workspace.create({ data: { id: 'own', name: 'Written by Prisma' } })
      for (const data of values) await prisma.sample.create({ data: { ...data, workspaceId: 'own' } })
      const rowsOf = (workspaceId) =>
        prisma.sample.findMany({
          where: { workspaceId },
          omit: { id: true, workspaceId: true },
          orderBy: { name: 'asc' },
        })
      expect(await rowsOf('a')).toEqual(await rowsOf('own'))
      for (const { data: _, ...where } of values) expect(await prisma.sample.count({ where }), where.name).toBe(2)

      await inTransaction((options) => site.adopt([release(1, [samples(values)])], options))
      const next = release(2, [samples(values.map(({ name }, at) => ({ ...values.at(at - 1), name })))])
      const report = await inTransaction((options) => site.apply(next, options))
      expect(counts(report)).toEqual({ updated: 18, unchanged: 2 })
      expect((await site.drift()).rows).toEqual([])
    }))

  it('commits a sign-up with the transaction, or not at all', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      await site.apply(release(1, [roles([{ name: 'admin' }])]))
      await failure(signUp(prisma, site, 'b', () => Promise.reject(new Error('No card'))))
      await signUp(prisma.$extends({}), site, 'c', async (tx) => {
        const id = await site.idOf('Role', 'admin', { tenant: 'c', transaction: fromPrisma(tx) })
        expect(await tx.role.findUnique({ where: { id } })).toMatchObject({ workspaceId: 'c' })
      })
      expect((await site.tenants()).map(({ id }) => id)).toEqual(['a', 'c'])
      expect(await prisma.role.count()).toBe(2)
    }))

  it("names a rejected row in the database's words, and leaves the transaction usable", ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      await site.apply(release(1, [roles([{ name: 'admin' }]), samples([{ name: 'one' }])]))
      const refusal = {
        sqlite: "select raise(abort, 'no samples')",
        postgres: "raise 'no samples'",
        mysql: "signal sqlstate '45000' set message_text = 'no samples'",
      }
      await db.exec(trigger('refuse', 'insert', '"Sample"', refusal))
      await prisma.$transaction(async (tx) => {
        await tx.workspace.create({ data: { id: 'b', name: 'Globex' } })
        const { problems } = await failure(site.addTenant('b', { transaction: fromPrisma(tx) }))
        expect(problems).toMatchObject([
          { code: 'ROW_REJECTED', key: 'one', message: expect.stringMatching(/: no samples$/) },
        ])
        await tx.workspace.update({ where: { id: 'b' }, data: { name: 'Unseeded' } })
      })
      expect(await prisma.workspace.findUnique({ where: { id: 'b' }, include: { roles: true } })).toMatchObject({
        name: 'Unseeded',
        roles: [],
      })
    }))

  it('gives up on a lock as the other adapters do', ({ db, open }) => {
    const story = async (prisma, site) => {
      await site.apply(release(1, [roles([{ name: 'admin' }])]))
      await prisma.workspace.create({ data: { id: 'b', name: 'Globex' } })
      await db.exec(
        either({
          sqlite: 'begin immediate',
          postgres: 'begin; lock table access_groups',
          mysql: 'begin; select * from access_groups for update',
        }),
      )
      const error = await failure(prisma.$transaction((tx) => site.addTenant('b', { transaction: fromPrisma(tx) })))
      await db.exec('rollback')
      expect(error.code).toBe('LOCK_TIMEOUT')
    }
    return withApp({ db, open }, story, { more: { lockTimeoutMs: 200 } })
  })

  it('refuses the client itself, and says when the transaction has timed out', ({ db, open }) =>
    withApp({ db, open }, async (prisma, site) => {
      for (const client of [prisma, prisma.$extends({}), {}, undefined])
        expect(() => fromPrisma(client)).toThrow('the transaction that prisma.$transaction() gives')
      const late = async (tx) => {
        await sleep(100)
        await site.addTenant('a', { transaction: fromPrisma(tx) })
      }
      expect(await failure(prisma.$transaction(late, { timeout: 20 }))).toMatchObject({
        code: 'DATABASE_UNAVAILABLE',
        message: expect.stringMatching(/expired transaction.*\n.*a timeout that is long enough/),
      })
    }))
})
