import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { cpus, tmpdir, totalmem } from 'node:os'
import { join } from 'node:path'
import { HOW_TO_GET_MYSQL, startMariaDb } from '../test/support/mysql-server.js'
import { HOW_TO_GET_POSTGRES, startPostgres } from '../test/support/postgres-server.js'
import { chart, milliseconds, type Panel } from './chart.js'
import { objectStack } from './contenders/objectstack.js'
import { floor, handLoop } from './contenders/raw.js'
import { seedkeep } from './contenders/seedkeep.js'
import { manySites } from './contenders/sites.js'
import { connected, mysqlTarget, postgresTarget, sqliteTarget, type Target } from './databases.js'
import { CLI, footprint } from './memory.js'
import { type Entrant, median, race, type Step, timed } from './race.js'
import { bootStatements, signUps } from './statements.js'
import { templateFixes } from './templates.js'

const ROUNDS = 3
const HEAP_CAP = '--max-old-space-size=1280'
const DOCS = '../docs'

/** One line of the table, for one database. */
type Figure = [work: string, target: string, result: string]

const times = (ratio: number): string => `${ratio.toFixed(ratio < 20 ? 1 : 0)}×`
const judged = (text: string, holds: boolean): string => (holds ? text : `**${text}, missed**`)
const atMost = (work: string, what: string, value: number, limit: number, show: (value: number) => string): Figure => [
  work,
  `at most ${show(limit).replace('.0', '')}${what}`,
  judged(show(value), value <= limit),
]
const faster = (work: string, than: string, ratio: number, least: number): Figure => [
  work,
  `${least}× faster than ${than}`,
  judged(times(ratio), ratio >= least),
]
const MiB = (value: number): string => `${Math.round(value).toLocaleString('en-US')} MiB`

async function races(target: Target): Promise<{ figures: Figure[]; panels: Panel[] }> {
  const everyone = [seedkeep, floor, handLoop, objectStack]
  const entrants: Entrant[] = [
    ...everyone.map((contender): Entrant => ({ contender, rows: 20_000, tenants: 1, steps: ['load'] })),
    ...everyone.map(
      (contender): Entrant => ({
        contender,
        rows: 100,
        tenants: 1000,
        steps: contender === floor ? ['load', 'change'] : ['load', 'boot', 'change'],
      }),
    ),
    { contender: seedkeep, rows: 200_000, tenants: 1, steps: ['load'] },
    { contender: seedkeep, rows: 100, tenants: 100, steps: ['load'] },
  ]
  const results = await race(target, entrants, ROUNDS)
  const panel = (title: string, first: number, step: Step): Panel => ({
    title: `${target.name}: ${title}`,
    bars: everyone.flatMap(({ name }, at) =>
      [results[first + at]?.[step] ?? []].flat().map((ms) => ({ label: name, ms })),
    ),
  })
  const titles = [
    'first load, 20,000 rows',
    'first load, 1,000 tenants × 100 rows',
    'boot with nothing new, 1,000 tenants',
    'one record changes, 1,000 tenants',
  ] as const
  const panels = [
    panel(titles[0], 0, 'load'),
    panel(titles[1], 4, 'load'),
    panel(titles[2], 4, 'boot'),
    panel(titles[3], 4, 'change'),
  ]
  const ms = (at: number, who: string): number => panels[at]?.bars.find(({ label }) => label === who)?.ms ?? Number.NaN
  const lead = (at: number, who: string): number => ms(at, who) / ms(at, seedkeep.name)
  const figures = [
    ...[0, 1].flatMap((at) => [
      atMost(titles[at] ?? '', ' the floor', 1 / lead(at, floor.name), target.loadLimit, times),
      faster('', objectStack.name, lead(at, objectStack.name), 4),
    ]),
    faster(titles[2], objectStack.name, lead(2, objectStack.name), 100),
    atMost('', ' statements', await bootStatements(target, 1000), 8, String),
    atMost('the same, one tenant', ' statements', await bootStatements(target, 1), 8, String),
    faster(titles[3], objectStack.name, lead(3, objectStack.name), 20),
    faster('', 'the hand loop', lead(3, handLoop.name), 20),
    atMost(
      '200,000 rows against 20,000',
      ' the time',
      (results[8]?.load ?? Number.NaN) / ms(0, seedkeep.name),
      12,
      times,
    ),
    atMost(
      '1,000 tenants against 100',
      ' the time',
      ms(1, seedkeep.name) / (results[9]?.load ?? Number.NaN),
      12,
      times,
    ),
  ]
  return { figures, panels }
}

async function signUpFigures(small: Target, large: Target): Promise<Figure[]> {
  const [few, many] = await signUps([
    [small, 10],
    [large, 10_000],
  ])
  if (!few || !many) throw new Error('No sign-up was measured.')
  return [
    atMost('`addTenant`, 100 rows in 5 tables', ' statements', Math.max(few.statements, many.statements), 25, String),
    [
      '',
      'the same (within 10%) with 10 and 10,000 tenants',
      judged(`${milliseconds(few.ms)}, ${milliseconds(many.ms)}`, many.ms <= few.ms * 1.1),
    ],
  ]
}

async function mergeFigure(target: Target, other: Target): Promise<Figure> {
  const { untouched, edited } = await templateFixes([target, other], 10_000, ROUNDS)
  return atMost('a fix merges into 10,000 edited templates', ' the time unedited', edited / untouched, 2, times)
}

