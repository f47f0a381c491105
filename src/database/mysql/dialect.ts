import type { TableName } from '../../table/table.js'
import type { Dialect } from '../dialect.js'
import type { Places } from '../ledger-dialect.js'
import { buildDialect } from '../shared/dialect.js'
import { describe, referrers, tableNames, viewNames } from './introspect.js'
import { hasLedger, ledgerDialect, otherLedgers } from './ledger.js'
import { LOCK_TABLE, type Server } from './link.js'
import { locks } from './locks.js'
import { reads } from './reads.js'
import { REHEARSAL_TABLE, schemaSteps } from './schema.js'
import { mysqlSyntax } from './syntax.js'
import { columnTypes } from './values.js'
import { writes } from './writes.js'

/** For MySQL and MariaDB. `server` says which, once the driver has connected. */
export function mysqlDialect({ ledger: place, ledgerTables }: Places, server: Server): Dialect {
  const syntax = mysqlSyntax(server)
  const ledgerTable = (name: string): TableName => ({ name: `${place.name}_${name}` })
  const own = [...ledgerTables.map((name) => ledgerTable(name).name), LOCK_TABLE, REHEARSAL_TABLE]
  const dialect: Dialect = buildDialect(syntax, {
    ...reads(syntax),
    ...writes(syntax, server),
    ...locks(place.name, server),
    ...schemaSteps(syntax, server, () => dialect),
    columnTypes,
    withTimeFormat: (column) => column,
    changesDefaults: true,
    checksEachRow: true,
    place,
    ledger: ledgerDialect(syntax, server, ledgerTable),
    sharedTables: [LOCK_TABLE],
    ledgerTable,
    hasLedger: (query) => hasLedger(query, ledgerTable),
    otherLedgers: (query) => otherLedgers(query, place),
    describe: (query, names) => describe(query, server, names, own),
    tableNames: (query) => tableNames(query, own),
    viewNames,
    referrers: (query, table) => referrers(query, server, table),
    checkDeferred: async () => undefined,
    currentRole: async () => '',
    identity: async (query) =>
      JSON.stringify(await query("select concat_ws(' ', database(), @@hostname, @@port) as place")),
    // An insert moves AUTO_INCREMENT past its own ids.
    advanceSequence: async () => undefined,
  })
  return dialect
}
