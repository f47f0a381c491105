import { live } from './changes.js'
import { ensure } from './failure.js'
import { noteResolved } from './inside.js'
import { MIGRATIONS } from './migrations.js'
import { cellsOf, keyOf, mergedCellsOf } from './packages.js'
import { PARTS, textOf } from './parts.js'
import { changePlan, gets } from './plans.js'
import { pick } from './random.js'
import { checkResolved, plainRows } from './readings.js'
import { momentOf, wayBackTo } from './rollback.js'
import { linksOf, PACKAGES, TABLES } from './schema.js'
import { addressOf } from './snapshot.js'
import { Tenant } from './tenant.js'

const IDS = ['t1', 't2', 't3', 't4']
const LOCALES = ['en', 'de', 'en', 'de-AT', 'fr']

/** The tenants that a step's bit mask picks, and the option and the words that say so. With no mask, all. */
function cover(world, mask, isFit = (_tenant) => true) {
  const tenants = world.tenants.filter((tenant) => isFit(tenant) && (!mask || mask & (1 << IDS.indexOf(tenant.id))))
  const ids = tenants.map(({ id }) => id)
  const isAll = !mask && tenants.length === world.tenants.length
  return { tenants, option: isAll ? {} : { tenants: ids }, words: isAll ? 'everyone' : ids.join(' and ') || 'nobody' }
}

/** Where a unique value has passed between the packages, one of them alone is no upgrade for a lagging tenant. */
const fitForOne = ({ author }) => (author.isEntangled ? (tenant) => tenant.isCurrent : undefined)

function apply(world, packages, { tenants, option, words }, { kind, boots }) {
  const operation = boots ? 'boot' : 'apply'
  const names = packages?.map(({ manifest }) => `${manifest.id} ${manifest.version}`).join(' and ')
  return world.run(
    `${operation} ${names ?? 'what is installed'} for ${words}`,
    (options) => world.site[operation](packages, { ...options, ...option }),
    {
      operation,
      tenants,
      isRelease: kind === 'release',
      upgrades: packages?.map(({ manifest }) => manifest.id) ?? PACKAGES,
    },
  )
}

export async function signUp(world, number) {
  const id = IDS.find((id) => !world.tenants.some((tenant) => tenant.id === id))
  if (!id) return
  const tenant = new Tenant(id, pick(LOCALES, number))
  tenant.isPaying = number % 2 === 1
  await world.app.insert('orgs', { id, locale: tenant.locale, plan: tenant.isPaying ? 'paid' : 'free' })
  world.tenants.push(tenant)
  world.told.push(`${id} signs up, with the locale ${tenant.locale}${tenant.isPaying ? ', and pays' : ''}`)
  return tenant
}

/** Writes the installed records as a seed script would have. */
async function seedByScript(world, tenant) {
  const records = live(world.author.shipped).filter(
    (record) => record.table !== 'perms' && gets(world.author, tenant, record),
  )
  const linksFor = (record) =>
    Object.fromEntries(
      linksOf(record.table).map((column) => {
        const target = world.now.find(tenant.id, record[column])
        return [column, target && addressOf(target)]
      }),
    )
  for (const table of ['queues', 'roles', 'grants', 'rules']) {
    const org = table === 'grants' ? {} : { org: tenant.id }
    for (const record of records.filter((record) => record.table === table))
      await world.app.insert(table, {
        ...org,
        ...cellsOf(record, tenant.locale),
        ...linksFor(record),
        ...mergedCellsOf(record, world.author.draft, textOf),
      })
    await world.look()
  }
  for (const record of world.author.usesRefs ? records.filter(({ table }) => table === 'rules') : []) {
    const roles = [linksFor(record).role_id ?? []].flat()
    await world.app.update(world.now.find(tenant.id, record.tag), { options: JSON.stringify({ roles }) })
  }
  for (const record of records.filter(({ parent_id }) => parent_id))
    await world.app.update(world.now.find(tenant.id, record.tag), linksFor(record))
  await world.look()
}

/** A package, one of its objects or one of its records, as `reseed` and `revert` take them. */
function selection({ author }, { table, a, b }, depths) {
  const record = pick(
    live(author.shipped, table === 'perms' ? 'roles' : table).filter(({ isOnlyGerman }) => !isOnlyGerman),
    a,
  )
  if (!record) return {}
  const isKeyClear = TABLES[record.table].key || !author.isExtraBehind
  const depth = pick(depths, b)
  const object = depth === 'package' ? undefined : record.table
  const key = depth === 'record' && isKeyClear ? keyOf(record, author.shipped) : undefined
  return {
    id: record.package,
    target: { object, key },
    words: [record.package, object, key && record.tag].filter(Boolean).join(' '),
    includes: (other) =>
      other?.package === record.package &&
      !other.dropped &&
      (!object || other.table === object) &&
      (!key || other === record),
  }
}

