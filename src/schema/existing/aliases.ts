import type { ExistingState, SiteState } from '../../ledger/site.js'
import { columnIndex, type Table } from '../../table/table.js'
import type { SiteTables } from '../site-tables.js'
import { existingState } from './tenancy.js'

/**
 * A migration may rename a table or a column while the settings go on giving it the same name, so that the package has
 * no reason to mention it. This records such a rename in `state`, and the present aliases for the next time.
 */
export function followAliases(state: SiteState, table: Table, tables: SiteTables): void {
  const isSame = ({ name, alias = name }: ExistingState): boolean =>
    alias === (table.alias ?? table.label) && !tables.factsOf(name)
  const known = state.existing.find(({ name }) => name === table.label) ?? state.existing.find(isSame)
  if (known && known.name !== table.label)
    Object.assign(known, { name: table.label, formerNames: [...known.formerNames, known.name] })

  const before = new Map(known?.columnAliases)
  for (const { name, alias = name } of table.columns) {
    const old = before.get(alias) ?? alias
    if (columnIndex(table, old) === undefined) known?.changes.push({ column: old, renamedTo: name, loose: true })
  }

  const aliases = table.columns.flatMap(({ name, alias }) => (alias === undefined ? [] : [[alias, name]]))
  if (!known && table.alias === undefined && aliases.length === 0) return
  Object.assign(existingState(state, table), {
    alias: table.alias,
    columnAliases: aliases.length > 0 ? aliases : undefined,
  })
}
