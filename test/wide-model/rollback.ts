import { live } from './changes.js'
import { ensure, show } from './failure.js'
import { holders } from './flag.js'
import { isKeptAway } from './plans.js'
import { PACKAGES } from './schema.js'
import { isLive } from './snapshot.js'

/** All that there is to know of the moment before a release, for rolling back to it. */
export function momentOf({ author, tenants, now, app }) {
  const quiet = tenants.filter(({ isCurrent }) => isCurrent).map((tenant) => [tenant, tenant.touches])
  return { notes: author.notes(), rows: now, touches: new Map(quiet), migrations: app.migrated.size }
}

/** The packages to roll back to a moment, and the version to name. Nothing where one call cannot say it. */
export function wayBackTo({ author, moments }, moment) {
  const versionIn = ({ packages }, id) => packages[id].manifest.version
  const ids = PACKAGES.filter((id) => versionIn(author, id) !== versionIn(moment.notes, id))
  const versions = new Set(ids.map((id) => versionIn(moment.notes, id)))
  if (moment === moments.at(-1) && ids.every((id) => !author.restored.has(id))) return { ids }
  return versions.size === 1 ? { ids, to: [...versions][0] } : undefined
}

/** Whether a run may take a row away because only a withdrawn release gave it to the tenant. */
export function isWithdrawn(tenant, row) {
  const isForced = [row, ...Object.values(row.targets)].some((one) => tenant.forced.has(one?.name))
  return tenant.rollbacks.some(({ rows }) => isForced || !isLive(rows.find(tenant.id, row.name)))
}

/** A `ref()` list may hold the id of a role that the customer had deleted. A rollback that writes the list leaves that out. */
function comparable(stored, tenant, { rows }) {
  if (!stored.options) return stored
  const isDangling = (id) =>
    [...tenant.deletedIds.values()].includes(id) && !rows.of(tenant.id, 'roles').some((role) => role.stored.id === id)
  return { ...stored, options: JSON.parse(stored.options).roles.filter((id) => !isDangling(id)) }
}

/** A row that a free tenant has kept may still link to a role that it doesn't get. A rollback makes no such link anew. */
function withoutPaidLinks({ author }, tenant, { name, table, stored }) {
  const [record, column] = [author.shipped.get(name), table === 'roles' ? 'parent_id' : 'role_id']
  const isLeft =
    table !== 'grants' && [record, author.shipped.get(record?.[column])].every((one) => isKeptAway(author, tenant, one))
  return isLeft ? { ...stored, [column]: null, options: null } : stored
}

/** The flag that the earlier release ships was held up, or shared with another row, until the withdrawn one. It stays as it is. */
function isFlagSettled({ author }, tenant, { rows }, after) {
  const choice = live(author.shipped, 'rules').find(({ isDefault }) => isDefault)?.tag
  const [had, has] = [rows, after].map((snapshot) => holders(snapshot, tenant).map(({ name }) => name))
  return String(has) === choice && (had.length === 0 || (had.length > 1 && had.includes(choice)))
}

/** A tenant that did nothing since has exactly the rows, values and ids that it had before the release. */
export function checkRolledBack(world, tenant, { before, after }) {
  if (tenant.rollbacks.length === 0) return
  for (const row of before.of(tenant.id))
    if (!isLive(after.find(tenant.id, row.name)) && isWithdrawn(tenant, row)) tenant.unsure.add(row.name)
  // A row that only `replace` had brought back counts as deleted again, so no later release may insert it.
  for (const name of tenant.forced) {
    const record = world.author.shipped.get(name)
    if (isLive(after.find(tenant.id, name))) continue
    const isOffered = tenant.isCurrent && record && !record.dropped && !isKeptAway(world.author, tenant, record)
    tenant[isOffered && record.table !== 'grants' ? 'deleted' : 'unsure'].add(name)
  }
  const moment = tenant.rollbacks.at(-1)
  if (!tenant.isCurrent) return
  tenant.rollbacks = []
  if (moment.touches.get(tenant) !== tenant.touches || moment.migrations !== world.app.migrated.size) return
  const ignored = isFlagSettled(world, tenant, moment, after) && { is_default: undefined }
  const [was, is] = [moment.rows, after].map((snapshot) =>
    snapshot
      .of(tenant.id)
      .map((row) => show({ ...comparable(withoutPaidLinks(world, tenant, row), tenant, moment), ...ignored })),
  )
  const differing = [was.filter((row) => !is.includes(row)), is.filter((row) => !was.includes(row))]
  // Where ids are reused, another row may have taken a deleted one's, and a renamed row may pass for a stranger.
  const isExcused = world.hasReusedIds(tenant, moment.rows)
  ensure(
    isExcused || differing.flat().length === 0,
    'rollback is exact',
    () => `${tenant.id} had ${differing[0]}, and has ${differing[1]}`,
  )
}
