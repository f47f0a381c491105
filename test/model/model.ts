import { isDeepStrictEqual } from 'node:util'

/**
 * What the design promises, for one table, written without the engine: no ledger, no scope, no batches.
 * Records and fields have a fixed number here, whatever the package calls them.
 */
export class TenantModel {
  /** By record: `{ cells, base }`, or 'deleted' by the customer, or 'removed' by a run. */
  rows = new Map()
  /** The names of the customer's own rows. */
  own = new Set()
  /** The release that the tenant is on. */
  release = undefined
  purged = false

  /** Returns the customer's values and rows that the run takes. */
  upgrade(release, { enforce = true } = {}) {
    const losses = []
    if (this.purged) return losses
    const isNews = this.release !== release
    for (const [record, shipped] of release.records) {
      const row = this.rows.get(record)
      const isDue = enforce || this.#differs(release, record)
      if (row?.cells) this.#merge(record, shipped, isDue ? release.mode : 'ignore', losses)
      else if (release.mode !== 'update' && isDue && (row !== 'deleted' || release.mode === 'replace'))
        this.#insert(record, shipped)
    }
    for (const [record, row] of this.rows) {
      if (!row.cells || release.records.has(record)) continue
      const isDropped =
        this.release?.records.has(record) || this.release?.drops.get(record) !== release.drops.get(record)
      const isEdited = editedCells(row).length > 0
      if (
        release.mode === 'replace'
          ? enforce || isNews
          : isDropped && release.drops.get(record)?.onRemove === 'delete' && !isEdited
      ) {
        if (isEdited) losses.push({ record, row })
        this.rows.set(record, 'removed')
      }
    }
    if (release.mode === 'replace' && (enforce || isNews)) {
      for (const name of this.own) losses.push({ own: name })
      this.own.clear()
    }
    this.release = release
    return losses
  }

  #differs(release, record) {
    return (
      this.release?.mode !== release.mode ||
      !isDeepStrictEqual(this.release.records.get(record), release.records.get(record))
    )
  }

  #insert(record, shipped) {
    const cells = shipped.map((value) => value ?? null)
    this.rows.set(record, { cells, base: [...cells] })
  }

  #merge(record, shipped, mode, losses) {
    const { cells, base } = this.rows.get(record)
    for (const [field, value] of shipped.entries()) {
      if (value === undefined || mode === 'ignore') continue
      const isEdited = cells[field] !== base[field]
      if (isEdited && mode !== 'merge' && cells[field] !== value) losses.push({ record, field, value: cells[field] })
      if (!isEdited || mode !== 'merge') cells[field] = value
      base[field] = value
    }
  }

  purge() {
    const losses = []
    for (const [record, row] of this.rows) {
      if (!row.cells) continue
      if (editedCells(row).length > 0) losses.push({ record, row })
      this.rows.set(record, 'deleted')
    }
    this.purged = true
    return losses
  }

  reseed(release) {
    this.purged = false
    const losses = this.upgrade(release, { enforce: false })
    for (const [record, shipped] of release.records) {
      if (!this.rows.get(record)?.cells && release.mode !== 'update') this.#insert(record, shipped)
    }
    return losses
  }

  revert(release, record) {
    const losses = this.upgrade(release, { enforce: false })
    if (!this.purged && this.rows.get(record)?.cells && release.records.has(record))
      this.#merge(record, release.records.get(record), 'upsert', losses)
    return losses
  }

  /** Every row as text, in order. */
  table() {
    const seeded = [...this.rows.values()].flatMap(({ cells }) => (cells ? [cells.join()] : []))
    return [...seeded, ...[...this.own].map((name) => [name, null, null].join())].sort()
  }
}

function editedCells({ cells, base }) {
  return [...cells.keys()].filter((field) => cells[field] !== base[field])
}
