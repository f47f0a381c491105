import { live } from './changes.js'
import { ensure, show } from './failure.js'
import { checkFlagArrives } from './flag.js'
import { checkPartsArrive } from './inside.js'
import { cellsOf, isFor } from './packages.js'
import { checkKeptAway, isKeptAway, wasEverPaid } from './plans.js'
import { linksOf, TABLES } from './schema.js'
import { isLive } from './snapshot.js'
import { isMarker } from './tenant.js'

/* What a run owes: the installed records, as the author's own notes give them, wherever no customer stood in the way. */

export function checkFailures(world, run) {
  for (const { tenant: id, error } of run.report.failures) {
    const tenant = world.tenants.find((tenant) => tenant.id === id)
    const check = tenant?.isPristine ? 'untouched tenant never fails' : 'no failure without a clash'
    // A package may link to a record of a version that the tenant has yet to get.
    const lacksTarget =
      error.code === 'UNRESOLVED_REFERENCE' &&
      !run.upgrades?.includes('base') &&
      tenant.standing.base?.state !== 'current'
    const isOnFlag = /is_default|one_default/.test(error.message)
    // Only `merge` knows the column for a flag. In another mode, a row that is put back clashes under the partial index.
    if (isOnFlag && run.undone && world.author.modes.rules !== 'merge' && !tenant.isPristine) continue
    ensure(!isOnFlag, 'no failure on the flag', () => `${id}: ${error.message}`)
    const isExcused =
      lacksTarget || (error.code === 'UNIQUE_VIOLATION' && (tenant.mayClash || holdsOldValues(tenant, run.before)))
    ensure(isExcused, check, () => `${id}: ${error.code} ${error.message}`)
  }
}

export function checkDelivery(world, run) {
  for (const { object, edits } of run.report.datasets)
    for (const edit of edits)
      ensure(!world.isPristine(edit.tenant), 'untouched tenant has no edits', () => `${object}: ${show(edit)}`)
  for (const record of live(world.author.shipped, 'perms')) checkRecord(world, GLOBAL, record)
  for (const tenant of world.tenants.filter(({ isCurrent, purged }) => isCurrent && purged.size === 0)) {
    for (const record of world.author.shipped.values()) {
      if (record.table === 'perms') continue
      if (!isFor(record, tenant.locale))
        ensure(!world.now.find(tenant.id, record.tag), 'locales', () => `${tenant.id} has ${record.tag}`)
      else if (record.dropped) checkDropped(world, tenant, record, run)
      else if (isKeptAway(world.author, tenant, record)) checkKeptAway(world, tenant, record, run)
      else if (!tenant.mayClash) checkRecord(world, tenant, record, run)
    }
    if (!tenant.mayClash) checkFlagArrives(world, tenant, run)
    const hasFailed = run.report.failures.some((failure) => failure.tenant === tenant.id)
    if (run.operation === 'reseed' && run.tenants.includes(tenant) && !hasFailed) checkRemade(world, tenant, run)
  }
}

/** A row that is passed over keeps unique values that the author may since have given to another record. */
function holdsOldValues({ id, passedOver, purged }, snapshot) {
  return snapshot.of(id).some((row) => purged.size > 0 || passedOver.has(row.name) || !isLive(row))
}

const NONE = new Set()
const GLOBAL = { id: null, locale: 'en', isPristine: true, deleted: NONE, unsure: NONE, passedOver: NONE }

