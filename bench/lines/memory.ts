import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { checkRows } from '../check.js'
import { CLI, createTenants, TENANT_SOURCE } from '../contenders/seedkeep.js'
import { connected, type Target } from '../databases.js'
import { duration, type Figure, judged, type Line, MiB, number } from '../line.js'
import { fieldsOf, OBJECT_NAMES, packageOf, recordsFor, tenantIds } from '../workload.js'

export const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))'

interface Footprint {
  peakMiB: number
  ms: number
  reportBytes: number
}

export const memory: Line = async ({ target, folder, size }) => {
  const [rows, tenants] = [size(1_000_000), size(10_000)]
  const one = await footprint(target, folder, { rows, tenants: 1 })
  const many = await footprint(target, folder, { rows: 100, tenants })
  await target.settle()
  const [ledger] = await connected(target, ({ query }) => query(target.ledgerBytesSql))
  const peak = (work: string, { peakMiB, ms }: Footprint, limit: number): Figure => [
    work,
    `under ${MiB(limit)}`,
    `${judged(MiB(peakMiB), peakMiB < limit)} (${duration(ms)})`,
  ]
  return [
    peak(`${number(rows)} rows from CSV, one tenant`, one, 1024),
    peak(`${number(tenants)} tenants × 100 rows`, many, 400),
    ['its JSON report', '', `${number(many.reportBytes / 1024)} KiB`],
    ['its ledger, with indexes, per row', '', `${number(Number(ledger?.bytes) / tenants / 100)} bytes`],
  ]
}

/** Runs `seedkeep apply --json` on records in CSV files, in a process of its own. */
async function footprint(
  target: Target,
  folder: string,
  { rows, tenants }: { rows: number; tenants: number },
): Promise<Footprint> {
  const records = recordsFor(rows)
  const pkg = packageOf(undefined) as { data: { object: string }[] }
  pkg.data = pkg.data.map((dataset) => ({ ...dataset, records: undefined, file: `${dataset.object}.csv` }))
  for (const object of OBJECT_NAMES)
    writeFileSync(join(folder, `${object}.csv`), [fieldsOf(object), ...records[object].map(Object.values)].join('\n'))
  writeFileSync(join(folder, 'package.json'), JSON.stringify(pkg))
  writeFileSync(
    join(folder, 'seedkeep.config.json'),
    JSON.stringify({ database: target.url, tenantSource: TENANT_SOURCE }),
  )
  await target.reset()
  await createTenants(target, tenantIds(tenants))

  const start = performance.now()
  const args = ['--import', REPORT_PEAK, CLI, 'apply', 'package.json', '--json']
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd: folder, maxBuffer: 2 ** 28 })
  const ms = performance.now() - start
  await checkRows(target, records, tenants, 'seedkeep apply')
  return { peakMiB: Number(stderr.trim().split('\n').at(-1)) / 1024, ms, reportBytes: Buffer.byteLength(stdout) }
}
