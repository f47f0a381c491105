import type { Session } from '../../database/dialect.js'
import { seededNames } from '../../schema/homes.js'
import { areReal, type Table, type Value } from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { evolvedRows } from './evolved-rows.js'
import type { Probe, RowReader } from './store.js'

/** The rows as they are in the database. */
export function databaseRows(session: Session): RowReader {
  return withoutNewIds(storedRows(session, true))
}

/** The rows as they will be once the target's declared tables have been changed. It takes no locks. */
export function rowsAfterSchemaSteps(session: Session, target: Target): RowReader {
  const { evolutions, tables } = target
  const stored = storedRows(session, false)
  return withoutNewIds(
    evolvedRows(tables.context.unread ? seededOnly(stored, target) : stored, evolutions, tables.typeOf),
  )
}

/** False where a plan may read only seeded tables, and this is none. The plan's report then names it. */
export function mayRead({ site, tables }: Target, table: Table): boolean {
  const { unread } = tables.context
  if (!unread || table.declared || seededNames(site.state).some((name) => tables.find(name)?.label === table.label))
    return true
  unread.add(table.label)
  return false
}

/** The tables that may not be read look empty. */
function seededOnly(stored: RowReader<Value>, target: Target): RowReader<Value> {
  return {
    ...stored,
    find: async (table, ...rest) => (mayRead(target, table) ? stored.find(table, ...rest) : new Map()),
    clashes: async (table, ...rest) => (mayRead(target, table) ? stored.clashes(table, ...rest) : new Map()),
    inhabited: async (table, tenants) => (mayRead(target, table) ? stored.inhabited(table, tenants) : new Set()),
    count: async (table, columns, probes) =>
      mayRead(target, table) ? stored.count(table, columns, probes) : probes.map(() => 0),
  }
}

function storedRows({ dialect, query }: Session, mayLock: boolean): RowReader<Value> {
  return {
    find: (table, columns, probes, lock) => dialect.findRows(query, table, columns, probes, mayLock ? lock : undefined),
    clashes: (table, key, rows) => dialect.findClashes(query, table, key, rows),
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
