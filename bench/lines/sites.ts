import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { openFleet } from '../../dist/fleet/index.js'
import type { Settings, SiteSettings } from '../../dist/index.js'
import { upsertTenant } from '../contenders/raw.js'
import { CLI } from '../contenders/seedkeep.js'
import { type Connection, connected, sqliteTarget, type Target } from '../databases.js'
import { against, judged, type Line, MiB, median, number, timed } from '../line.js'
import { packageOf, recordsFor } from '../workload.js'
import { REPORT_PEAK } from './memory.js'

const ROWS = 100
/** The one tenant of each site. */
const TENANT = 'default'

/** Many sites of one kind. */
interface Sites {
  settings: Settings & { sites: SiteSettings[] }
  /** Opens each site in turn, as a hand-written loop would. */
  each(work: (connection: Connection) => Promise<void>): Promise<void>
  ledgerBytes(): Promise<number>
}

interface SitesFigures {
  /** Median milliseconds for a change of one record. */
  seedkeep: number
  loop: number
  peakMiB: number
  ledgerBytes: number
}

/** SQLite files, and PostgreSQL's schemas. */
export const sites: Line = async ({ target, folder, rounds, size }) => {
  const work = `one record changes in ${number(size(2000))} files or ${number(size(1000))} schemas`
  if (target.name === 'MariaDB') return [work, '', '', ''].map((text) => [text, '', 'not measured'])
  const count = size(target.name === 'SQLite' ? 2000 : 1000)
  const few = await manySites(target, folder, count / 10, rounds)
  const many = await manySites(target, folder, count, rounds)
  return [
    against(work, 'a loop over them', 2, many.seedkeep, many.loop),
    against('', 'a tenth of the sites', 12, many.seedkeep, few.seedkeep),
    ['', `under ${MiB(400)}`, judged(MiB(many.peakMiB), many.peakMiB < 400)],
    ['the ledger of a site of 100 rows', '', `${number(many.ledgerBytes)} bytes`],
  ]
}

/** Files in WAL mode, as all of the benchmark's are. */
async function files(folder: string, count: number): Promise<Sites> {
  const home = join(folder, 'sites')
  rmSync(home, { recursive: true, force: true })
  mkdirSync(home)
  const targets = Array.from({ length: count }, (_, id) => sqliteTarget(join(home, `${id}.db`)))
  const each: Sites['each'] = async (work) => {
    for (const target of targets) await connected(target, work)
  }
  await each(async () => undefined)
  const [first] = targets as [Target]
  return {
    settings: { sites: targets.map(({ url }, id) => ({ id, database: url })) },
    each,
    ledgerBytes: () => connected(first, async ({ query }) => Number((await query(first.ledgerBytesSql))[0]?.bytes)),
  }
}

/** The loop has one connection, and sets its search path for each schema. */
async function schemas(target: Target, count: number): Promise<Sites> {
  await target.reset()
  const sites = Array.from({ length: count }, (_, id) => ({ id, schema: `t_${id}` }))
  await connected(target, async ({ query }) => {
    for (const { schema } of sites) await query(`create schema ${schema}`)
  })
  const bytes = `select sum(pg_total_relation_size(oid)) as bytes from pg_class
    where relnamespace = 't_0'::regnamespace and relkind = 'r' and relname like 'seedkeep%'`
  return {
    settings: { database: target.url, sites },
    each: (work) =>
      connected(target, async (connection) => {
        for (const { schema } of sites)
          await connection.query(`set search_path = ${schema}`).then(() => work(connection))
      }),
    ledgerBytes: () => connected(target, async ({ query }) => Number((await query(bytes))[0]?.bytes)),
  }
}

/** Seedkeep and the loop take turns on the same sites. The loop ships what Seedkeep just has, so that it makes no edit. */
async function manySites(target: Target, folder: string, count: number, rounds: number): Promise<SitesFigures> {
  const sites = target.name === 'SQLite' ? await files(folder, count) : await schemas(target, count)
  const apply = async (version: number): Promise<number> => {
    const [fleet, source] = [await openFleet(sites.settings), packageOf(recordsFor(ROWS, version), version)]
    return timed(async () => assert.deepEqual((await fleet.apply(source).finally(() => fleet.close())).failures, []))
  }
  await apply(1)
  const ledgerBytes = await sites.ledgerBytes()
  if (target.name !== 'SQLite') await connected(target, ({ query }) => query('vacuum analyze'))
  const [own, loop]: [number[], number[]] = [[], []]
  for (let version = 2; version < 2 + rounds; version++) {
    globalThis.gc?.()
    own.push(await apply(version))
    await assertOn(sites, version)
    const records = recordsFor(ROWS, version)
    loop.push(await timed(() => sites.each((connection) => upsertTenant(target, connection, records, TENANT))))
  }
  return { seedkeep: median(own), loop: median(loop), ledgerBytes, peakMiB: await peak(sites, folder, 2 + rounds) }
}

/** Of `seedkeep apply`, in a process of its own. */
async function peak(sites: Sites, folder: string, version: number): Promise<number> {
  writeFileSync(join(folder, 'package.json'), JSON.stringify(packageOf(recordsFor(ROWS, version), version)))
  writeFileSync(join(folder, 'seedkeep.config.json'), JSON.stringify(sites.settings))
  const args = ['--import', REPORT_PEAK, CLI, 'apply', 'package.json', '--json']
  const { stderr } = await promisify(execFile)(process.execPath, args, { cwd: folder })
  await assertOn(sites, version)
  return Number(stderr.trim().split('\n').at(-1)) / 1024
}

async function assertOn(sites: Sites, version: number): Promise<void> {
  const { contact } = recordsFor(ROWS, version)
  await sites.each(async ({ query }) => {
    const rows = await query('select title from contact order by email')
    assert.deepEqual(
      rows.map(({ title }) => title),
      contact.map(({ title }) => title),
      'the titles of a site',
    )
  })
}