function checkRecord(world, tenant, record, run = undefined) {
  const { author, now } = world
  const { tag, table } = record
  const check = tenant.isPristine ? 'untouched tenant equals a fresh install' : 'fixes arrive'
  const isWithdrawn = (target) =>
    target !== null &&
    (!now.find(tenant.id, target) ||
      isKeptAway(author, tenant, author.shipped.get(target)) ||
      tenant.passedOver.has(target))
  const row = now.find(tenant.id, tag)
  if (!isLive(row)) {
    const isExcused =
      tenant.deleted.has(tag) || tenant.unsure.has(tag) || (table === 'grants' && isWithdrawn(record.role_id))
    return ensure(isExcused, check, () => `${tenant.id} has no row for ${tag}`)
  }
  if (author.modes[table] === 'ignore' || tenant.passedOver.has(tag)) return
  if (table === 'grants' && isWithdrawn(record.role_id)) return
  for (const [column, value] of Object.entries({ ...cellsOf(record, tenant.locale), active: 1 })) {
    const isExcused = linksOf(table).includes(column)
      ? tenant.linksOf(tag, column).length > 0 || isWithdrawn(value)
      : isMarker(row.cells[column])
    const detail = () => `${tenant.id}'s ${tag}.${column} is ${row.cells[column]}, and ${value} is shipped`
    ensure(isExcused || row.cells[column] === value, check, detail)
  }
  if (record.parts) checkPartsArrive(world, tenant, record, row, run)
  if (table !== 'rules' || !author.usesRefs || (!tenant.isPristine && isWithdrawn(record.role_id))) return
  if (isKeptAway(author, tenant, author.shipped.get(record.role_id))) return
  const role = now.find(tenant.id, record.role_id)
  const isRight = row.stored.options.replaceAll(' ', '') === show({ roles: role ? [role.stored.id] : [] })
  ensure(isRight, 'ref() gives the id', () => `${tenant.id}'s ${tag} has ${show(row.stored.options)}`)
}

/** Judged as the tenant is upgraded, since a row that was spared for a referrer waits for the next upgrade. */
function checkDropped({ author }, tenant, { tag, table, package: home }, { before, after, upgraded }) {
  const [row, [onRemove, ...later]] = [after.find(tenant.id, tag), author.drops.get(tag)]
  const old = before.find(tenant.id, tag)
  if (
    !tenant.isPristine ||
    !old ||
    later.length > 0 ||
    wasEverPaid(author, tag) ||
    !upgraded.has(`${tenant.id} ${home}`)
  )
    return
  // A tenant that only ever got the row from a withdrawn release loses it with that.
  if (!row && tenant.unsure.has(tag)) return
  const isHeld = row && (after.referrers(row).length > 0 || row.cells.is_default)
  const isRight = onRemove === 'delete' ? !row || isHeld : row?.cells.active === (onRemove === 'set' ? 0 : 1)
  ensure(
    isRight || author.modes[table] === 'replace',
    'onRemove',
    () => `${tenant.id}'s ${tag} did not follow "${onRemove}"`,
  )
}

/** A row made by hand under a deleted record's key is matched by `reseed`, and the links that were withdrawn follow it. */
function checkRemade({ author, now }, tenant, { reseeds, before }) {
  for (const [name, tag] of tenant.remade) {
    const [row, record] = [before.find(tenant.id, name), author.shipped.get(tag)]
    const hasOnlyItsKey = author.past.every(
      (other) => other.table !== record?.table || (other.tag === tag) === (other.key === record.key),
    )
    if (!row || !reseeds(record) || row.cells.name !== record.key || !hasOnlyItsKey || tenant.remade.size > 1) continue
    if (before.find(tenant.id, tag) || !now.find(tenant.id, name) || isKeptAway(author, tenant, record)) continue
    for (const other of live(author.shipped).filter(
      ({ table }) => TABLES[table].key && author.modes[table] !== 'ignore',
    )) {
      const referrer = now.find(tenant.id, other.tag)
      if (!isLive(referrer) || tenant.passedOver.has(other.tag) || isKeptAway(author, tenant, other)) continue
      for (const column of linksOf(other.table)) {
        if (other[column] !== tag || tenant.linksOf(other.tag, column).length > 0) continue
        const detail = () => `${tenant.id}'s ${other.tag}.${column} is ${referrer.cells[column]}, and not ${name}`
        ensure(referrer.cells[column] === name, 'links follow a remade row', detail)
      }
    }
  }
}
