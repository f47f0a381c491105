import { live } from './changes.js'
import { ensure, show } from './failure.js'
import { keyOf } from './packages.js'
import { gets } from './plans.js'
import { pick } from './random.js'
import { PACKAGES } from './schema.js'
import { addressOf, isLive } from './snapshot.js'
import { isMarker } from './tenant.js'

/* The calls that only read must agree with the tables. */

/** Notes where each tenant stands, and gives the `tenant package` pairs that have moved to another version. */
export async function readStatus(world, run) {
  const { tenants } = world
  const upgraded = new Set()
  for (const { id, tenants: states } of obviousStatus(world, run) ?? (await world.site.status()).packages) {
    const listed = states.map(({ tenant }) => tenant).sort()
    ensure(show(listed) === show(tenants.map(({ id }) => id).sort()), 'status', () => `${id} lists ${listed}`)
    for (const tenant of tenants) {
      const standing = states.find((state) => state.tenant === tenant.id)
      if (standing.version !== tenant.standing[id]?.version) upgraded.add(`${tenant.id} ${id}`)
      tenant.standing[id] = standing
      const hasFailed = run.report.failures.some((failure) => failure.tenant === tenant.id)
      if (!run.upgrades?.includes(id) || !run.tenants.includes(tenant) || hasFailed) continue
      const isRight = standing.state === 'current' || (standing.state === 'purged' && tenant.purged.size > 0)
      ensure(isRight, 'status', () => `${tenant.id} is ${standing.state} for ${id}`)
    }
  }
  return upgraded
}

/** Saves the call where everyone must be current, except in the steps that are checked twice over. */
function obviousStatus({ author, tenants, repeats }, { report, operation, tenants: covered, upgrades = [] }) {
  const isCurrent = (tenant, id) =>
    tenant.purged.size === 0 &&
    (upgrades.includes(id) ? covered.includes(tenant) : tenant.standing[id]?.state === 'current')
  if (
    repeats ||
    !report.ok ||
    operation === 'rollback' ||
    !tenants.every((tenant) => PACKAGES.every((id) => isCurrent(tenant, id)))
  )
    return
  return Object.values(author.packages).map(({ manifest: { id, version } }) => ({
    id,
    tenants: tenants.map((tenant) => ({ tenant: tenant.id, state: 'current', version })),
  }))
}

/** The rows of a tenant that is up to date, and for which no other row can pass. */
export function plainRows({ author, now }, tenant) {
  if (!tenant.isCurrent || tenant.mayClash) return []
  return live(author.shipped)
    .filter((record) => gets(author, tenant, record) && !tenant.passedOver.has(record.tag))
    .map((record) => ({ record, key: keyOf(record, author.shipped), row: now.find(tenant.id, record.tag) }))
    .filter(({ row }) => isLive(row) && ![row, ...Object.values(row.targets)].some(({ cells }) => isMarker(cells.name)))
}

export async function checkDrift(world) {
  const { rows } = await world.site.drift({ limit: 1000 })
  for (const row of rows) ensure(!world.isPristine(row.tenant), 'untouched tenant has no drift', () => show(row))
  for (const tenant of world.tenants)
    for (const { record, key, row } of plainRows(world, tenant)) {
      if (record.table === 'perms' || (record.table === 'grants' && world.author.isExtraBehind)) continue
      const found = rows.find(
        (it) => it.tenant === tenant.id && it.object === record.table && !it.dropped && show(it.key) === show(key),
      )
      const isShown = Boolean(found?.cells.some(({ column }) => column === 'label'))
      const detail = () => `${tenant.id}'s ${record.tag} has the label ${row.cells.label}, and drift has ${show(found)}`
      ensure(found?.state !== 'deleted' && isShown === isMarker(row.cells.label), 'drift shows edits', detail)
    }
}

export async function checkResolved(world, { done, chooses }) {
  const { rows } = await world.site.drift({ state: 'conflict', limit: 1000 })
  for (const tenant of done)
    for (const { record, key } of plainRows(world, tenant).filter(({ record }) => chooses(record))) {
      const left = rows.find(
        (it) => it.tenant === tenant.id && it.object === record.table && !it.dropped && show(it.key) === show(key),
      )
      ensure(!left, 'resolve ends conflicts', () => show(left))
    }
}

/** The database groups the tenants for a run over all of them. Named, they are read one by one. Both must come to the same. */
export async function checkCensus({ site, tenants }) {
  const gist = ({ changed, tenants, totals, datasets, failures, warnings }) =>
    show({
      changed,
      tenants,
      totals,
      datasets: datasets.map(({ keys, edits, ...counts }) => counts),
      failures,
      warnings,
    })
  const plan = (options) => site.apply(undefined, { dryRun: true, ...options }).then(gist, ({ code }) => code)
  const [grouped, named] = [await plan({}), await plan({ tenants: tenants.map(({ id }) => id) })]
  ensure(grouped === named, 'census equals listing', () => `\n${grouped}\n${named}`)
}

/** All but the first `idOf` for an object may come from what the site remembers, across installs and migrations. */
export async function checkLookups(world, { a, b }) {
  const tenant = pick(world.tenants, a)
  const keyed = plainRows(world, tenant).filter(({ record }) => ['roles', 'rules', 'perms'].includes(record.table))
  const { record, key, row } = pick(keyed, b) ?? {}
  if (!record) return
  const id = await world.site.idOf(record.table, key, { tenant: tenant.id })
  const isPair = record.table === 'rules' && world.app.migrated.has('rules')
  const expected = isPair ? show([tenant.id, String(addressOf(row))]) : String(addressOf(row))
  ensure(id === expected, 'idOf', () => `${tenant.id}'s ${record.tag} is ${expected}, and not ${id}`)
  const explanation = await world.site.explain(record.table, key, { tenant: tenant.id })
  const label = explanation.cells.find(({ column }) => column === 'label')
  const isRight =
    explanation.id === id && label?.current === row.cells.label && label.edited === isMarker(label.current)
  ensure(isRight, 'explain', () => `${tenant.id}'s ${record.tag}: ${show(explanation)}`)
}