/** Half of the time, one tenant's row is named as an app's own screen would: by its id, with the label that was seen. */
function byRow(world, [tenant, ...others], { target, includes }, { a }) {
  const isOne = target.key && others.length === 0 && a % 2 === 0
  const { row } = (isOne && plainRows(world, tenant).find(({ record }) => includes(record))) || {}
  if (!row || !(row.table === 'roles' || (row.table === 'rules' && !world.app.migrated.has('rules')))) return target
  const seen = world.repeats ? {} : { expect: { label: row.cells.label } }
  return { object: row.table, row: addressOf(row), tenants: [tenant.id], ...seen }
}

/** A customer renames a role that a script wrote, so that `adopt` cannot find it. Gives its record. */
async function renameBeforeAdoption(world, tenant, number) {
  const row = pick(world.now.of(tenant.id, 'roles'), number)
  if (!row) return
  await world.app.update(row, { name: world.marker() })
  await world.look()
  tenant.isPristine = false
  tenant.renamed.add(row.name)
  return world.author.shipped.get(row.name)
}

function link(world, tenant, { package: id, key, tag }) {
  const target = { object: 'roles', key, row: addressOf(world.now.find(tenant.id, tag)), tenants: [tenant.id] }
  return world.run(
    `link ${tag}, which ${tenant.id} had renamed`,
    (options) => world.site.link(id, { ...options, ...target }),
    {
      operation: 'link',
      tenants: [tenant],
    },
  )
}

