import { ensure, show } from './failure.js'
import { checkFlagKept } from './flag.js'
import { checkPartsKept } from './inside.js'
import { wasEverPaid } from './plans.js'
import { isWithdrawn } from './rollback.js'
import { linksOf } from './schema.js'
import { isLive } from './snapshot.js'
import { isMarker } from './tenant.js'

/*
 * What no run may do, whatever the tenants have been through. A `run` has the `operation`, the `tenants` that it
 * covered, those of them that are `done`, its `report`, and the snapshots `before` and `after`.
 */

export function checkSafety(world, run) {
  checkTies(world, run)
  for (const tenant of world.tenants) {
    const hasFailed = run.report.failures.some((failure) => failure.tenant === tenant.id)
    if (hasFailed || !run.tenants.includes(tenant)) checkLeftAlone(tenant, run)
    for (const row of run.before.of(tenant.id)) checkNothingLost(world, tenant, row, run)
    for (const row of run.after.of(tenant.id)) checkStaysDeleted(world, tenant, row, run)
    if (!world.author.draft.merging) continue
    checkPartsKept(world, tenant, run)
    checkFlagKept(world, tenant, run)
  }
}

/** A record has one row, and a link that a run writes leads where the author or the customer once pointed it. */
function checkTies({ author, tenants }, { before, after }) {
  for (const row of after.rows) {
    const place = `${row.tenant}'s ${row.name}`
    ensure(after.find(row.tenant, row.name) === row, 'one row a record', () => `${place} is there twice`)
    ensure(
      row.isOwn || row.name === (before.find(row.tenant, row.name)?.name ?? author.shipped.get(row.name)?.tag),
      'one row a record',
      () => `${place} is no record's`,
    )
    const tenant = tenants.find(({ id }) => id === row.tenant)
    for (const [column, target] of Object.entries(row.targets)) {
      const detail = () => `${place}.${column} leads to ${target?.tenant}'s ${target?.name}`
      ensure(target && [null, row.tenant].includes(target.tenant), 'no crossing of tenants', detail)
      const isMeant =
        before.find(row.tenant, row.name)?.cells[column] === target.name ||
        author.hasEverShipped(row.name, column, target.name) ||
        tenant.linksOf(row.name, column).includes(target.name) ||
        tenant.remade.has(target.name) ||
        (tenant.renamed.has(target.name) && tenant.passedOver.has(target.name)) ||
        (row.isOwn && (tenant.remade.has(row.name) || (row.table === 'grants' && tenant.remade.size > 0)))
      ensure(isMeant, 'right parent', detail)
    }
  }
}

function checkLeftAlone({ id }, { before, after }) {
  const [was, is] = [before, after].map((snapshot) => show(snapshot.of(id).map(({ cells }) => cells)))
  ensure(was === is, 'other tenants untouched', () => `${id} failed or was not covered, and its rows changed`)
}

/** The columns in which a row holds something that only the customer can have put there. */
function editedColumns({ author }, tenant, { table, name, cells, isOwn }) {
  const isLinkEdit = (column) =>
    cells[column] !== null &&
    tenant.linksOf(name, column).at(-1) === cells[column] &&
    (isOwn || !(author.hasEverShipped(name, column, cells[column]) || tenant.remade.has(cells[column])))
  return Object.keys(cells).filter((column) =>
    linksOf(table).includes(column) ? isLinkEdit(column) : isMarker(cells[column]),
  )
}

function checkNothingLost(world, tenant, row, run) {
  const { operation, report, after } = run
  const [now, mode] = [after.find(tenant.id, row.name), world.author.modes[row.table]]
  const lost = editedColumns(world, tenant, row).filter((column) => now?.cells[column] !== row.cells[column])
  const place = `${tenant.id}'s ${row.name}`
  if (!now) {
    const isPurged = operation === 'purge' && !row.isOwn
    const isDropped =
      !row.isOwn && (world.author.drops.get(row.name)?.includes('delete') || wasEverPaid(world.author, row.name))
    const mayGo =
      isPurged || mode === 'replace' || ((isDropped || (!row.isOwn && isWithdrawn(tenant, row))) && lost.length === 0)
    ensure(mayGo, 'no row lost', () => `${place} is gone`)
  }
  if (lost.length === 0) return
  const detail = () => `${place} lost ${show(Object.fromEntries(lost.map((column) => [column, row.cells[column]])))}`
  if (now) {
    const isSeeded = !row.isOwn || tenant.remade.has(row.name) || row.table === 'grants'
    const isAskedFor = ['upsert', 'replace'].includes(mode) || (operation === 'revert' && run.object === row.table)
    ensure(isSeeded && isAskedFor, 'no value lost', detail)
  }
  const isOverwritten = report.datasets.some(
    ({ object, edits }) =>
      object === row.table && edits.some((edit) => edit.tenant === tenant.id && edit.outcome === 'overwritten'),
  )
  const isDeleted = report.hazards.some(({ kind }) => kind === 'delete_rows')
  const isOwnedUp = now ? isOverwritten || (mode === 'replace' && isDeleted) : isDeleted
  ensure(isOwnedUp, 'losses reported', detail)
  run.losses.push({ tenant, row, columns: lost, isDeleted: !now })
}

function checkStaysDeleted({ author }, tenant, row, run) {
  if (!tenant.deleted.has(row.name) || !isLive(row) || isLive(run.before.find(tenant.id, row.name))) return
  if (author.modes[row.table] === 'replace' && !row.isOwn) return void tenant.forced.add(row.name)
  const isAskedFor =
    (!isLive(run.before.find(tenant.id, row.name)) && row.isOwn && tenant.remade.has(row.name)) ||
    run.reseeds?.(author.shipped.get(row.name)) ||
    (run.undone?.before.find(tenant.id, row.name) && !run.undone.after.find(tenant.id, row.name))
  ensure(isAskedFor, 'deleted rows stay deleted', () => `${tenant.id}'s ${row.name} is back`)
}

/** What the undone run took is back, or the report says that something was left. */
export function checkUndone({ undone, tenants, report, before, after }) {
  if (report.warnings.some(({ code }) => code === 'UNDO_SKIPPED')) return
  for (const { tenant, row, columns, isDeleted } of undone.losses) {
    if (!tenants.includes(tenant) || report.failures.some((failure) => failure.tenant === tenant.id)) continue
    if (undone.undoneFor.has(tenant) || (isDeleted && before.find(tenant.id, row.name))) continue
    const now = after.find(tenant.id, row.name)
    const isBack = columns.every((column) => now?.cells[column] === row.cells[column])
    ensure(isBack, 'undo brings back', () => `${tenant.id}'s ${row.name} did not get back its ${columns}`)
  }
}

/** A trigger found each new role's parent, unless the parents go round in a circle. */
export async function checkParentsFirst({ app }, { after }) {
  const orphans = await app.query('select org, tag from orphans')
  if (orphans.length > 0) await app.query('delete from orphans')
  for (const { org, tag } of orphans) {
    const ancestors = new Set()
    let row = after.find(org, tag)
    for (; row && !ancestors.has(row); row = row.targets.parent_id) ancestors.add(row)
    ensure(row, 'parents first', () => `${org}'s ${tag} was inserted before its parent`)
  }
}
