import { SqlDriver } from '@objectstack/driver-sql'
import { SeedLoaderService } from '@objectstack/metadata-protocol'
import { ObjectQL } from '@objectstack/objectql'
import { SeedLoaderRequestSchema } from '@objectstack/spec/data'
import { connected, type Target } from '../databases.js'
import { keyOf, OBJECT_NAMES, objectDefinition } from '../workload.js'
import type { Contender, Loader } from './contender.js'

const ORGANIZATION = { name: 'sys_organization', fields: { name: { type: 'text' } } }
const logger = Object.fromEntries(['debug', 'info', 'warn', 'error'].map((level) => [level, () => undefined]))

/** Its own engine, SQL driver and seed loader, with no plugins and no logging, called once for each tenant. */
async function start({ name, url }: Target, tenants: string[]): Promise<Loader> {
  const driver = new SqlDriver(
    name === 'SQLite'
      ? { client: 'better-sqlite3', connection: { filename: url }, useNullAsDefault: true }
      : { client: name === 'PostgreSQL' ? 'pg' : 'mysql2', connection: url, log: logger },
  )
  Object.assign(driver, { logger })
  const engine = new ObjectQL({ logger })
  engine.registry.logLevel = 'silent'
  engine.registerDriver(driver, true)
  await engine.init()
  // Its unique index cannot serve its read of one tenant's rows, so a fleet gets one that can.
  const indexes = tenants.length > 1 ? [{ fields: ['organization_id'] }] : []
  const objects = [ORGANIZATION, ...OBJECT_NAMES.map((object) => ({ ...objectDefinition(object), indexes }))]
  for (const object of objects) engine.registry.registerObject(object)
  await driver.initObjects(objects.map((object) => engine.getSchema(object.name)))
  const loader = new SeedLoaderService(
    engine,
    { getObject: async (object: string) => engine.getSchema(object) },
    logger,
  )
  return {
    close: () => engine.destroy(),
    async load(records) {
      const seeds = OBJECT_NAMES.map((object) => ({
        object,
        externalId: keyOf(object),
        mode: 'upsert',
        records: records[object],
      }))
      for (const organizationId of tenants)
        await loader.load(SeedLoaderRequestSchema.parse({ seeds, config: { multiPass: true, organizationId } }))
    },
  }
}

export const objectStack: Contender = {
  name: 'ObjectStack',
  start,
  async prepare(target, tenants) {
    await (await start(target, tenants)).close()
    const rows = tenants.map((id) => [id, id])
    await connected(target, ({ load }) => load(ORGANIZATION.name, ['id', 'name'], rows))
  },
}
