import type { Session } from '../../database/dialect.js'
import { areReal, type Value } from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { evolvedRows } from './evolved-rows.js'
import type { Probe, RowReader } from './store.js'

/** The rows as they are in the database. */
export function databaseRows(session: Session): RowReader {
  return withoutNewIds(storedRows(session, true))
}

/** The rows as they will be once the target's declared tables have been changed. It takes no locks. */
export function rowsAfterSchemaSteps(session: Session, { evolutions, tables }: Target): RowReader {
  return withoutNewIds(evolvedRows(storedRows(session, false), evolutions, tables.typeOf))
}

function storedRows({ dialect, query }: Session, mayLock: boolean): RowReader<Value> {
  return {
    find: (table, columns, probes, lock = false) => dialect.findRows(query, table, columns, probes, lock && mayLock),
    inhabited: (table, tenants) => dialect.tenantsWithRows(query, table, tenants),
    count: (table, columns, probes) => dialect.countRows(query, table, columns, probes),
    countInLists: (table, column, elements) => dialect.countInLists(query, table, column, elements),
  }
}

/** No stored row has an id that is yet to be drawn, so the database isn't asked for one. */
function withoutNewIds(stored: RowReader<Value>): RowReader {
  const isReal = (probe: Probe): probe is Probe<Value> => areReal(probe.values)
  const positionsOf = (probes: readonly Probe[]): number[] => probes.flatMap((probe, at) => (isReal(probe) ? [at] : []))
  return {
    ...stored,
    async find(table, columns, probes, lock) {
      if (probes.every(isReal)) return stored.find(table, columns, probes, lock)
      const [found, positions] = [await stored.find(table, columns, probes.filter(isReal), lock), positionsOf(probes)]
      return new Map([...found].map(([at, rows]) => [positions[at] as number, rows]))
    },
    async count(table, columns, probes) {
      const counts = (await stored.count(table, columns, probes.filter(isReal))).values()
      return probes.map((probe) => (isReal(probe) && counts.next().value) || 0)
    },
  }
}
