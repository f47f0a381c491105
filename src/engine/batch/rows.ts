import type { Among, Probe, Session } from '../../database/dialect.js'
import type { Row, Table } from '../../table/table.js'

/** How a batch reads the app's rows. */
export interface Rows {
  /** By the probe's position. A run that writes holds the rows that it finds with `lock`. */
  find(table: Table, columns: readonly number[], probes: readonly Probe[], lock?: boolean): Promise<Map<number, Row[]>>
  /** Which of the tenants have any row in the table. */
  inhabited(table: Table, tenants: readonly Among[]): Promise<Set<Among>>
  count(table: Table, columns: readonly number[], probes: readonly Probe[]): Promise<number[]>
  countInLists(table: Table, column: number, elements: readonly string[]): Promise<number[]>
}

export function liveRows(session: Session, mayLock: boolean): Rows {
  return {
    find: (table, columns, probes, lock = false) =>
      session.dialect.findRows(session.query, table, columns, probes, lock && mayLock),
    inhabited: (table, tenants) => session.dialect.tenantsWithRows(session.query, table, tenants),
    count: (table, columns, probes) => session.dialect.countRows(session.query, table, columns, probes),
    countInLists: (table, column, elements) => session.dialect.countInLists(session.query, table, column, elements),
  }
}