/** What the author and the operator do. */
export const OPERATIONS = {
  async release(world, step) {
    const { author } = world
    for (const tenant of world.tenants) if (tenant.rollbacks.length > 0) tenant.touches++
    if (author.version > 0) world.moments.push(momentOf(world))
    const changes = step.changes.flatMap((change) => author.change(change) ?? [])
    world.told.push(`the author ${changes.join('; ') || 'changes nothing'}`)
    const manner = step.manner.startsWith('reinstall') || author.canReleaseBaseAlone ? step.manner : 'together'
    for (const id of { reinstallBoth: ['extra', 'base'], reinstallExtra: ['extra'] }[manner] ?? []) {
      world.told.push(`uninstall ${id}`)
      await world.site.uninstall(id)
    }
    const runs = { baseAlone: [['base']], apart: [['base'], ['extra']] }[manner] ?? [PACKAGES]
    const covered = cover(world, step.mask, runs[0].length === 1 ? fitForOne(world) : undefined)
    for (const ids of runs) await apply(world, author.release(ids, step.keepsWas), covered, step)
  },
  /** Mostly the latest release. */
  async rollback(world, { a, mask }) {
    const at = world.moments.length - (a % 3 === 0 ? 2 : 1)
    const moment = world.moments[at]
    const way = moment && wayBackTo(world, moment)
    if (!way) return
    const { tenants, option, words } = cover(world, mask, way.ids.length === 1 ? fitForOne(world) : undefined)
    moment.since = world.moments.splice(at)
    world.author.goBack(moment.notes, way.ids)
    for (const tenant of world.tenants) tenant.rollbacks.push(moment)
    await world.run(
      `rollback ${way.ids.join(' and ')}${way.to ? ` to ${way.to}` : ''} for ${words}`,
      (options) => world.site.rollback(way.ids, { ...options, ...option, to: way.to }),
      { operation: 'rollback', tenants },
    )
  },

  changePlan: (world, { who }) => changePlan(world, pick(world.tenants, who)),
  catchUp(world, step) {
    if (step.isOnlyIfNeeded && world.tenants.every(({ isCurrent }) => isCurrent)) return
    const { packages, isExtraBehind } = world.author
    const ids = pick([undefined, undefined, ['base'], ...(isExtraBehind ? [] : [['extra'], PACKAGES])], step.a)
    const covered = cover(world, step.mask, ids?.length === 1 ? fitForOne(world) : undefined)
    return apply(
      world,
      ids?.map((id) => packages[id]),
      covered,
      step,
    )
  },
  async addTenant(world, { a, b }) {
    const tenant = await signUp(world, a)
    if (!tenant) return
    const owner = b % 2 ? { owner: 'founder' } : {}
    // A trigger, if there is one, makes these rows before Seedkeep comes to them.
    for (const rule of live(world.author.shipped, 'rules'))
      if (rule.role_id && gets(world.author, tenant, rule))
        await world.app.insert('to_make', { org: tenant.id, role: rule.role_id, name: rule.key })
    await world.run(`addTenant ${tenant.id}`, (options) => world.site.addTenant(tenant.id, { ...options, ...owner }), {
      operation: 'addTenant',
      tenants: [tenant],
      upgrades: PACKAGES,
    })
    await world.app.query('delete from to_make')
  },

  async migrate(world, { a }) {
    const table = pick(
      Object.keys(MIGRATIONS).filter((name) => !world.app.migrated.has(name)),
      a,
    )
    if (!table) return
    world.told.push(`a migration ${MIGRATIONS[table].words}`)
    await world.app.migrate(table)
    await world.look()
  },
  async adopt(world, { a, b, c }) {
    const { packages, isExtraBehind, modes } = world.author
    const tenant = !isExtraBehind && modes.perms !== 'ignore' && (await signUp(world, a))
    if (!tenant) return
    await seedByScript(world, tenant)
    const renamed = b % 2 === 0 ? await renameBeforeAdoption(world, tenant, c) : undefined
    for (const id of PACKAGES) {
      const before = world.now
      await world.run(
        `adopt ${id} for ${tenant.id}, whose rows a script wrote`,
        (options) => world.site.adopt(packages[id], { ...options, tenants: [tenant.id] }),
        { operation: 'adopt', tenants: [tenant] },
      )
      if (renamed?.package === id) await link(world, tenant, renamed)
      ensure(before.text === world.now.text, 'adopt writes no row', () => 'the tables changed')
    }
  },
  /** The tenant leaves, and the next to sign up gets its id. */
  async forgetTenant(world, { a }) {
    if (world.tenants.length < 3) return
    const tenant = pick(world.tenants, a)
    world.told.push(`forgetTenant ${tenant.id}, and the app deletes its rows`)
    await world.site.forgetTenant(tenant.id)
    const before = world.now
    ensure((await world.look()).text === before.text, 'forgetTenant writes no row', () => 'the tables changed')
    for (const table of ['rules', 'roles', 'queues'])
      await world.app.query(`delete from ${table} where org = '${tenant.id}'`)
    await world.app.query(`delete from orgs where id = '${tenant.id}'`)
    world.tenants = world.tenants.filter((other) => other !== tenant)
    await world.look()
  },
  async reseed(world, step) {
    const { id, target, words, includes } = selection(world, step, ['package', 'package', 'object', 'record'])
    const { tenants, option, words: whom } = cover(world, step.mask, fitForOne(world))
    if (!id || tenants.length === 0) return
    const run = await world.run(
      `reseed ${words} for ${whom}`,
      (options) => world.site.reseed(id, { ...options, ...option, ...target }),
      { operation: 'reseed', tenants, reseeds: includes },
    )
    if (run?.report.ok && !target.object) for (const tenant of tenants) tenant.purged.delete(id)
  },
  revert(world, step) {
    const { id, target, words, includes } = selection(world, step, ['object', 'record'])
    const { tenants, option, words: whom } = cover(world, step.mask, fitForOne(world))
    if (!id || tenants.length === 0) return
    const which = byRow(world, tenants, { target, includes }, step)
    const isMerged = target.object === 'rules' && world.author.draft.merging
    const names = ['label', ...(isMerged ? [...Object.keys(PARTS), 'is_default'] : [])]
    const columns = target.key && step.c % 3 === 0 ? [pick(names, step.c >> 2)] : undefined
    return world.run(
      `revert ${words}${columns ? `.${columns}` : ''} for ${whom}`,
      (options) => world.site.revert(id, { ...options, ...option, ...which, columns }),
      { operation: 'revert', tenants, object: target.object, columns, chooses: includes },
    )
  },
  async resolve(world, step) {
    const { id, target, words, includes } = selection(world, step, ['object', 'record'])
    const { tenants, option, words: whom } = cover(world, step.mask, fitForOne(world))
    if (!id || tenants.length === 0) return
    const which = byRow(world, tenants, { target, includes }, step)
    const run = await world.run(
      `resolve ${words} for ${whom}`,
      (options) => world.site.resolve(id, { ...options, ...option, ...which }),
      { operation: 'resolve', tenants, chooses: includes },
    )
    if (!run) return
    for (const tenant of run.done) noteResolved(world, tenant, run)
    await checkResolved(world, run)
  },
  purge(world, { a, b }) {
    const [tenant, id] = [pick(world.tenants, a), pick(PACKAGES, b)]
    tenant.isPristine = false
    tenant.purged.add(id)
    for (const { tag } of world.author.shipped.values()) tenant.unsure.add(tag)
    return world.run(
      `purge ${id} for ${tenant.id}`,
      (options) => world.site.purge(id, { ...options, tenants: [tenant.id] }),
      {
        operation: 'purge',
        tenants: [tenant],
      },
    )
  },
  claim(world, { mask }) {
    const { tenants, option, words } = cover(world, mask)
    return world.run(`claim for ${words}`, (options) => world.site.claim('admin', { ...options, ...option }), {
      operation: 'claim',
      tenants,
    })
  },
  /** Mostly the latest run that took something. */
  async undo(world, { a, mask }) {
    const undone = a % 3 ? world.undoable.at(-1) : pick(world.undoable, a >> 2)
    const { tenants, option, words } = cover(world, mask)
    if (!undone || tenants.length === 0) return
    if (!option.tenants) world.hasUndoneGlobals = true
    await world.run(
      `undo "${undone.words}" for ${words}`,
      (options) => world.site.undo(undone.report.run, { ...options, ...option }),
      { operation: 'undo', tenants, undone },
    )
    for (const tenant of tenants) undone.undoneFor.add(tenant)
  },
}
