import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'
import { findProgram, freePort, serverFolder } from './programs.js'

export const HOW_TO_GET_POSTGRES =
  'Install it (Debian: apt-get install postgresql; macOS: brew install postgresql), or set TEST_DATABASE_URL to a server on which the role may create databases.'

export async function asAdmin(url: string, sql: string) {
  const admin = new pg.Client(url)
  await admin.connect()
  return (await admin.query(sql).finally(() => admin.end())).rows
}

/** A throwaway server with these settings, or undefined where PostgreSQL is not installed. */
export async function startPostgres(settings: Record<string, string> = {}) {
  const initdb = findProgram('initdb')
  if (!initdb) return undefined
  const { folder, as } = serverFolder('seedkeep-postgres-')
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(join(dirname(realpathSync(initdb)), program), ['-D', 'data', ...args], as)
  const port = await freePort()
  const options = [`-p ${port} -h 127.0.0.1 -k ${folder}`, ...Object.entries(settings).map((pair) => pair.join('='))]
  await run('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync')
  await run('pg_ctl', '--log=log', '--wait', '-o', options.join(' -c '), 'start')
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    /** `immediate` is a crash: the server recovers from its log. */
    restart: (mode: 'fast' | 'immediate') => run('pg_ctl', '--log=log', '--wait', `--mode=${mode}`, 'restart'),
    async stop() {
      await run('pg_ctl', '--mode=immediate', 'stop')
      rmSync(folder, { recursive: true })
    },
  }
}

/** Gives the tests a PostgreSQL server: the one that TEST_DATABASE_URL names, or a throwaway one. */
export default async function setup({ provide }) {
  const [given, prefix] = [process.env.TEST_DATABASE_URL, `seedkeep_test_${randomBytes(4).toString('hex')}_`]
  provide('databasePrefix', prefix)
  if (given) {
    provide('postgresUrl', given)
    return async () => {
      for (const { datname } of await asAdmin(given, `select datname from pg_database where datname ^@ '${prefix}'`))
        await asAdmin(given, `drop database ${datname} with (force)`)
    }
  }
  const server = await startPostgres({
    fsync: 'off',
    synchronous_commit: 'off',
    full_page_writes: 'off',
    deadlock_timeout: '100ms',
  })
  if (!server && process.env.CI === 'true')
    throw new Error(`PostgreSQL is missing, and CI may not skip its tests. ${HOW_TO_GET_POSTGRES}`)
  if (!server) console.warn(`PostgreSQL is missing, so its tests are skipped. ${HOW_TO_GET_POSTGRES}`)
  provide('postgresUrl', server?.url ?? '')
  return server?.stop
}
