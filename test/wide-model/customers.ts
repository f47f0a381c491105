import { KEYS, live } from './changes.js'
import { changesTo, partsIn, textOf } from './parts.js'
import { pick } from './random.js'
import { linksOf, TABLES } from './schema.js'
import { addressOf, isLive } from './snapshot.js'

const ownTable = (table) => (table === 'perms' ? 'grants' : table)
const targetsOf = (world, tenant, table) => world.now.of(table === 'perms' ? null : tenant.id, table)

/** Half of the time, the row of the record that the author last changed. */
function chosen(world, tenant, table, number) {
  const rows = world.now.of(tenant.id, table).filter(isLive)
  return (
    (number % 2 === 0 && rows.find(({ name }) => name === world.author.draft.last[table])) || pick(rows, number >> 1)
  )
}

async function remove(world, tenant, row) {
  const referrers = world.now.referrers(row)
  if (row.table === 'queues')
    for (const rule of referrers) {
      await world.app.update(rule, { queue_code: null })
      tenant.noteLink(rule.name, 'queue_code', null)
    }
  await world.app.delete(row)
  tenant.deletedIds.set(row.name, row.stored.id)
  tenant.deleted.add(row.name)
  // Nobody can tell any more which of a deleted role's grants had been revoked before.
  for (const { tag, table, role_id } of world.author.shipped.values())
    if (table === 'grants' && (role_id === row.name || tenant.remade.has(row.name))) {
      tenant.deleted.delete(tag)
      tenant.unsure.add(tag)
    }
  return `deletes ${row.name}`
}

async function insert(world, tenant, { table, a, b, c }, key = undefined) {
  const mine = world.marker()
  const values = { mine, label: world.marker() }
  const linked = {}
  for (const [at, [column, target]] of Object.entries(TABLES[table].links).entries()) {
    const number = [a, b, c][at]
    const row =
      (table === 'grants' || (!key && number % 3 === 0)) && pick(targetsOf(world, tenant, target), number >> 2)
    if (row) [values[column], linked[column]] = [addressOf(row), row.name]
  }
  if (table === 'grants') {
    const isSame = ({ cells }) => cells.role_id === linked.role_id && cells.perm === linked.perm
    if (!linked.role_id || !linked.perm || world.now.of(tenant.id, table).some(isSame)) return
    tenant.unsure.add(`${tenant.remade.get(linked.role_id) ?? linked.role_id}+${linked.perm}`)
  } else Object.assign(values, { org: tenant.id, [TABLES[table].key]: key ?? mine })
  if (table === 'roles') values.position = 1000 + world.markers
  await world.app.insert(table, values)
  for (const [column, target] of Object.entries(linked)) tenant.noteLink(mine, column, target)
  return {
    mine,
    words: `makes ${mine} in ${table}${Object.values(linked)
      .map((name) => `, linked to ${name}`)
      .join('')}`,
  }
}

