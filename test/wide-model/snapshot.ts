import { TABLES } from './schema.js'

/** The order of a JSON column's keys is no part of its value. */
const withSortedKeys = (text) =>
  JSON.stringify(JSON.parse(text), (_, value) =>
    value instanceof Object ? Object.fromEntries(Object.entries(value).sort()) : value,
  )

/** What a link to this row holds. */
export const addressOf = ({ stored }) => stored.id ?? stored.code

/**
 * Every row at one moment, read without the ledger. A row's `name` is its record's tag, or the marker of the customer
 * who made it. In `cells` a link is its target's name, so that nothing depends on ids. Global rows have no `tenant`.
 */
export class Snapshot {
  rows = []
  /** Equal for two snapshots only if the tables are identical, ids included. */
  text = ''

  static async of(app) {
    return new Snapshot(await app.rows())
  }

  constructor(found) {
    const sorted = found.map((pair) => pair.join(' ')).sort()
    this.text = sorted.join('\n')
    this.rows = found.map(([table, json]) => {
      const stored = JSON.parse(json)
      stored.settings &&= withSortedKeys(stored.settings)
      return { table, stored, name: stored.mine ?? stored.tag, tenant: stored.org ?? null, isOwn: stored.mine !== null }
    })
    this.rows.sort((a, b) => String(a.name).localeCompare(b.name) || String(a.tenant).localeCompare(b.tenant))
    for (const row of this.rows) this.#follow(row)
  }

  #follow(row) {
    const { id: _id, org: _org, options: _options, ...cells } = row.stored
    row.cells = cells
    row.targets = {}
    for (const [column, table] of Object.entries(TABLES[row.table].links)) {
      if (cells[column] === null) continue
      const target = this.rows.find(
        (other) =>
          other.table === table &&
          addressOf(other) === cells[column] &&
          (table !== 'queues' || other.tenant === row.tenant),
      )
      row.targets[column] = target
      cells[column] = target?.name ?? 'nothing'
    }
    if (row.table === 'grants') row.tenant = row.targets.role_id?.tenant
  }

  of(tenant, table = undefined) {
    return this.rows.filter((row) => row.tenant === tenant && (table === undefined || row.table === table))
  }

  /** The tenant's row of that name, or the global one. */
  find(tenant, name) {
    return this.rows.find((row) => row.name === name && (row.tenant === tenant || row.tenant === null))
  }

  /** The rows that link to this one. */
  referrers(target) {
    return this.rows.filter((row) => Object.values(row.targets).includes(target))
  }
}

export const isLive = (row) => row !== undefined && !row.cells.deleted_at
