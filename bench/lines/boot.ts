import assert from 'node:assert/strict'
import { startSite } from '../contenders/seedkeep.js'
import { connected, type Target } from '../databases.js'
import { against, duration, inTurns, judged, type Line, number, statements, timed } from '../line.js'
import { seedStatuses, statusPackage } from '../statuses.js'

const CONDITION = "os.org.plan == 'pro'"

/** Of a site that has just been opened. */
async function idleBoot(target: Target, source: object, onStatement?: () => void): Promise<number> {
  let isBooting = false
  const { site, close } = await startSite(target, onStatement && (() => isBooting && onStatement()))
  isBooting = true
  globalThis.gc?.()
  return timed(async () => assert.equal((await site.boot(source)).changed, false)).finally(close)
}

export const boot: Line = async ({ target, other, rounds, size }) => {
  const [many, few] = [size(100_000), size(1000)]
  const [plain, conditional] = [statusPackage(1), statusPackage(2, CONDITION)]
  await seedStatuses(target, many)
  await seedStatuses(other, few)
  const both = (source: object) => [() => idleBoot(target, source), () => idleBoot(other, source)] as const
  const [large, small] = await inTurns(3 * rounds, both(plain))
  let count = 0
  await idleBoot(target, plain, () => count++)

  for (const one of [target, other]) {
    const { site, close } = await startSite(one)
    await site.apply(conditional).finally(close)
    await one.settle()
  }
  const [largeWith, smallWith, scan] = await inTurns(3 * rounds, [
    ...both(conditional),
    () => connected(target, ({ query }) => timed(() => query('select id, plan from org'))),
  ])
  const allowed = 6 * smallWith + scan
  return [
    against(`a boot with nothing new, ${number(many)} tenants`, `that of ${number(few)}`, 6, large, small),
    statements('', count, 8),
    [
      'the same, with a condition',
      'the same, plus one scan of the tenants',
      `${judged(duration(largeWith), largeWith <= allowed)} (of ${duration(allowed)})`,
    ],
  ]
}
