import { live } from './changes.js'
import { ensure } from './failure.js'
import { overwrites } from './inside.js'
import { isLive } from './snapshot.js'

/* What `merge: { one: true }` promises of `rules.is_default`. */

export const holders = (snapshot, { id }) =>
  snapshot.of(id, 'rules').filter((row) => row.cells.is_default && isLive(row))
const names = (rows) => rows.map(({ name }) => name).join(' and ') || 'no row'

export function checkFlagKept(world, tenant, run) {
  const { author } = world
  const [had, has] = [holders(run.before, tenant), holders(run.after, tenant)]
  const detail = () => `${tenant.id}'s flag went from ${names(had)} to ${names(has)}`
  // Once the author has chosen the same row, the flag follows the author again.
  const own = had.find(({ name }) => name === tenant.choice && !author.hasEverShipped(name, 'isDefault', true))
  const isPurged = run.operation === 'purge'
  if (own && !has.some(({ name }) => name === own.name)) {
    ensure(isPurged || run.undone || overwrites(world, run, own, 'is_default'), 'no choice lost', detail)
  }
  if (author.modes.rules !== 'merge' || isPurged || (run.undone && !tenant.isCurrent)) return
  // The customer may have left the flag in the trash between two releases that are both rolled back.
  const isAsItWas = tenant.rollbacks
    .flatMap(({ since }) => since)
    .some(({ rows }) => holders(rows, tenant).length === has.length)
  ensure(has.length <= Math.max(had.length, 1) || isAsItWas, 'never a second flag', detail)
  const hasSeededRows = run.after
    .of(tenant.id, 'rules')
    .some((row) => isLive(row) && author.shipped.get(row.name)?.dropped !== true && !row.isOwn)
  // A rollback deletes again a row that the customer had deleted and `replace` put back.
  const hadNone = had.every(({ name }) => tenant.rollbacks.length > 0 && tenant.forced.has(name))
  // A tenant that never had the earlier release ends as a new tenant of that release would.
  const isAsShipped =
    tenant.rollbacks.some(({ touches }) => !touches.has(tenant)) &&
    !live(author.shipped, 'rules').some(({ isDefault }) => isDefault)
  ensure(has.length > 0 || hadNone || isAsShipped || isAsItWas || !hasSeededRows, 'never no flag', detail)
}

/** The author's choice has the flag, unless the customer has made one. A revert gives up any but a row of their own. */
export function checkFlagArrives(world, tenant, run) {
  const record = live(world.author.shipped, 'rules').find(({ isDefault }) => isDefault)
  const row = record && world.now.find(tenant.id, record.tag)
  if (world.author.modes.rules !== 'merge' || !isLive(row)) return
  const flagged = world.now.of(tenant.id, 'rules').filter(({ cells }) => cells.is_default)
  const isReverted =
    run.operation === 'revert' &&
    run.done.includes(tenant) &&
    run.chooses(record) &&
    overwrites(world, run, row, 'is_default')
  const isInDoubt = [row, ...flagged].some(({ name, isOwn }) => isOwn || tenant.passedOver.has(name))
  if (isInDoubt || (tenant.choice && !isReverted)) return
  const has = names(holders(world.now, tenant))
  ensure(has === record.tag, 'the flag arrives', () => `in ${tenant.id}, ${has} has it, and not ${record.tag}`)
}
