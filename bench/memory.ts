import { execFile } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { checkRows } from './check.js'
import { createTenants, TENANT_SOURCE } from './contenders/seedkeep.js'
import type { Target } from './databases.js'
import { fieldsOf, OBJECT_NAMES, packageOf, recordsFor, tenantIds } from './workload.js'

export const CLI = resolve('../dist/cli/main.js')

export const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))'

export interface Footprint {
  peakMiB: number
  seconds: number
  reportBytes: number
}

/** Runs `seedkeep apply --json` on records in CSV files, in a process of its own. */
export async function footprint(
  target: Target,
  folder: string,
  { rows, tenants }: { rows: number; tenants: number },
  nodeFlags: string[] = [],
): Promise<Footprint> {
  const records = recordsFor(rows)
  const pkg = packageOf(undefined) as { data: { object: string }[] }
  pkg.data = pkg.data.map((dataset) => ({ ...dataset, records: undefined, file: `${dataset.object}.csv` }))
  mkdirSync(folder, { recursive: true })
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
  const args = [...nodeFlags, '--import', REPORT_PEAK, CLI, 'apply', 'package.json', '--json']
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd: folder, maxBuffer: 2 ** 28 })
  const seconds = (performance.now() - start) / 1000
  await checkRows(target, records, tenants, 'seedkeep apply')
  return { peakMiB: Number(stderr.trim().split('\n').at(-1)) / 1024, seconds, reportBytes: Buffer.byteLength(stdout) }
}
