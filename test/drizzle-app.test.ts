import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { dataset, seeds } from './support/packages.js'
import { CLI, expect, node, onPostgres, onSqlite, ROOT } from './support/suite.js'

const PUSH = [join(ROOT, 'node_modules/drizzle-kit/bin.cjs'), 'push', '--force']

onPostgres(
  'the Drizzle example signs up and upgrades, and drizzle-kit push leaves its ledger alone',
  async ({ db }) => {
    const run = (...args) => node(args, { cwd: join(ROOT, 'examples/drizzle-app'), env: { DATABASE_URL: db.url } })
    await run(...PUSH)
    const story = await run(join(ROOT, 'node_modules/jiti/lib/jiti-cli.mjs'), 'story.ts')
    expect([story.stderr, ...story.stdout.trimEnd().split('\n')]).toEqual([
      '',
      'Upgrade: 3 inserted, 5 updated, 2 kept',
      'Acme',
      '  admin: Can do everything (read, write, invite, export)',
      '  author: Can read and write (read)',
      '  digest: Acme weekly / Here is what happened.',
      '  welcome: Welcome to Acme / Hello! Start with the tour.',
      'Globex',
      '  admin: Can do everything (read, write, invite, export)',
      '  editor: Can read and write (read, write)',
      '  digest: Your week in review / Here is what happened.',
      '  welcome: Welcome to Globex / Hello! Start with the tour.',
      'Update available: Your week in review',
      'Kept: no update is waiting',
      'Reset: Your week in review',
    ])
    expect((await run(...PUSH)).status).toBe(0)
    expect((await run(CLI, 'plan', 'seeds/v2.ts', '--check')).status).toBe(0)
  },
)

onSqlite.for([
  ["tablesFilter: ['!seedkeep_*']", 1],
  ['', 0],
])(
  'drizzle-kit push with %j leaves %i packages in the ledger',
  async ([setting, packages], { site, db, file, folder }) => {
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'))
    file(
      'schema.ts',
      "import { sqliteTable, text } from 'drizzle-orm/sqlite-core'\nexport const role = sqliteTable('role', { name: text().primaryKey() })",
    )
    file(
      'drizzle.config.ts',
      `export default { dialect: 'sqlite', schema: './schema.ts', dbCredentials: { url: ${JSON.stringify(db.url)} }, ${setting} }`,
    )
    await db.exec('create table role (name text primary key not null)')
    await site.apply(seeds(dataset('role', { admin: {} })))
    await node(PUSH, { cwd: folder })
    expect((await site.status()).packages).toHaveLength(packages)
  },
)
