import { checkRows } from './check.js'
import type { Contender } from './contenders/contender.js'
import type { Target } from './databases.js'
import { median, timed } from './line.js'
import { recordsFor, tenantIds } from './workload.js'

/** The version that each step ships. They run in this order, on one database. */
const STEPS = { load: 1, boot: 1, change: 2 }

export type Step = keyof typeof STEPS

export interface Entrant {
  contender: Contender
  rows: number
  tenants: number
  steps: Step[]
}

/** Median milliseconds. */
export type Times = Partial<Record<Step, number>>

/** The entrants take turns, so that a noisy minute hits them alike. */
export async function race(target: Target, entrants: Entrant[], rounds: number): Promise<Times[]> {
  const laps: Times[][] = entrants.map(() => [])
  for (let round = 0; round < rounds; round++)
    for (const [at, entrant] of entrants.entries()) laps[at]?.push(await lap(target, entrant))
  return entrants.map(({ steps }, at) =>
    Object.fromEntries(steps.map((step) => [step, median(laps[at]?.map((times) => times[step] as number) ?? [])])),
  )
}

async function lap(target: Target, { contender, rows, tenants, steps }: Entrant): Promise<Times> {
  const times: Times = {}
  await target.reset()
  await contender.prepare(target, tenantIds(tenants))
  for (const step of steps) {
    const records = recordsFor(rows, STEPS[step])
    const loader = await contender.start(target, tenantIds(tenants))
    await target.settle()
    globalThis.gc?.()
    times[step] = await timed(() => loader.load(records, STEPS[step]))
    await loader.close()
    await checkRows(target, records, tenants, contender.name)
  }
  return times
}
