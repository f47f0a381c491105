import { findColumn } from '../../catalog/binding.js'
import type { Catalog } from '../../catalog/catalog.js'
import type { Compiled } from '../../catalog/compile.js'
import type { RenamedField } from '../../compare/fields.js'
import type { Hazard } from '../../errors/hazard.js'
import type { SiteState } from '../../ledger/site.js'
import { traceColumn } from '../../package/column-changes.js'
import { type Definition, isSystemObject } from '../../package/definition.js'
import { looseName } from '../../table/names.js'
import { columnAt, type Table } from '../../table/table.js'
import type { SiteTables } from '../site-tables.js'
import { followAliases } from './aliases.js'
import { existingState } from './tenancy.js'

/** Records in `state` the renames that the app's own migrations have made, as far as the package or the operator names them. */
export function noteRenames(
  state: SiteState,
  { datasets }: Definition,
  links: readonly RenamedField[],
  tables: SiteTables,
): void {
  for (const { object, renamedFrom, renamedColumns } of datasets) {
    const table = tables.find(object)
    if (!table || table.declared) continue
    const former = state.existing.find(
      ({ name }) => renamedFrom.some((old) => looseName(old) === looseName(name)) && !tables.factsOf(name),
    )
    if (former && !state.existing.some(({ name }) => name === table.label))
      Object.assign(former, { name: table.label, formerNames: [...former.formerNames, former.name] })
    followAliases(state, table, tables)
    // An alias that changes leaves its table as it was, and the installed release still calls it by the old one.
    for (const old of table.alias === undefined ? [] : renamedFrom)
      if (tables.candidates(old).length === 0) existingState(state, table).formerNames.push(old)

    for (const { from, to } of [...renamedColumns, ...links.filter((link) => tables.find(link.object) === table)]) {
      const { changes } = existingState(state, table)
      const [old, column] = [findColumn(table, traceColumn(from, changes).name), findColumn(table, to)]
      if (typeof old !== 'number' && typeof column === 'number')
        changes.push({ column: from, renamedTo: columnAt(table, column).name, loose: true })
    }
  }
}

/**
 * A hazard for each seeded table or column that is gone while another starts to be seeded. If that is a rename which
 * nobody has named, the rows would be seeded a second time.
 */
export function suspectedMigrations(installed: Compiled, incoming: Catalog, tables: SiteTables): Hazard[] {
  const columnsOf = ({ datasets }: Catalog, table: Table): string[] =>
    table.columns.flatMap(({ name }, at) =>
      datasets.some(
        (dataset) =>
          dataset.table === table && !dataset.dropped && dataset.records.some(({ cells }) => cells[at] !== undefined),
      )
        ? [name]
        : [],
    )
  const columns = installed.problems.flatMap(({ code, object = '', field }): Hazard[] => {
    const table = code === 'UNKNOWN_COLUMN' ? tables.find(object) : undefined
    const known = table && !table.declared ? columnsOf(installed.catalog, table) : undefined
    const fresh = table && known ? columnsOf(incoming, table).filter((name) => !known.includes(name)) : []
    const hint = `If a migration renamed it, say so: columns: { ${fresh[0]}: { renamedFrom: '${field}' } } in the dataset, or --rename ${table?.label}.${field}=${fresh[0]}.`
    return fresh.length === 0
      ? []
      : [
          {
            kind: 'suspected_rename',
            object,
            field,
            message: `${object}.${field} is gone from its table, while ${fresh.join(', ')} starts to be shipped`,
            hint,
          },
        ]
  })
  const newTables = incoming.datasets
    .map(({ table }) => table)
    .filter((table) => !table.declared && !installed.catalog.datasets.some((dataset) => dataset.table === table))
  const gone = newTables.length === 0 ? [] : installed.tableless.filter(({ object }) => !isSystemObject(object))
  const tablesGone = gone.map(({ object }): Hazard => {
    const message = `the table ${object} is gone, while ${newTables.map(({ label }) => label).join(', ')} starts to be seeded`
    return {
      kind: 'suspected_rename',
      object,
      message,
      hint: `If a migration renamed it, give the dataset renamedFrom: '${object}'.`,
    }
  })
  return [...columns, ...tablesGone]
}