/** What customers do. Each says what it did, or returns nothing if there was nothing to do it to. */
export const CUSTOMERS = {
  async edit(world, tenant, { table, a, b }) {
    const row = chosen(world, tenant, ownTable(table), a)
    if (!row) return
    const marker = world.marker()
    const [column, value] =
      row.table === 'roles' && b % 4 === 0 ? ['position', 1000 + world.markers] : ['label', marker]
    await world.app.update(row, { [column]: value })
    return `sets ${row.name}.${column} to ${value}`
  },
  async editParts(world, tenant, step) {
    const row = chosen(world, tenant, 'rules', step.a)
    if (!row?.cells.body) return
    const held = (column) => partsIn(column, row.cells[column])
    const changes = changesTo(held, step, world.marker())
    for (const { column, place, value, parts } of changes) {
      await world.app.update(row, { [column]: textOf(column, parts) })
      tenant.notePart(row.name, column, place, held(column)[place], value)
    }
    return changes.length > 0 && `${changes.map(({ words }) => words).join(', ')} of ${row.name}`
  },
  /** Moves the flag, now and then to a row that is made for it. */
  async choose(world, tenant, step) {
    const made = step.b % 4 === 0 && (await insert(world, tenant, { ...step, table: 'rules' }))
    const rows = (made ? await world.look() : world.now).of(tenant.id, 'rules')
    const others = rows.filter((row) => isLive(row) && !row.cells.is_default)
    const row = made ? rows.find(({ name }) => name === made.mine) : pick(others, step.a)
    if (!row) return
    await world.app.query(`update rules set is_default = false where org = '${tenant.id}'`)
    await world.app.update(row, { is_default: true })
    tenant.choice = row.name
    return `${made ? `${made.words}, and ` : ''}gives the flag to ${row.name}`
  },
  /** Now and then to a name that the author may come to use. */
  async rename(world, tenant, { table, a, b, c }) {
    const row = chosen(world, tenant, table === 'rules' ? table : 'roles', a)
    if (!row) return
    const taken = world.now.of(tenant.id, row.table).map(({ cells }) => cells.name)
    const key = b % 6 === 0 && pick(KEYS.filter((key) => !taken.includes(key)).slice(0, 2), c)
    const name = key || world.marker()
    await world.app.update(row, { name })
    if (!row.isOwn) tenant.renamed.add(row.name)
    if (key) tenant.mayClash = true
    if (key && row.isOwn) tenant.remade.set(row.name, undefined)
    return `renames ${row.name} to ${name}`
  },
  async link(world, tenant, { table, a, b, c }) {
    const row = chosen(world, tenant, table === 'roles' ? table : 'rules', a)
    if (!row) return
    const column = pick(linksOf(row.table), b)
    const others = targetsOf(world, tenant, TABLES[row.table].links[column]).filter((other) => other !== row)
    const target = pick([...others, undefined], c)
    await world.app.update(row, { [column]: target && addressOf(target) })
    tenant.noteLink(row.name, column, target?.name ?? null)
    return `links ${row.name}.${column} to ${target?.name ?? null}`
  },
  delete(world, tenant, { table, a }) {
    const row = chosen(world, tenant, ownTable(table), a)
    return row && remove(world, tenant, row)
  },
  /** The role whose id SQLite will give out again. */
  deleteNewest(world, tenant) {
    const [row] = world.now.of(tenant.id, 'roles').sort((a, b) => b.stored.id - a.stored.id)
    return row && remove(world, tenant, row)
  },
  async softDelete(world, tenant, { a }) {
    const row = chosen(world, tenant, 'rules', a)
    if (!row) return
    await world.app.update(row, { deleted_at: '2020-01-01 00:00:00' })
    tenant.deleted.add(row.name)
    return `soft-deletes ${row.name}`
  },
  async undelete(world, tenant, { a }) {
    const rows = world.now.of(tenant.id, 'rules').filter((row) => !isLive(row))
    const row = pick(rows, a)
    if (!row) return
    const hasRival = world.now.of(tenant.id, 'rules').some((other) => isLive(other) && other.cells.is_default)
    await world.app.update(row, { deleted_at: null, ...(hasRival && { is_default: false }) })
    tenant.deleted.delete(row.name)
    return `un-deletes ${row.name}`
  },
  insert: async (world, tenant, step) => (await insert(world, tenant, { ...step, table: ownTable(step.table) }))?.words,
  /** Makes a deleted seeded row again by hand, under its key. */
  async remake(world, tenant, step) {
    const isGone = ({ tag, table, key }) =>
      TABLES[table].key === 'name' &&
      tenant.deleted.has(tag) &&
      !world.now.of(tenant.id, table).some(({ name, cells }) => name === tag || cells.name === key)
    const record = tenant.isCurrent && pick(live(world.author.shipped).filter(isGone), step.a)
    if (!record) return
    const { mine, words } = await insert(world, tenant, { ...step, table: record.table }, record.key)
    // With its key and its id, it would be the seeded row, edited.
    const made = (await world.look()).find(tenant.id, mine)
    if (tenant.deletedIds.get(record.tag) === made.stored.id) {
      await world.app.delete(made)
      return void (await world.look())
    }
    tenant.remade.set(mine, record.tag)
    tenant.mayClash = true
    return `${words}, named ${record.key} as ${record.tag} was`
  },
}
