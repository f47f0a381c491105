import { changesTo, firstParts } from './parts.js'
import { pick } from './random.js'
import { linksOf, TABLES } from './schema.js'

/** Few, so that keys are used again. */
export const KEYS = [...'ABCDEFGH']

export const live = (records, table = undefined) =>
  [...records.values()].filter((record) => !record.dropped && (table === undefined || record.table === table))

const all = (records, table) => [...records.values()].filter((record) => record.table === table)
const freeKeys = ({ records }, table) => KEYS.filter((key) => !all(records, table).some((other) => other.key === key))
const keyed = (table) => (table === 'grants' ? 'roles' : table)

function targets({ records }, record, column) {
  return live(records, TABLES[record.table].links[column]).filter(
    (target) => target.tag !== record.tag && (record.package === 'extra' || target.package === 'base'),
  )
}

function add(draft, { table, a, b, c }, more = {}) {
  const serial = ++draft.serial
  const record = { table, package: c % 5 === 4 ? TABLES[table].packages.at(-1) : TABLES[table].packages[0], ...more }
  for (const [at, column] of linksOf(table).entries()) {
    const number = [a, b, c][at]
    const isLinked = table === 'grants' || number % 7 < 4
    record[column] = (isLinked && pick(targets(draft, record, column), number)?.tag) || null
  }
  if (table === 'grants') {
    record.tag = `${record.role_id}+${record.perm}`
    if (!record.role_id || !record.perm || draft.records.has(record.tag)) return
  } else {
    record.tag = `${table.slice(0, -1)}${serial}`
    record.key ??= freeKeys(draft, table)[0]
    if (!record.key) return
  }
  if (table === 'roles') record.position = serial
  if (table === 'rules' && b % 3 === 0) Object.assign(record, { german: `de${serial}`, isOnlyGerman: a % 3 === 0 })
  if (table === 'rules' && draft.merging) record.parts = firstParts(serial)
  draft.records.set(record.tag, { ...record, label: `text${serial}` })
  return `adds ${record.tag}`
}

/** A dropped record is remembered as it was last shipped. Its grants go with it, and other links to it are cleared. */
function drop(draft, record, shipped) {
  if (shipped.has(record.tag)) draft.records.set(record.tag, { ...shipped.get(record.tag), dropped: true })
  else draft.records.delete(record.tag)
  for (const other of live(draft.records))
    for (const column of linksOf(other.table).filter((column) => other[column] === record.tag)) {
      if (other.table === 'grants') drop(draft, other, shipped)
      else other[column] = null
    }
}

/** Half of the time, the record that was last changed: faults need several things to befall one record. */
function chosen(draft, table, number) {
  const records = live(draft.records, table)
  const record =
    (number % 2 === 0 && records.find(({ tag }) => tag === draft.last[table])) || pick(records, number >> 1)
  draft.last[table] = record?.tag
  return record
}

