import type { Dialect, Query, SharedOperations } from '../dialect.js'
import { countInLists, countRows, findRows, tenantsWithRows } from './lookup.js'
import { countDeclared, duplicates, flaggedRows, highestInteger, nonEmpty, scanColumn } from './scans.js'
import { applyStep } from './schema.js'
import { executeAll, type Sql, type Syntax } from './syntax.js'
import { deleteSql, insertSql, updateSql, upsertSql } from './writes.js'

/** A dialect from the shared SQL and a database's `own` operations, which replace any shared ones of the same name. */
export function buildDialect(
  syntax: Syntax,
  own: Omit<Dialect, keyof SharedOperations> & Partial<SharedOperations>,
): Dialect {
  const send = (query: Query, statements: Sql[], isCycle = false): Promise<void> =>
    isCycle ? syntax.writeTogether(query, statements) : executeAll(syntax, query, statements)
  const dialect: Dialect = {
    findRows: (...args) => findRows(syntax, ...args),
    countRows: (...args) => countRows(syntax, ...args),
    countInLists: (...args) => countInLists(syntax, ...args),
    tenantsWithRows: (...args) => tenantsWithRows(syntax, ...args),
    flaggedRows: (...args) => flaggedRows(syntax, ...args),
    scanColumn: (...args) => scanColumn(syntax, ...args),
    countDeclared: (...args) => countDeclared(syntax, ...args),
    duplicates: (...args) => duplicates(syntax, ...args),
    nonEmpty: (...args) => nonEmpty(syntax, ...args),
    highestInteger: (...args) => highestInteger(syntax, ...args),
    insert: (query, inserts, isCycle) =>
      send(
        query,
        inserts.flatMap((one) => insertSql(syntax, one)),
        isCycle,
      ),
    delete: (query, deletes, isCycle) =>
      send(
        query,
        deletes.flatMap((one) => deleteSql(syntax, one)),
        isCycle,
      ),
    update: (query, update) => send(query, updateSql(syntax, update)),
    upsert: (query, table, tuples) => send(query, upsertSql(syntax, table, tuples)),
    applyStep: (...args) => applyStep(syntax, dialect, ...args),
    ...own,
  }
  return dialect
}
