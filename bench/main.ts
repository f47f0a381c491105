import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { HOW_TO_GET_MYSQL, startMariaDb } from '../test/support/mysql-server.js'
import { HOW_TO_GET_POSTGRES, startPostgres } from '../test/support/postgres-server.js'
import { chart } from './chart.js'
import { connected, mysqlTarget, postgresTarget, sqliteTarget, type Target } from './databases.js'
import type { Line, Panel } from './line.js'
import { boot } from './lines/boot.js'
import { calls } from './lines/calls.js'
import { coldStart } from './lines/cold-start.js'
import { fleet } from './lines/fleet.js'
import { load } from './lines/load.js'
import { memory } from './lines/memory.js'
import { rivals } from './lines/rivals.js'
import { sites } from './lines/sites.js'
import { tables } from './lines/tables.js'
import { templates } from './lines/templates.js'
import { type Columns, rewritePage, table } from './page.js'

const LINES: Record<string, Line> = {
  start: coldStart,
  boot,
  tables,
  calls,
  fleet,
  load,
  rivals,
  templates,
  memory,
  sites,
}

const FULL = { rounds: 3, size: (count: number) => count }
const QUICK = { rounds: 1, size: (count: number) => count / 50 }

const folder = mkdtempSync(join(tmpdir(), 'seedkeep-bench-'))
const stops: (() => unknown)[] = [() => rmSync(folder, { recursive: true })]

/** Each starts its server, and gives two databases. */
const DATABASES: Record<string, () => Promise<[Target, Target]>> = {
  sqlite: async () => [sqliteTarget(join(folder, 'one.db')), sqliteTarget(join(folder, 'other.db'))],
  async postgres() {
    const url = process.env.TEST_DATABASE_URL || started(await startPostgres(), HOW_TO_GET_POSTGRES)
    return [postgresTarget(url), postgresTarget(url, 'seedkeep_bench_other')]
  },
  async mariadb() {
    // The ledger keeps a package as one value, and that of a million rows is past the default packet.
    const server = await startMariaDb(
      '--innodb-buffer-pool-size=1G',
      '--innodb-log-file-size=256M',
      '--max-allowed-packet=64M',
    )
    const url = started(server, HOW_TO_GET_MYSQL)
    return [mysqlTarget(url), mysqlTarget(url, 'seedkeep_bench_other')]
  },
}

function started(server: { url: string; stop(): unknown } | undefined, advice: string): string {
  if (!server) throw new Error(`A database server is missing. ${advice}`)
  stops.push(server.stop)
  return server.url
}

try {
  const { values, positionals } = parseArgs({ options: { quick: { type: 'boolean' } }, allowPositionals: true })
  const known = [...Object.keys(LINES), ...Object.keys(DATABASES)]
  const unknown = positionals.find((name) => !known.includes(name))
  if (unknown) throw new Error(`There is no line or database "${unknown}". Pick from: ${known.join(', ')}.`)
  const picked = <T>(all: Record<string, T>): [string, T][] =>
    Object.entries(all).filter(([name]) => positionals.includes(name) || !positionals.some((one) => one in all))

  const pairs: [Target, Target][] = []
  for (const [, start] of picked(DATABASES)) pairs.push(await start())
  const headings: string[] = []
  for (const [target] of pairs) {
    await target.reset()
    headings.push(`${target.name} ${(await connected(target, ({ query }) => query(target.versionSql)))[0]?.version}`)
  }
  const isForPage = !values.quick && pairs.length === Object.keys(DATABASES).length
  const measured = new Map<string, Columns>()
  for (const [name, line] of picked(LINES)) {
    const [columns, panels]: [Columns, Panel[][]] = [[], []]
    for (const [target, other] of pairs) {
      const own = join(folder, `${name}-${target.name}`)
      mkdirSync(own)
      const began = Date.now()
      const draw = (drawn: Panel[]): void => void panels.push(drawn)
      columns.push(await line({ ...(values.quick ? QUICK : FULL), target, other, folder: own, draw }))
      rmSync(own, { recursive: true })
      console.error(`${name} on ${target.name}: ${Math.round((Date.now() - began) / 1000)} s`)
    }
    measured.set(name, columns)
    if (isForPage) rewritePage((former) => table(headings, Object.keys(LINES), measured, former))
    if (isForPage && panels.length > 0) writeFileSync('../docs/reference/performance.svg', chart(panels))
  }
  console.log(table(headings, Object.keys(LINES), measured))
} finally {
  for (const stop of stops.reverse()) await stop()
}
