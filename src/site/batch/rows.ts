import type { Session } from '../../database/dialect.js'
import { countInLists, countRows, findRows, type Probe, tenantsWithRows } from '../../database/lookup.js'
import type { Row, Table } from '../../table/table.js'

/** Past this many probes it pays to ask first which tenants have any row at all, as on a first load none has. */
const MANY_PROBES = 200

/** How a batch reads the app's rows. */
export interface Rows {
  /** By the probe's position. A run that writes holds the rows that it finds with `lock`. */
  find(table: Table, columns: readonly number[], probes: readonly Probe[], lock?: boolean): Promise<Map<number, Row[]>>
  count(table: Table, columns: readonly number[], probes: readonly Probe[]): Promise<number[]>
  countInLists(table: Table, column: number, elements: readonly string[]): Promise<number[]>
}

export function liveRows(session: Session, mayLock: boolean): Rows {
  return {
    async find(table, columns, probes, lock = false) {
      const tenants = probes.length > MANY_PROBES ? [...new Set(probes.map(({ among }) => among))] : []
      if (tenants.length === 0 || tenants.length === probes.length)
        return findRows(session, table, columns, probes, lock && mayLock)
      const inhabited = await tenantsWithRows(session, table, tenants)
      const positions = inhabited.size === 0 ? [] : [...probes.keys()].filter((at) => inhabited.has(probes[at]?.among))
      const found = await findRows(
        session,
        table,
        columns,
        positions.map((at) => probes[at] as Probe),
        lock && mayLock,
      )
      return new Map([...found].map(([at, rows]) => [positions[at] as number, rows]))
    },
    count: (table, columns, probes) => countRows(session, table, columns, probes),
    countInLists: (table, column, elements) => countInLists(session, table, column, elements),
  }
}
