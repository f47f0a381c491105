import { CHANGES, live } from './changes.js'
import { show } from './failure.js'
import { packageOf } from './packages.js'
import { linksOf, TABLES } from './schema.js'

const forTables = (value) => Object.fromEntries(Object.keys(TABLES).map((table) => [table, value]))
const copyOf = (records) => new Map([...records].map(([tag, record]) => [tag, { ...record }]))
const uniqueValues = ({ table, key, position }) => [key, position].filter(Boolean).map((value) => `${table} ${value}`)

/** Writes both packages. Records are kept by tag, and link by tag; keys are only put in as a package is released. */
export class Author {
  draft = { records: new Map(), modes: forTables('merge'), onRemove: {}, last: {}, serial: 0 }
  /** Each record as it was last released, dropped ones too. */
  shipped = new Map()
  modes = forTables('merge')
  /** The latest version of each package, and every version in order. */
  packages = {}
  released = []
  /** Every state in which any record was ever released. */
  past = []
  /** For each tag, the `onRemove` of each release that dropped it. */
  drops = new Map()
  version = 0
  /** The packages whose installed release a rollback has put back. */
  restored = new Set()
  /** Whether `extra` was written against an older `base`, so that its keys may mean other records by now. */
  isExtraBehind = false

  constructor(
    onRemove,
    readonly usesRefs,
    merging,
  ) {
    this.draft.merging = merging
    this.draft.onRemove = forTables(onRemove)
  }

  /** Makes the change and says what it was, unless the packages would be invalid or could be read in two ways. */
  change(change) {
    const draft = structuredClone(this.draft)
    const words = CHANGES[change.kind](draft, change, this.shipped)
    if (!words || !this.#isSound(draft.records) || !this.#isClear(draft.records)) return
    const reused = this.#handovers(draft.records)
    // `ignore` holds back a rename or a new position, and so can't free a unique value for another record.
    if (reused.some(([{ table }]) => draft.modes[table] === 'ignore')) return
    this.draft = draft
    return words
  }

  /** Links lead to records that the package may refer to, and a dropped record's unique values are left to it. */
  #isSound(records) {
    const values = [...records.values()].flatMap(uniqueValues)
    const mayLink = (record, target) =>
      target && !target.dropped && (record.package === 'extra' || target.package === 'base')
    return (
      new Set(values).size === values.length &&
      live(records).filter(({ isDefault }) => isDefault).length <= 1 &&
      live(records).every((record) =>
        linksOf(record.table).every((column) => !record[column] || mayLink(record, records.get(record[column]))),
      )
    )
  }

  /** A rename must not read like a `$was` that is merely kept, unless it is a swap and all other values tell. */
  #isClear(records) {
    return live(records).every((record) => {
      const before = this.shipped.get(record.tag)
      if (before?.dropped) return before.key === record.key && before.package === record.package
      // A new record under a dropped one's former key reads as that record, renamed back.
      const isFormerKey = ({ tag, table, key }) =>
        table === record.table && key === record.key && records.get(tag).dropped
      if (!before) return !record.key || !this.past.some(isFormerKey)
      if (before.key === record.key) return true
      const twin = live(this.shipped, record.table).find(
        ({ key, was }) => key === record.key && was.includes(before.key),
      )
      const other = twin && records.get(twin.tag)
      return !twin || (other.key === before.key && this.#isAsShipped(record) && this.#isAsShipped(other))
    })
  }