/** What an author does between releases. Each changes the draft and says how, or returns nothing if it can't. */
export const CHANGES = {
  add: (draft, change) => add(draft, change),
  /** A new permission, granted at once to a role that is there. */
  permit(draft, change) {
    const added = add(draft, { ...change, table: 'perms' })
    const newest = live(draft.records, 'perms').length - 1
    const granted = added && add(draft, { ...change, table: 'grants', b: newest })
    return granted && `${added}, ${granted}`
  },
  fix(draft, { table, a, b, c }) {
    const record = chosen(draft, table, a)
    if (!record) return
    const [field, text] = [record.german && b % 2 ? 'german' : 'label', `text${++draft.serial}`]
    const former = c % 2 === 0 && record.former?.[field]
    record.former = { ...record.former, [field]: record[field] }
    record[field] = former || text
    return `rewords ${record.tag}${former ? ' as it was before' : ''}`
  },
  gate(draft, { a, b }) {
    const record = chosen(draft, b % 3 === 0 ? 'rules' : 'roles', a)
    if (!record) return
    record.isPaid = !record.isPaid
    return `gives ${record.tag} to ${record.isPaid ? 'paying tenants' : 'everyone'}`
  },
  fixParts(draft, change) {
    const record = chosen(draft, 'rules', change.a)
    if (!record?.parts) return
    const changes = changesTo((column) => record.parts[column], change, `text${++draft.serial}`)
    for (const { column, parts } of changes) record.parts = { ...record.parts, [column]: parts }
    return changes.length > 0 && `${changes.map(({ words }) => words).join(', ')} of ${record.tag}`
  },
  /** Now and then no record gets the flag. */
  choose(draft, { a, b }) {
    const rules = live(draft.records, 'rules')
    const record =
      b % 8 === 7
        ? undefined
        : pick(
            rules.filter(({ isDefault, isOnlyGerman }) => !isDefault && !isOnlyGerman),
            a,
          )
    if (!draft.merging) return
    for (const rule of rules) rule.isDefault = rule === record
    draft.last.rules = record?.tag
    return `gives the flag to ${record?.tag ?? 'no record'}`
  },
  relink(draft, { table, a, b, c }) {
    const record = chosen(draft, table === 'roles' ? table : 'rules', a)
    if (!record) return
    const column = pick(linksOf(record.table), b)
    record[column] = pick([...targets(draft, record, column), undefined], c)?.tag ?? null
    return `links ${record.tag}.${column} to ${record[column]}`
  },
  rename(draft, { table, a, b }) {
    const [record, key] = [chosen(draft, keyed(table), a), pick(freeKeys(draft, keyed(table)).slice(0, 2), b)]
    if (!record || !key) return
    const former = record.key
    record.key = key
    return `renames ${record.tag} from ${former} to ${key}`
  },
  /** A to B, with a new A that is granted as the old one may be, and that may take over its links. */
  reuse(draft, change) {
    const table = keyed(change.table)
    const { key, tag, package: home } = chosen(draft, table, change.a) ?? {}
    const renamed = CHANGES.rename(draft, { ...change, a: 0 })
    const added = renamed && add(draft, { ...change, table }, { key, package: home })
    if (!added) return
    const newest = { [table === 'roles' ? 'a' : 'b']: live(draft.records, table).length - 1 }
    const isGranted = ['roles', 'perms'].includes(table) && change.c % 2 === 0
    const granted = isGranted && add(draft, { ...change, table: 'grants', ...newest })
    const staying = change.b % 3 === 0 ? live(draft.records, 'rules') : []
    const relinked = staying.flatMap((rule) =>
      linksOf('rules').flatMap((column) => {
        if (rule[column] !== tag) return []
        rule[column] = live(draft.records, table).at(-1).tag
        return `links ${rule.tag}.${column} to it`
      }),
    )
    return [renamed, `${added} as ${key}`, granted, ...relinked].filter(Boolean).join(', ')
  },
  swap(draft, { table, a, b }) {
    const one = chosen(draft, keyed(table), a)
    const others = live(draft.records, keyed(table)).filter((record) => record !== one)
    const other = pick(others, b)
    if (!other) return
    const { key } = one
    one.key = other.key
    other.key = key
    return `swaps the keys of ${one.tag} and ${other.tag}`
  },
  reorder(draft, { a }) {
    const roles = live(draft.records, 'roles')
    const positions = roles.map(({ position }) => position)
    if (a % 2) positions.reverse()
    else positions.push(positions.shift())
    for (const [at, role] of roles.entries()) role.position = positions[at]
    return `${a % 2 ? 'reverses' : 'rotates'} the positions`
  },
  drop(draft, { table, a }, shipped) {
    const record = chosen(draft, table, a)
    if (!record) return
    drop(draft, record, shipped)
    return `drops ${record.tag}`
  },
  restore(draft, { a }) {
    const dropped = [...draft.records.values()].filter((record) => record.dropped && !record.isLost)
    const record = pick(dropped, a)
    if (!record) return
    record.isDefault &&= !live(draft.records).some(({ isDefault }) => isDefault)
    record.dropped = false
    for (const column of record.table === 'grants' ? [] : linksOf(record.table))
      if (draft.records.get(record[column])?.dropped) record[column] = null
    return `ships ${record.tag} again`
  },
  move(draft, { table, a }) {
    const record = chosen(draft, TABLES[table].packages.length > 1 ? table : 'rules', a)
    if (!record) return
    record.package = record.package === 'base' ? 'extra' : 'base'
    return `moves ${record.tag} to ${record.package}`
  },
  mode(draft, { table, a }) {
    draft.modes[table] = draft.modes[table] === 'merge' ? pick(['ignore', 'upsert', 'replace'], a) : 'merge'
    return `puts ${table} in ${draft.modes[table]} mode`
  },
  onRemove(draft, { table, a }) {
    draft.onRemove[table] = pick(['keep', 'delete', 'set'], a)
    return `sets onRemove of ${table} to ${draft.onRemove[table]}`
  },
}
