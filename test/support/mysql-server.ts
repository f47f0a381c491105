import { execFile, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir, userInfo } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import mysql from 'mysql2/promise'
import { findProgram, freePort } from './programs.js'

export const HOW_TO_GET_MYSQL =
  'Install it (Debian: apt-get install mariadb-server; macOS: brew install mariadb), or set TEST_MYSQL_URL to a MySQL or MariaDB server on which the user has every right.'

export async function asMysqlAdmin(url: string, sql: string) {
  const admin = await mysql.createConnection(url)
  return (await admin.query(sql).finally(() => admin.end()))[0]
}

/** A throwaway MariaDB server with these options, or undefined where it is not installed. */
export async function startMariaDb(...options: string[]) {
  const [install, program] = ['mariadb-install-db', 'mariadbd'].map(findProgram)
  if (!install || !program) return undefined
  // Every CREATE TABLE waits for the disk, unless that is memory.
  const folder = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'seedkeep-mariadb-'))
  const port = await freePort()
  // A server that starts deletes the temporary tables in its tmpdir, and another that was using them crashes.
  const common = [
    '--no-defaults',
    `--datadir=${folder}`,
    `--tmpdir=${folder}`,
    `--user=${userInfo().username}`,
    '--innodb-log-file-size=8M',
  ]
  await promisify(execFile)(install, [
    ...common,
    ...options.filter((option) => option.includes('table-names')),
    '--auth-root-authentication-method=normal',
    '--skip-test-db',
  ])
  const url = `mysql://root@127.0.0.1:${port}/mysql`
  const place = [`--port=${port}`, '--bind-address=127.0.0.1', `--socket=${folder}/socket`, '--skip-name-resolve']
  const start = async () => {
    const child = spawn(program, [...common, ...place, ...options], { stdio: 'ignore' })
    while (!(await asMysqlAdmin(url, 'select 1').catch(() => undefined))) {
      if (child.exitCode !== null) throw new Error(`MariaDB ended with ${child.exitCode}.`)
      await sleep(50)
    }
    return child
  }
  let server = await start()
  const kill = () => server.kill('SIGKILL') && once(server, 'exit')
  return {
    url,
    /** A crash: the server recovers from its log. */
    async restart() {
      await kill()
      server = await start()
    },
    async stop() {
      await kill()
      rmSync(folder, { recursive: true })
    },
  }
}

/** Gives the tests a server: the one that TEST_MYSQL_URL names, or a throwaway one. */
export default async function setup({ provide }) {
  const [given, prefix] = [process.env.TEST_MYSQL_URL, `seedkeep_test_${randomBytes(4).toString('hex')}_`]
  provide('mysqlPrefix', prefix)
  if (given) {
    provide('mysqlUrl', given)
    return async () => {
      for (const row of await asMysqlAdmin(given, `show databases like '${prefix}%'`))
        await asMysqlAdmin(given, `drop database ${Object.values(row)[0]}`)
    }
  }
  const server = await startMariaDb(
    '--innodb-flush-log-at-trx-commit=0',
    '--innodb-file-per-table=0',
    '--innodb-stats-persistent=0',
  )
  if (!server && process.env.CI === 'true')
    throw new Error(`MariaDB is missing, and CI may not skip its tests. ${HOW_TO_GET_MYSQL}`)
  if (!server) console.warn(`MariaDB is missing, so its tests are skipped. ${HOW_TO_GET_MYSQL}`)
  provide('mysqlUrl', server?.url ?? '')
  return server?.stop
}