  #isAsShipped(record) {
    const fields = [
      'label',
      'german',
      'position',
      'package',
      'dropped',
      'parts',
      'isDefault',
      'isPaid',
      ...linksOf(record.table),
    ]
    return fields.every((field) => show(record[field] || null) === show(this.shipped.get(record.tag)[field] || null))
  }

  /** Whether a former key, if kept, could as well be a new rename of the record that has that key now. */
  #misleads(record, key) {
    const before = this.shipped.get(record.tag)
    const holder = live(this.shipped, record.table).find((other) => other.key === key)
    if (!holder || holder.was.length === 0) return false
    if (record.key !== before.key) return true
    const isUnchanged = [record, this.draft.records.get(holder.tag)].every((it) => this.#isAsShipped(it))
    return holder.was.includes(record.key) && !isUnchanged
  }

  /** The pairs of records of which one has, or had, a unique value that the other had before. */
  #handovers(records) {
    const holders = new Map()
    return [...this.past, ...records.values()].flatMap((record) =>
      uniqueValues(record).flatMap((value) => {
        const earlier = holders.get(value) ?? []
        holders.set(value, [...earlier, record])
        return earlier.filter(({ tag }) => tag !== record.tag).map((other) => [other, record])
      }),
    )
  }

  /** Whether a unique value or the flag has passed between the packages: a lagging tenant then needs both in one run. */
  get isEntangled() {
    const flagged = [...this.past, ...this.draft.records.values()].filter(({ isDefault }) => isDefault)
    if (new Set(flagged.map((record) => record.package)).size > 1) return true
    return this.#handovers(this.draft.records).some(([one, other]) => one.package !== other.package)
  }

  /** Whether `base` can go out while the installed `extra` stays as it is. */
  get canReleaseBaseAlone() {
    const { records, modes } = this.draft
    return (
      this.version > 0 &&
      Object.keys(TABLES).every((table) => modes[table] === this.modes[table]) &&
      [...this.shipped.values()].every((record) => records.get(record.tag).package === record.package) &&
      this.#isSound(this.#withDraftOf(['base']))
    )
  }

  #withDraftOf(ids) {
    const drafted = [...copyOf(this.draft.records)].filter(([, record]) => ids.includes(record.package))
    return new Map([...this.shipped, ...drafted])
  }

  /** Gives the next version of these packages. */
  release(ids, keepsWas) {
    const records = this.#withDraftOf(ids)
    const released = [...records.values()].filter((record) => ids.includes(record.package))
    this.#noteRenames(released, keepsWas)
    for (const { tag, table, dropped } of released)
      if (dropped && !this.shipped.get(tag).dropped)
        this.drops.set(tag, [...(this.drops.get(tag) ?? []), this.draft.onRemove[table]])
    this.past.push(...released.filter(({ dropped }) => !dropped))
    this.shipped = records
    this.modes = { ...this.draft.modes }
    this.isExtraBehind = !ids.includes('extra')
    this.version++
    for (const id of ids) this.restored.delete(id)
    for (const id of ids) this.packages[id] = packageOf(id, this.version, records, this.draft, this.usesRefs)
    this.released.push(...ids.map((id) => this.packages[id]))
    return this.released.slice(-ids.length)
  }

  notes() {
    const { draft, shipped, modes, packages, isExtraBehind, drops } = this
    return structuredClone({ draft, shipped, modes, packages, isExtraBehind, drops })
  }

  /** Goes back to earlier notes. The records that were added since count as dropped, and may be shipped again. */
  goBack(notes, ids) {
    const later = [...this.shipped.values()].filter(({ tag }) => !notes.shipped.has(tag))
    const { serial } = this.draft
    Object.assign(this, structuredClone(notes))
    Object.assign(this.draft, { serial, records: copyOf(this.shipped), modes: { ...this.modes } })
    const taken = new Set([...this.shipped.values()].flatMap(uniqueValues))
    for (const record of later) {
      const isInTheWay = uniqueValues(record).some((value) => taken.has(value))
      const moved = isInTheWay && {
        key: `gone ${record.tag}`,
        position: record.position && -record.position,
        isLost: true,
      }
      for (const records of [this.shipped, this.draft.records])
        records.set(record.tag, { ...record, ...moved, was: [], dropped: true })
      this.drops.set(record.tag, ['delete', 'withdrawn'])
    }
    for (const id of ids) this.restored.add(id)
  }

  /** Gives each record its `$was`. No two records name the same former key. */
  #noteRenames(records, keepsWas) {
    for (const record of records) {
      const before = this.shipped.get(record.tag)
      record.was = before && before.key !== record.key ? [before.key] : []
    }
    for (const record of keepsWas ? records : []) {
      const before = this.shipped.get(record.tag)
      if (!before || before.dropped) continue
      const isNamed = (key) => records.some(({ table, was }) => table === record.table && was.includes(key))
      record.was.unshift(
        ...before.was.filter((key) => key !== record.key && !isNamed(key) && !this.#misleads(record, key)),
      )
    }
  }

  hasEverShipped(tag, column, value) {
    return this.past.some((record) => record.tag === tag && record[column] === value)
  }
}
