import assert from 'node:assert/strict'
import { createTenants, startSite } from '../contenders/seedkeep.js'
import { connected, type Target } from '../databases.js'
import { against, inTurns, type Line } from '../line.js'
import { createStatusTable } from '../statuses.js'
import { tenantIds } from '../workload.js'

/** The milliseconds for which this process had a processor. */
async function cpuTime(work: () => Promise<unknown>): Promise<number> {
  globalThis.gc?.()
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1000
}

/** A site with so many of the app's tables, two records in each, and settings for each as an ORM's adapter gives them. */
async function siteOf(target: Target, count: number) {
  const names = Array.from({ length: count }, (_, at) => `list_${at}`)
  const records = ['First', 'Second'].map((name, position) => ({ name, position, color: '#000000' }))
  const source = {
    manifest: { id: 'lists', version: '1.0.0' },
    data: names.map((object) => ({ object, mode: 'merge', records })),
  }
  const settings = { tables: Object.fromEntries(names.map((name) => [name, { softDelete: null }])) }
  await target.reset()
  await createTenants(target, tenantIds(2))
  for (const name of names) await createStatusTable(target, name)
  const warm = await startSite(target, undefined, settings)
  await warm.site.apply(source)
  return {
    close: warm.close,
    async boot() {
      const { site, close } = await startSite(target, undefined, settings)
      return cpuTime(async () => assert.equal((await site.boot(source)).changed, false)).finally(close)
    },
    async signUp(round: number) {
      await connected(target, ({ query }) => query('insert into org (id) values (?)', [`new${round}`]))
      return cpuTime(async () => assert.equal((await warm.site.addTenant(`new${round}`)).totals.inserted, 2 * count))
    },
  }
}

export const tables: Line = async ({ target, other, rounds }) => {
  const [many, few] = [await siteOf(target, 200), await siteOf(other, 20)]
  const boots = await inTurns(3 * rounds, [many.boot, few.boot])
  const signUps = await inTurns(5 * rounds, [many.signUp, few.signUp])
  await Promise.all([many.close(), few.close()])
  return [
    against("a site's first boot with nothing new, 200 tables", 'the CPU of 20', 12, ...boots),
    against('`addTenant`, 200 tables', 'the CPU of 20', 12, ...signUps),
  ]
}
