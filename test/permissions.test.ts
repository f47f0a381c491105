import { execFileSync } from 'node:child_process'
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import pg from 'pg'
import { rolloutStatus, runWorker, startRollout } from 'seedkeep/fleet'
import { dataset, seeds, statuses } from './support/packages.js'
import { startPostgres } from './support/postgres-server.js'
import { findProgram, serverFolder } from './support/programs.js'
import { counts, describe, expect, failure, onPostgres, ROOT } from './support/suite.js'

const SCHEMA = `create table org (id text primary key); insert into org values ('a'), ('b');
  create table perm (id serial primary key, name text);
  create table role (id integer generated always as identity primary key, organization_id text not null references org, name text, label text);
  create table may (role_id integer not null references role, perm_id integer not null references perm, primary key (role_id, perm_id))`
const SETTINGS = { tenantSource: { table: 'org' } }
const version = (label, name = 'Admin', more = {}) =>
  seeds(
    dataset('perm', { read: more }),
    dataset('role', { Owner: { label }, [name]: { label } }, { onRemove: 'delete' }),
    dataset('may', [{ role_id: name, perm_id: 'read' }], { externalId: ['role_id', 'perm_id'], onRemove: 'delete' }),
  )

/** The statements that the manual gives under a heading. */
function documented(heading) {
  const section = readFileSync(join(ROOT, 'docs/reference/permissions.md'), 'utf8').split(`\n## ${heading}\n`)[1]
  return /```sql\n(.*?)```/s.exec(section)[1].trim().split('\n')
}
const grant = (db, { name }, statements) => db.exec(statements.join('\n').replaceAll(/\bapp;/g, `${name};`))

async function signUp(db, site, { database }) {
  const transaction = new pg.Client(database)
  await transaction.connect()
  await db.exec(`insert into org values ('c') on conflict do nothing`)
  await transaction.query('begin isolation level repeatable read')
  return site.addTenant('c', { transaction }).finally(() => transaction.end())
}

/** For each heading, what its role must be able to do, and whether another role has installed a version before. */
const WORK = {
  Plans: {
    isInstalled: true,
    async do(site) {
      expect(counts(await site.apply(version('v2', 'Boss'), { dryRun: true }))).toMatchObject({
        inserted: 4,
        removed: 4,
      })
      await Promise.all([site.status(), site.drift(), site.history(), site.explain('role', 'Admin', { tenant: 'a' })])
      expect(await site.idOf('role', 'Admin', { tenant: 'a' })).not.toBeNull()
    },
  },
  'Sign-ups': {
    isInstalled: true,
    do: async (site, db, app) => expect(counts(await signUp(db, site, app)).inserted).toBe(3),
  },
  Runs: {
    async do(site) {
      await site.apply(version('v1'))
      const { ok, run } = await site.apply(version('v2', 'Boss'))
      const reports = [
        await site.undo(run),
        await site.purge('app', { confirm: true }),
        await site.reseed('app', { confirm: true }),
      ]
      expect([ok, ...reports.map((report) => report.ok)]).toEqual([true, true, true, true])
    },
  },
}

describe.for(Object.keys(WORK))("the manual's grants for %s", (heading) => {
  const statements = documented(heading)
  const attempt = async (granted, { db, open, role }) => {
    await db.exec(SCHEMA)
    if (WORK[heading].isInstalled) await (await open(SETTINGS)).apply(version('v1'))
    const app = await role()
    await grant(db, app, granted)
    await WORK[heading].do(await open({ ...SETTINGS, database: app.database }), db, app)
  }

  onPostgres('are enough', ({ db, open, role }) => attempt(statements, { db, open, role }))

  onPostgres.for(statements)(
    'are not without "%s", and the error says what to grant',
    async (missing, { db, open, role }) => {
      const error = await failure(
        attempt(
          statements.filter((statement) => statement !== missing),
          { db, open, role },
        ),
      )
      expect(error).toMatchObject({ code: 'DATABASE_ERROR', message: expect.stringContaining('GRANT ') })
    },
  )
})

onPostgres(
  "a role that doesn't own the ledger upgrades, and one that may create tables declares objects",
  async ({ db, open, role }) => {
    await db.exec(SCHEMA)
    const [owner, other] = [await role('create on schema public'), await role()]
    await grant(db, owner, documented('Runs'))
    await (await open({ ...SETTINGS, database: owner.database })).apply(statuses({ Open: { color: 'red' } }))
    await grant(db, other, [
      'grant usage on schema seedkeep to app;',
      'grant select, insert, update, delete on all tables in schema public, seedkeep to app;',
    ])
    const site = await open({ ...SETTINGS, database: other.database })
    expect(counts(await site.apply(statuses({ Open: { color: 'blue' } })))).toEqual({ updated: 2 })
  },
)

onPostgres('records with ids of their own need more of their sequence', async ({ db, open, role }) => {
  await db.exec(SCHEMA)
  const app = await role()
  await grant(db, app, documented('Runs'))
  const [site, numbered] = [await open({ ...SETTINGS, database: app.database }), version('v1', 'Admin', { id: 50 })]
  expect((await failure(site.apply(numbered))).message).toContain('SELECT and UPDATE')
  await grant(db, app, ['grant select, update on perm_id_seq to app;'])
  expect((await site.apply(numbered)).ok).toBe(true)
})

onPostgres("a worker is refused unless it is the queue's owner, or a member", async ({ db, open, role }) => {
  await db.exec(SCHEMA)
  const [app, worker] = [await role(), await role()]
  await grant(db, app, documented('Runs'))
  const site = await open({ ...SETTINGS, database: app.database })
  expect((await failure(startRollout(site, version('v1')))).message).toContain('GRANT CREATE ON DATABASE')
  const database = new URL(db.url).pathname.slice(1)
  await grant(db, app, [documented('Workers')[0].replace('shop', database)])
  await startRollout(site, version('v1'))
  await db.exec(`revoke create on database ${database} from ${app.name}`)
  await db.exec(`grant usage on schema seedkeep, seedkeep_queue to ${worker.name};
    grant all on all tables in schema public, seedkeep, seedkeep_queue to ${worker.name}`)
  const work = async () => runWorker(await open({ database: worker.database }), { untilIdle: true })
  expect((await failure(work())).message).toContain(`GRANT ${app.name} TO ${worker.name}`)
  await db.exec(`grant ${app.name} to ${worker.name}`)
  await work()
  expect(await rolloutStatus(site)).toMatchObject({ state: 'done', tenants: { done: 2, failed: 0 } })
})

onPostgres(
  'a self-signed certificate is refused with the ways out, and both work',
  async ({ open, skip, onTestFinished }) => {
    const openssl = findProgram('openssl') ?? skip()
    const { folder, as } = serverFolder('seedkeep-tls-')
    const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1']
    execFileSync(
      openssl,
      ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', 'key', '-out', 'cert', ...subject],
      { ...as, stdio: 'ignore' },
    )
    const server =
      (await startPostgres({ ssl: 'on', ssl_key_file: join(folder, 'key'), ssl_cert_file: join(folder, 'cert') })) ??
      skip()
    onTestFinished(() => server.stop().then(() => rmSync(folder, { recursive: true })))
    const status = async (query) => (await open({ database: `${server.url}?${query}` })).status()
    expect(await failure(status('sslmode=require'))).toMatchObject({
      code: 'DATABASE_UNAVAILABLE',
      message: expect.stringContaining('sslrootcert'),
    })
    for (const query of ['sslmode=no-verify', `sslmode=require&sslrootcert=${join(folder, 'cert')}`])
      expect(await status(query)).toEqual({ packages: [] })
  },
)
