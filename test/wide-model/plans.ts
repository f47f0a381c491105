import { ensure } from './failure.js'
import { isFor } from './packages.js'

/* Conditions: some roles and rules are only for tenants on the paid plan, and tenants change plans. */

/** A condition keeps the record from the tenant, or the role that a grant needs. */
export function isKeptAway({ shipped }, tenant, record) {
  const gated = record?.table === 'grants' ? shipped.get(record.role_id) : record
  return Boolean(gated?.isPaid && !gated.dropped && !tenant.isPaying)
}

export const gets = (author, tenant, record) => isFor(record, tenant.locale) && !isKeptAway(author, tenant, record)

/** Some release has put the row's record, or a grant's role, behind the condition. */
export const wasEverPaid = ({ past }, name) => past.some(({ tag, isPaid }) => isPaid && name.split('+')[0] === tag)

/** The app changes the plan and calls `sync`. Where that would fail, the app's transaction takes the change back. */
export async function changePlan(world, tenant) {
  const setPlan = (isPaying) =>
    world.app.query(`update orgs set plan = '${isPaying ? 'paid' : 'free'}' where id = '${tenant.id}'`)
  await setPlan(!tenant.isPaying)
  if (!(await world.site.sync(tenant.id, { dryRun: true })).ok) {
    ensure(!tenant.isPristine || !tenant.isCurrent, 'untouched tenant never fails', () => `${tenant.id} cannot sync`)
    return setPlan(tenant.isPaying)
  }
  tenant.isPaying = !tenant.isPaying
  const versions = () => JSON.stringify(Object.values(tenant.standing).map(({ version }) => version))
  const before = versions()
  await world.run(
    `${tenant.id} goes on the ${tenant.isPaying ? 'paid' : 'free'} plan`,
    (options) => world.site.sync(tenant.id, options),
    { operation: 'sync', tenants: [tenant] },
  )
  ensure(world.isOver || versions() === before, 'sync upgrades nothing', () => `${before} became ${versions()}`)
}

/** No run makes such a row, and one that a tenant loses with its plan follows `onRemove`. */
export function checkKeptAway(
  { author },
  tenant,
  { tag, table, package: home },
  { operation, tenants, before, after, undone, takesBack: wasRolledBack },
) {
  const [old, row] = [before.find(tenant.id, tag), after.find(tenant.id, tag)]
  const mayReturn = undone || operation === 'rollback' || wasRolledBack
  ensure(old || !row || mayReturn, 'conditions hold', () => `${tenant.id} got ${tag} on the free plan`)
  if (operation !== 'sync' || !tenants.includes(tenant) || !tenant.isPristine || !old || table === 'grants') return
  const { onRemove } = author.packages[home].data.find(({ object }) => object === table)
  const isHeld = row && (after.referrers(row).length > 0 || row.cells.is_default)
  const isRight = onRemove === 'delete' ? !row || isHeld : row?.cells.active === (onRemove === 'keep' ? 1 : 0)
  ensure(isRight, 'onRemove', () => `${tenant.id}'s ${tag} did not follow ${JSON.stringify(onRemove)} with the plan`)
}
