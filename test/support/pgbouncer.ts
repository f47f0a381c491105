import { spawn } from 'node:child_process'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { findProgram, freePort, serverFolder } from './programs.js'

/** PgBouncer in transaction mode, with two connections to the server, until the test ends. Gives the URL through it. */
export async function startPgBouncer(url: string, skip) {
  const program = findProgram('pgbouncer')
  skip(!program && process.env.CI !== 'true', 'pgbouncer is not installed')
  const [server, port, { folder, as }] = [new URL(url), await freePort(), serverFolder('seedkeep-pgbouncer-')]
  const target = `host=${server.hostname} port=${server.port || 5432} user=${server.username}${server.password && ` password=${server.password}`}`
  writeFileSync(
    join(folder, 'ini'),
    `[databases]\n* = ${target}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n`,
  )
  const bouncer = spawn(program, ['ini'], as)
  onTestFinished(() => {
    bouncer.kill('SIGKILL')
    rmSync(folder, { recursive: true })
  })
  await new Promise((ready) => bouncer.stderr.on('data', (text) => String(text).includes('process up') && ready()))

  return Object.assign(new URL(url), { hostname: '127.0.0.1', port }).href
}