async function sizeFigures(target: Target, folder: string): Promise<Figure[]> {
  const million = { rows: 1_000_000, tenants: 1 }
  const [free, capped] = [
    await footprint(target, folder, million),
    await footprint(target, folder, million, [HEAP_CAP]),
  ]
  const fleet = await footprint(target, folder, { rows: 100, tenants: 10_000 })
  await target.settle()
  const [ledger] = await connected(target, ({ query }) => query(target.ledgerBytesSql))
  const memory = (work: string, { peakMiB, seconds }: typeof fleet, limit: number): Figure => [
    work,
    `under ${MiB(limit)}`,
    `${judged(MiB(peakMiB), peakMiB < limit)} (${Math.round(seconds)} s)`,
  ]
  return [
    memory('1,000,000 rows from CSV, one tenant', free, 1536),
    memory(`the same, with \`${HEAP_CAP}\``, capped, 1536),
    memory('10,000 tenants × 100 rows', fleet, 400),
    ['', 'its JSON report', `${Math.round(fleet.reportBytes / 1024)} KiB`],
    ['', 'its ledger, with indexes, per row', `${Math.round(Number(ledger?.bytes) / 1e6)} bytes`],
  ]
}

/** SQLite files, and PostgreSQL's schemas. */
async function sitesFigures(target: Target, folder: string): Promise<Figure[]> {
  const count = { SQLite: 2000, PostgreSQL: 1000, MariaDB: 0 }[target.name]
  const [few, many] =
    count > 0
      ? [await manySites(target, folder, count / 10, ROUNDS), await manySites(target, folder, count, ROUNDS)]
      : []
  const [ratio, growth] = [Number(many?.seedkeep) / Number(many?.loop), Number(many?.seedkeep) / Number(few?.seedkeep)]
  const figures: Figure[] = [
    atMost('one record changes, 2,000 files or 1,000 schemas', ' a loop over them', ratio, 2, times),
    ['', 'its time for each site', milliseconds(Number(many?.seedkeep) / count)],
    atMost('', ' the time of a tenth of the sites', growth, 12, times),
    ['', `under ${MiB(400)}`, judged(MiB(Number(many?.peakMiB)), Number(many?.peakMiB) < 400)],
    ['', 'its ledger, per site of 100 rows', `${many?.ledgerBytes.toLocaleString('en-US')} bytes`],
  ]
  return many ? figures : figures.map(([work, goal]) => [work, goal, 'not measured'])
}

async function helpRatio(): Promise<number> {
  const samples: [number[], number[]] = [[], []]
  for (let round = 0; round < 15; round++)
    for (const [at, args] of [
      [CLI, '--help'],
      ['-e', '0'],
    ].entries())
      samples[at]?.push(await timed(async () => execFileSync(process.execPath, args, { env: {} })))
  return median(samples[0]) / median(samples[1])
}

const folder = mkdtempSync(join(tmpdir(), 'seedkeep-bench-'))
const server = process.env.TEST_DATABASE_URL
  ? { url: process.env.TEST_DATABASE_URL, stop: () => undefined }
  : await startPostgres()
if (!server) throw new Error(`PostgreSQL is missing. ${HOW_TO_GET_POSTGRES}`)
const mariaDb = await startMariaDb('--innodb-buffer-pool-size=1G', '--innodb-log-file-size=256M')
try {
  if (!mariaDb) throw new Error(`MariaDB is missing. ${HOW_TO_GET_MYSQL}`)
  const pairs: [Target, Target][] = [
    [sqliteTarget(join(folder, 'one.db')), sqliteTarget(join(folder, 'other.db'))],
    [postgresTarget(server.url), postgresTarget(server.url, 'seedkeep_bench_other')],
    [mysqlTarget(mariaDb.url), mysqlTarget(mariaDb.url, 'seedkeep_bench_other')],
  ]
  const columns = []
  for (const [target, other] of pairs) {
    console.error(`Measuring ${target.name}…`)
    const { figures, panels } = await races(target)
    const more = [
      await mergeFigure(target, other),
      ...(await signUpFigures(target, other)),
      ...(await sizeFigures(target, folder)),
      ...(await sitesFigures(target, folder)),
    ]
    for (const figure of [...figures, ...more]) console.error(`  ${figure.join('  ')}`)
    const [about] = await connected(target, ({ query }) => query(target.versionSql))
    columns.push({ heading: `${target.name} ${about?.version}`, figures: [...figures, ...more], panels })
  }
  const help = await helpRatio()
  const row = (cells: string[]): string => `| ${cells.join(' | ')} |`
  const figures = [
    row(['work', 'target', ...columns.map(({ heading }) => heading)]),
    row(['---', '---', ...columns.map(() => '---')]),
    ...(columns[0]?.figures ?? []).map(([work, target], at) =>
      row([
        work,
        target,
        ...columns.map(({ figures }) => {
          const [, own, result] = figures[at] as Figure
          return own === target ? result : `${result} (${own.replace(/ the floor$/, '')})`
        }),
      ]),
    ),
    '',
    `\`seedkeep --help\` takes ${judged(times(help), help <= 3)} as long as bare \`node\` (target: at most 3×).`,
    `Measured on ${cpus().length} cores (${cpus()[0]?.model.trim()}), with ${Math.round(totalmem() / 2 ** 30)} GiB of memory and Node ${process.versions.node}.`,
  ].join('\n')
  console.log(figures)
  const page = join(DOCS, 'performance.md')
  writeFileSync(
    page,
    readFileSync(page, 'utf8').replace(/(?<=<!-- figures -->\n\n).*(?=\n\n<!-- end -->)/s, () => figures),
  )
  writeFileSync(join(DOCS, 'performance.svg'), chart(columns.map(({ panels }) => panels)))
} finally {
  await server.stop()
  await mariaDb?.stop()
  rmSync(folder, { recursive: true })
}
