import Database from 'better-sqlite3'
import { onTestFinished } from 'vitest'
import { statuses } from './support/packages.js'
import {
  describe,
  expect,
  failure,
  isPostgres,
  isSqlite,
  it,
  itAtLength,
  onServers,
  onSqlite,
  someoneWaits,
} from './support/suite.js'

const many = (color) => statuses(Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`s${at}`, { color }])))

/**
 * A database for a site, and `waits`, which resolves once that site is held up by a lock of `db`'s connection.
 * SQLite keeps no list of who waits, so there the sign is that the site asks for the write lock twice in a row.
 */
function watched(db) {
  if (!isSqlite) return { database: db.url, waits: () => someoneWaits(db.sql) }
  let onStatement = (_sql) => undefined
  const database = new Database(db.url, { verbose: (sql) => onStatement(sql) })
  onTestFinished(() => void database.close())
  const waits = () =>
    new Promise((resolve) => {
      let isAsking = false
      onStatement = (sql) => {
        if (isAsking && sql === 'begin immediate') resolve()
        isAsking = sql === 'begin immediate' || (isAsking && !database.inTransaction)
      }
    })
  return { database, waits }
}

describe('runs at the same time', () => {
  itAtLength('four processes boot on an empty database, and each row lands once', async ({ start, file, column }) => {
    const path = file('seeds.json', many('red'))
    const runs = await Promise.all([1, 2, 3, 4].map(() => start('apply', path, '--if-newer', '--json')))
    expect(runs.map(({ status, stderr }) => [status, stderr])).toEqual(
      Array(4).fill([0, expect.stringMatching(/^database: .*\n$/)]),
    )
    expect(runs.map((run) => run.json().totals.inserted).sort()).toEqual([0, 0, 0, 200])
    expect(await column`select count(*) from status`).toEqual([200])
  })

  it('sign-ups during an upgrade end on the new version', async ({ site, open, sql }) => {
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    await site.apply(many('red'))
    const other = await open()
    const signUps = async (prefix) => {
      for (let at = 0; at < 6; at++) await other.addTenant(`${prefix}${at}`)
    }
    await Promise.all([signUps('x'), site.apply(many('blue')), signUps('y')])
    expect(await sql`select color, count(*) as n from status group by color`).toEqual([{ color: 'blue', n: 15 * 200 }])
  })

  it('two versions at once leave every tenant on the installed one', async ({ site, open, column }) => {
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    const version = (color, number) => statuses({ Open: { color } }, {}, number)
    await Promise.all([
      site.apply(version('red', '1.0.0'), { ifNewer: true }),
      (await open()).apply(version('blue', '2.0.0'), { ifNewer: true }),
    ])
    expect(await column`select color from status`).toEqual(['blue', 'blue', 'blue'])
  })
})

describe("the customer's transaction", () => {
  it('is waited for, and its edit is kept', async ({ db, open, sql, column }) => {
    const { database, waits } = watched(db)
    const site = await open({ database })
    await site.apply(statuses({ Open: { color: 'red', rate: 1 } }))
    await sql`begin`
    await sql`update status set color = 'mine'`
    const applying = site.apply(statuses({ Open: { color: 'blue', rate: 2 } }))
    expect(await Promise.race([waits().then(() => 'waits'), applying.then(() => 'ended')])).toBe('waits')
    await sql`commit`
    expect((await applying).totals.conflicts).toBe(1)
    expect(await column`select color from status where rate = 2`).toEqual(['mine'])
  })

  it('makes the run time out, with nothing written', async ({ site, open, sql, column }) => {
    await site.apply(statuses({ Open: { color: 'red' } }))
    await sql`begin`
    await sql`update status set label = 'mine'`
    expect(
      (await failure((await open({ lockTimeoutMs: 100 })).apply(statuses({ Open: { color: 'blue' } })))).code,
    ).toBe('LOCK_TIMEOUT')
    await sql`commit`
    expect(await column`select color from status`).toEqual(['red'])
  })

  onServers('holds up only its own tenant', async ({ site, open, sql, column }) => {
    for (const tenant of ['a', 'b', 'c']) await site.addTenant(tenant)
    await site.apply(statuses({ Open: { color: 'red' } }))
    await sql`begin`
    await sql`update status set label = 'mine' where organization_id = 'b'`
    const report = await (await open({ lockTimeoutMs: 100 })).apply(statuses({ Open: { color: 'blue' } }))
    await sql`commit`
    expect(report.failures).toMatchObject([{ tenant: 'b', error: { code: 'LOCK_TIMEOUT' } }])
    expect(await column`select color from status order by organization_id`).toEqual(['blue', 'red', 'blue'])
  })

  onServers('that deadlocks with a run loses nothing, and the run tries again', async ({ site, sql, column }) => {
    await site.apply(statuses({ A: { color: 'red' }, B: { color: 'red' } }))
    await sql`begin`
    // PostgreSQL gives up the transaction that looks first, and MySQL the one that has written less.
    if (isPostgres) await sql`set local deadlock_timeout = '30s'`
    else await sql(`insert into status (id) values ${Array.from({ length: 200 }, (_, at) => `('${at}')`)}`)
    await sql`update status set label = 'mine' where name = 'B'`
    const applying = site.apply(statuses({ A: { color: 'blue' }, B: { color: 'blue' } }))
    await someoneWaits(sql)
    await sql`update status set color = 'mine' where name = 'A'`
    await sql`commit`
    expect((await applying).ok).toBe(true)
    expect(await column`select color from status where name is not null order by name`).toEqual(['mine', 'blue'])
  })

  onSqlite("never falls inside Seedkeep's, on a shared handle", async ({ db, open }) => {
    const handle = db.connect()
    const site = await open({ database: handle })
    const seen = new Set()
    let done = false
    const app = async () => {
      while (!done) {
        seen.add(handle.inTransaction)
        await Promise.resolve()
        seen.add(handle.inTransaction)
        await new Promise(setImmediate)
      }
    }
    const running = app()
    await site.apply(many('red'))
    await site.addTenant('acme')
    done = true
    await running
    expect([...seen]).toEqual([false])
  })
})
