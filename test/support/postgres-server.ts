import { execFileSync } from 'node:child_process'
import { realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { findProgram, freePort, serverFolder } from './programs.js'

export const HOW_TO_GET_POSTGRES =
  'Install it (Debian: apt-get install postgresql; macOS: brew install postgresql), or set TEST_DATABASE_URL to a server on which the role may create databases.'

/** A throwaway server with these settings, or undefined where PostgreSQL is not installed. */
export async function startPostgres(settings: Record<string, string> = {}) {
  const initdb = findProgram('initdb')
  if (!initdb) return undefined
  const { folder, as } = serverFolder('seedkeep-postgres-')
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(dirname(realpathSync(initdb)), program), ['-D', 'data', ...args], { ...as, stdio: 'pipe' })
  const port = await freePort()
  const options = [`-p ${port} -h 127.0.0.1 -k ${folder}`, ...Object.entries(settings).map((pair) => pair.join('='))]
  run('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync')
  run('pg_ctl', '--log=log', '--wait', '-o', options.join(' -c '), 'start')
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    /** `immediate` is a crash: the server recovers from its log. */
    restart: (mode: 'fast' | 'immediate') => void run('pg_ctl', '--log=log', '--wait', `--mode=${mode}`, 'restart'),
    stop() {
      run('pg_ctl', '--mode=immediate', 'stop')
      rmSync(folder, { recursive: true })
    },
  }
}

/** Gives the tests a PostgreSQL server: the one that TEST_DATABASE_URL names, or a throwaway one. */
export default async function setup({ provide }) {
  if (process.env.TEST_DATABASE_URL) return provide('postgresUrl', process.env.TEST_DATABASE_URL)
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
