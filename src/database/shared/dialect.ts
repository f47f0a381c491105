import type { Dialect, Query, SharedOperations } from '../dialect.js'
import type { Insert } from '../writes.js'
import { countInLists, countRows, findRows, tenantsWithRows } from './lookup.js'
import { countDeclared, duplicates, flaggedRowsQuery, highestInteger, nonEmpty, scanColumn } from './scans.js'
import { executeAll, type Sql, type Syntax } from './syntax.js'
import { findClashes, indexEntries } from './unique-keys.js'
import { deleteSql, insertSql, updateSql, upsertSql } from './writes.js'

/** A dialect from the shared SQL and a database's `own` operations, which replace any shared ones of the same name. */
export function buildDialect(
  syntax: Syntax,
  own: Omit<Dialect, keyof SharedOperations> & Partial<SharedOperations>,
): Dialect {
  const send = async (query: Query, statements: Iterable<Sql>, isCycle = false): Promise<number> =>
    isCycle ? syntax.writeTogether(query, [...statements]).then(() => 0) : executeAll(syntax, query, statements)
  function* allInserts(inserts: readonly Insert[]): Generator<Sql> {
    for (const insert of inserts) yield* insertSql(syntax, insert)
  }
  return {
    findRows: (...args) => findRows(syntax, ...args),
    countRows: (...args) => countRows(syntax, ...args),
    countInLists: (...args) => countInLists(syntax, ...args),
    tenantsWithRows: (...args) => tenantsWithRows(syntax, ...args),
    indexEntries: (...args) => indexEntries(syntax, ...args),
    findClashes: (...args) => findClashes(syntax, ...args),
    async flaggedRows(query, ...rest) {
      const { sql, decode } = flaggedRowsQuery(syntax, ...rest)
      return (await query(sql)).map(decode)
    },
    flaggedRowsQuery: (...args) => flaggedRowsQuery(syntax, ...args),
    scanColumn: (...args) => scanColumn(syntax, ...args),
    countDeclared: (...args) => countDeclared(syntax, ...args),
    duplicates: (...args) => duplicates(syntax, ...args),
    nonEmpty: (...args) => nonEmpty(syntax, ...args),
    highestInteger: (...args) => highestInteger(syntax, ...args),
    insert: async (query, inserts, isCycle) => void (await send(query, allInserts(inserts), isCycle)),
    delete: (query, deletes, isCycle) =>
      send(
        query,
        deletes.flatMap((one) => deleteSql(syntax, one)),
        isCycle,
      ),
    update: (query, update) => send(query, updateSql(syntax, update)),
    upsert: async (query, table, tuples) => void (await send(query, upsertSql(syntax, table, tuples))),
    ...own,
    async nextValues(query, table, column, count, floor) {
      const make = column.default?.make
      return make ? Array.from({ length: count }, make) : own.nextValues(query, table, column, count, floor)
    },
  }
}
