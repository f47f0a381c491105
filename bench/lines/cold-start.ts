import { execFileSync } from 'node:child_process'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { CLI, createTenants, TENANT_SOURCE } from '../contenders/seedkeep.js'
import { against, inTurns, type Line, timed } from '../line.js'
import { packageOf, recordsFor, tenantIds } from '../workload.js'

/** What a process does that only loads the driver and runs one query. */
const BARE = {
  SQLite: "new (await import('better-sqlite3')).default(url).prepare('select count(*) from org').get()",
  PostgreSQL:
    "const pool = new (await import('pg')).default.Pool({ connectionString: url }); await pool.query('select count(*) from org'); await pool.end()",
  MariaDB:
    "const pool = (await import('mysql2/promise')).createPool(url); await pool.query('select count(*) from org'); await pool.end()",
}

const node = (...args: string[]): Promise<number> =>
  timed(async () => execFileSync(process.execPath, args, { env: {} }))

export const coldStart: Line = async ({ target, rounds }) => {
  await target.reset()
  await createTenants(target, tenantIds(10))
  const script = (code: string): Promise<number> =>
    node('--input-type=module', '-e', `const url = ${JSON.stringify(target.url)}; ${code}`)
  const boot = (isNew: boolean): Promise<number> =>
    script(`const { openSite } = await import(${JSON.stringify(pathToFileURL(resolve('../dist/index.js')))})
      const site = await openSite({ database: url, tenantSource: ${JSON.stringify(TENANT_SOURCE)} })
      const report = await site.boot(${JSON.stringify(packageOf(recordsFor(100)))})
      await site.close()
      if (report.changed !== ${isNew}) throw new Error('The boot did not do what was expected.')`)
  await boot(true)
  const [own, bare, help, nothing] = await inTurns(5 * rounds, [
    () => boot(false),
    () => script(BARE[target.name]),
    () => node(CLI, '--help'),
    () => node('-e', '0'),
  ])
  return [
    against('a cold start: import, open, a boot with nothing new', 'the driver and one query', 2.5, own, bare),
    against('`seedkeep --help`', 'bare `node`', 3, help, nothing),
  ]
}
