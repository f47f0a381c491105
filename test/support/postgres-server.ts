import { execFileSync } from 'node:child_process'
import { realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { findProgram, freePort, serverFolder } from './programs.js'

const HOW_TO_GET_IT =
  'Install it (Debian: apt-get install postgresql; macOS: brew install postgresql), or set TEST_DATABASE_URL to a server on which the role may create databases.'

/** Gives the tests a PostgreSQL server: the one that TEST_DATABASE_URL names, or a throwaway one. */
export default async function setup({ provide }) {
  if (process.env.TEST_DATABASE_URL) return provide('postgresUrl', process.env.TEST_DATABASE_URL)
  const initdb = findProgram('initdb')
  if (!initdb) {
    if (process.env.CI === 'true')
      throw new Error(`PostgreSQL is missing, and CI may not skip its tests. ${HOW_TO_GET_IT}`)
    console.warn(`PostgreSQL is missing, so its tests are skipped. ${HOW_TO_GET_IT}`)
    return provide('postgresUrl', '')
  }
  const { folder, as } = serverFolder('seedkeep-postgres-')
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(dirname(realpathSync(initdb)), program), ['-D', 'data', ...args], { ...as, stdio: 'pipe' })
  const port = await freePort()
  const options = `-p ${port} -h 127.0.0.1 -k ${folder} -c fsync=off -c synchronous_commit=off -c full_page_writes=off -c deadlock_timeout=100ms`
  run('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync')
  run('pg_ctl', '--log=log', '--wait', '-o', options, 'start')
  provide('postgresUrl', `postgres://postgres@127.0.0.1:${port}/postgres`)
  return () => {
    run('pg_ctl', '--mode=immediate', 'stop')
    rmSync(folder, { recursive: true })
  }
}
