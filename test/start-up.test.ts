import { setTimeout as sleep } from 'node:timers/promises'
import { vi } from 'vitest'
import { helpdesk, statuses } from './support/packages.js'
import { codes, counts, describe, expect, failure, it } from './support/suite.js'

/** Keeps any run waiting until the returned function is called. */
async function holdRows(sql) {
  await sql`begin`
  await sql`update status set rate = 1`
  return () => sql`commit`
}

describe('boot', () => {
  it('catches up a tenant that missed a run, and an old replica changes nothing', async ({ site, column }) => {
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    const [v1, v2] = ['red', 'blue'].map((color) => statuses({ Open: { color } }))
    await site.boot(v1)
    await site.apply(v2, { tenants: ['a'] })
    expect(codes((await site.boot(v1)).warnings)).toEqual(['NOT_NEWER'])
    const report = await site.boot(v2, { budgetMs: 30_000 })
    expect([counts(report), await site.settled()]).toEqual([{ updated: 1, unchanged: 1 }, report])
    expect(await column`select color from status`).toEqual(['blue', 'blue'])
  })

  it('returns past its budget and goes on, and close waits for it', async ({ site, sql, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    const release = await holdRows(sql)
    expect(await site.boot(statuses({ Open: { color: 'blue' } }), { budgetMs: 20 })).toMatchObject({ inProgress: true })
    const closing = site.close()
    await release()
    await closing
    expect(await column`select color from status`).toEqual(['blue'])
    expect(counts(await site.settled())).toEqual({ updated: 1 })
  })

  it('hands a failure after the budget to settled, and never leaves it unhandled', async ({ site, open, sql }) => {
    const warn = vi.spyOn(console, 'warn')
    await site.apply(statuses({ Open: { color: 'red' } }))
    const release = await holdRows(sql)
    const impatient = await open({ lockTimeoutMs: 200 })
    await impatient.boot(statuses({ Open: { color: 'blue' } }), { budgetMs: 0 })
    await vi.waitFor(
      () => expect(warn).toHaveBeenCalledWith(expect.stringContaining('after boot had returned')),
      10_000,
    )
    await sleep(10)
    expect((await failure(impatient.settled())).code).toBe('LOCK_TIMEOUT')
    await release()
    warn.mockRestore()
  })

  it('throws a failure within the budget', async ({ site }) => {
    expect((await failure(site.boot(statuses({ Open: { colour: 'red' } }), { budgetMs: 30_000 }))).code).toBe(
      'INVALID_PACKAGE',
    )
  })
})

it('tells listeners after each commit which objects changed for whom, whatever a listener does', async ({
  site,
  column,
}) => {
  for (const tenant of ['a', 'b']) await site.addTenant(tenant)
  const events = []
  site.on('seeded', () => Promise.reject(new Error('a careless listener')))
  const stop = site.on('seeded', (event) =>
    events.push(column`select count(*) from status`.then(([visible]) => ({ ...event, visible }))),
  )
  await site.apply(helpdesk({ Open: {} }, { T: {} }), { dryRun: true })
  await site.apply(helpdesk({ Open: {} }, { T: {} }))
  await site.apply()
  const { run } = await site.apply(helpdesk({ Open: {} }, { T: { note: 'x' } }), { tenants: ['b'] })
  stop()
  await site.apply()
  expect(await Promise.all(events)).toMatchObject([
    { tenant: 'a', objects: ['ticket', 'status'], visible: 2 },
    { tenant: 'b', objects: ['ticket', 'status'] },
    { tenant: 'b', objects: ['ticket'], run },
  ])
})

describe('a database whose seeded tables are all empty', () => {
  const pkg = helpdesk({ Open: {} }, { T: { status: 'Open' } })

  it.for(['delete from ticket; delete from status', 'drop table ticket; drop table status'])(
    'is seeded afresh in dev after: %s',
    async (reset, { open, db, sql }) => {
      const dev = await open({ env: 'dev' })
      await dev.boot(pkg)
      await db.exec(reset)
      expect(counts(await dev.boot(pkg))).toEqual({ inserted: 2 })
      expect(await sql`select 1 from ticket t join status s on s.id = t.status`).toHaveLength(1)
    },
  )

  it('is not healed while one table has a row, nor after a purge', async ({ open, sql }) => {
    const dev = await open({ env: 'test' })
    await dev.boot(pkg)
    await sql`delete from ticket`
    expect((await dev.boot(pkg)).changed).toBe(false)
    await dev.purge('app')
    expect(await dev.boot(pkg)).toMatchObject({ changed: false, warnings: [] })
  })

  it('only warns in prod, and reseed --if-empty acts just there', async ({ site, sql }) => {
    await site.boot(pkg)
    await sql`delete from ticket`
    expect((await site.reseed('app', { ifEmpty: true })).changed).toBe(false)
    await sql`delete from status`
    expect(await site.boot(pkg)).toMatchObject({
      changed: false,
      warnings: [{ code: 'TABLES_EMPTY', hint: expect.stringContaining('reseed app --if-empty') }],
    })
    expect(counts(await site.reseed('app', { ifEmpty: true }))).toEqual({ inserted: 2 })
  })
})
