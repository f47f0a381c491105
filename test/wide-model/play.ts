import { openSite } from 'seedkeep'
import { openFleet } from 'seedkeep/fleet'
import { Author } from './author.js'
import { CUSTOMERS } from './customers.js'
import { OPERATIONS, signUp } from './operations.js'
import { pick } from './random.js'
import { checkCensus, checkDrift, checkLookups } from './readings.js'
import { settingsOf } from './schema.js'
import { World } from './world.js'

async function openInBatchesOf(size, app, fleet) {
  if (size) process.env.SEEDKEEP_TEST_BATCH_SIZE = String(size)
  const { database } = app
  const opening = fleet ? fleet.site({ id: 'one', database }) : openSite({ ...settingsOf(app), database })
  return opening.finally(() => delete process.env.SEEDKEEP_TEST_BATCH_SIZE)
}

/**
 * `play`, on two sites of one fleet. The second is like the first at every step, and so runs on what was compiled for
 * that one.
 */
export async function playInFleet(history, databases) {
  const fleet = await openFleet({ ...settingsOf(history.app), sites: [] })
  return (await play(history, databases, fleet)) ?? play(history, databases, fleet)
}

async function playCustomer(world, step) {
  const [newest] = world.now.rows.filter(({ table }) => table === 'roles').sort((a, b) => b.stored.id - a.stored.id)
  const holder = step.kind === 'deleteNewest' && world.tenants.find(({ id }) => id === newest?.tenant)
  const tenant = holder || pick(world.tenants, step.who)
  // The first tenant's customers mostly keep still, so that there is one to compare with a fresh install.
  if (tenant === world.tenants[0] && step.who > 0 && !holder) return playCustomer(world, { ...step, who: step.who + 1 })
  const words = await CUSTOMERS[step.kind](world, tenant, step)
  if (!words) return
  tenant.isPristine = false
  tenant.touches++
  world.told.push(`${tenant.id} ${words}`)
  await world.look()
}

/** Plays a history on empty tables. Gives nothing if all is well, and else the check that failed, the world then, and how many steps were played. */
export async function play(history, databases, fleet = undefined) {
  const app = await databases.fresh(history.app)
  const world = new World(
    await openInBatchesOf(history.batchSize, app, fleet),
    app,
    new Author(history.onRemove, history.usesRefs, history.merging),
  )
  let played = 0
  try {
    for (const locale of history.locales) await signUp(world, locale)
    for (const step of history.steps) {
      played++
      world.repeats = step.repeats
      if (step.kind in CUSTOMERS) await playCustomer(world, step)
      else await OPERATIONS[step.kind](world, step)
      if (world.isOver) return
      if (played > 1 && step.kind in OPERATIONS && (step.c % 8 === 0 || played === history.steps.length))
        await checkDrift(world)
      if (played > 1 && !world.isOver && step.c % 8 === 1) await checkCensus(world)
      if (played > 1 && !world.isOver && step.kind in OPERATIONS && step.c % 4 === 2) await checkLookups(world, step)
    }
    await checkLookups(world, history.steps.at(-1))
  } catch (error) {
    return { check: error.check ?? 'no call throws', detail: error.check ? error.message : error.stack, world, played }
  } finally {
    await world.site.close()
  }
}
