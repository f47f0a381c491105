import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { commands } from './support/commands.js'
import { statuses } from './support/packages.js'
import { describe, either, expect, isMysql, it, once } from './support/suite.js'

/** The arguments that would make each command right. */
const ARGUMENTS = {
  build: ['seeds.json', '--out', 'built.json'],
  diff: ['seeds.json', 'seeds.json'],
  export: ['status'],
  'tenant add': ['globex'],
  'tenant sync': ['acme'],
  'tenant forget': ['acme'],
  claim: ['user'],
  reseed: ['app'],
  purge: ['app'],
  revert: ['app', 'status'],
  resolve: ['app', 'status'],
  link: ['app', 'status', 'Open', '--row', '5d6f8c1e-0b7a-4c39-9a51-2f4e7d3b8a60'],
  undo: ['0my2tv3uyf90y'],
  uninstall: ['app'],
  rollback: ['app'],
  'rollout rollback': ['app'],
  explain: ['status', 'Open'],
  ...Object.fromEntries(['validate', 'apply', 'plan', 'adopt', 'rollout start'].map((name) => [name, ['seeds.json']])),
}

const all = commands()
  .filter(({ command }) => command.commands.length === 0)
  .map(({ words, command }) => ({
    name: words.join(' '),
    args: [...words, ...(ARGUMENTS[words.join(' ')] ?? [])],
    takes: (flag) => command.options.some(({ long }) => long === flag),
  }))

/** `dev` and `serve` are meant to outlast a database that is down. */
const ending = all.filter(({ name, takes }) => takes('--db') && !['dev', 'serve'].includes(name))

async function expectRefusal(cli, args, cause) {
  const { status, stdout, stderr } = await cli(...args)
  expect.soft({ args, status, stderr }).toEqual({ args, status: 1, stderr: expect.stringMatching(cause) })
  expect.soft(stdout + stderr, args.join(' ')).not.toMatch(/hunter2|\n\s+at |unexpected/i)
}

describe('every command', () => {
  once('has an example in its help', async ({ cli }) => {
    for (const { words } of commands())
      expect((await cli(...words, '--help')).stdout).toContain(['Example:\n  seedkeep', ...words.slice(0, 1)].join(' '))
  })

  once('names a wrong flag', async ({ cli }) => {
    for (const { args } of all)
      await expectRefusal(cli, [...args, '--dbb=postgres://app:hunter2@localhost/app'], /unknown option '--dbb/)
  })

  once('names a wrong path, and creates nothing', async ({ cli, file, db, folder }) => {
    file('seeds.json', statuses({ Open: {} }))
    for (const { args, takes } of all) {
      const wrong = args.map((word) => (word === 'seeds.json' ? 'absent.json' : word))
      if (args.includes('seeds.json')) await expectRefusal(cli, wrong, /absent\.json|need PostgreSQL/)
      if (takes('--config')) await expectRefusal(cli, [...args, '--config', 'absent.ts'], /absent\.ts/)
    }
    expect([db.url, join(folder, 'built.json')].filter(existsSync)).toEqual([])
  })

  once('names a wrong database, without its password', async ({ cli, file }) => {
    file('seeds.json', statuses({ Open: {} }))
    const wrong = {
      'postgres://app:hunter2@127.0.0.1:1/app': /127\.0\.0\.1:1/,
      'postgres://app:hunter2@[/app': /URL/,
      'mysql://app:hunter2@127.0.0.1:1/app': /127\.0\.0\.1:1|need PostgreSQL/,
      'mssql://app:hunter2@127.0.0.1:1/app': /must be a postgres:/,
      [file('notes.txt', 'This is no database. '.repeat(20))]: /not a database|need PostgreSQL/,
    }
    for (const [url, cause] of Object.entries(wrong))
      for (const { args } of ending) await expectRefusal(cli, [...args, '--db', url], cause)
  })

  it('gives up on a locked database', async ({ cli, file, site, db }) => {
    await site.addTenant('acme')
    await site.apply(statuses({ Open: {} }))
    await site.close()
    file('seeds.json', statuses({ Done: {} }))
    file('seedkeep.config.json', { lockTimeoutMs: 30 })
    await db.exec(
      either({
        sqlite: 'pragma locking_mode = exclusive; begin exclusive',
        postgres: 'begin; lock seedkeep.site, seedkeep.rollout, seedkeep.worker, status',
        mysql: 'lock tables seedkeep_site write, seedkeep_lock write, status write',
      }),
    )
    // MySQL waits a whole second at the least, so there it is every eighth command.
    for (const { args } of ending.filter(
      ({ name }, at) => !['init', 'worker'].includes(name) && (!isMysql || at % 8 === 1),
    ))
      await expectRefusal(cli, args, /lock|need PostgreSQL/i)
  })
})

it('names the row that a warning is about, also once its record is gone', async ({ cli, file, site, sql }) => {
  await site.apply(statuses({ Open: {}, Old: { color: 'red' } }))
  await sql`update status set color = 'mine'`
  const { stderr } = await cli('apply', file('seeds.json', statuses({ Open: {} }, { onRemove: 'delete' })))
  expect(stderr).toContain('status "Old": the row stays')
})
