import { isLink, type Link } from '../../catalog/catalog.js'
import { hasRow } from '../../merge/entry.js'
import { idValues, type Value } from '../../table/table.js'
import { type Batch, type Landing, tableOf } from './batch.js'
import { targetLanding } from './surroundings.js'

/** The links that the tenant's row was last given, in some columns. */
function linksIn({ task }: Landing, columns: readonly number[]): [number, Link][] {
  const { cells } = task.previous ?? task.record
  return columns.flatMap((column): [number, Link][] => (isLink(cells[column]) ? [[column, cells[column]]] : []))
}

/** A global row's key changes in an earlier transaction than its tenants', and ON UPDATE CASCADE takes their values along. */
function cascaded(landing: Landing, columns: readonly number[], values: readonly Value[]): Value[] | undefined {
  const enforced = tableOf(landing).references.flatMap((reference) => (reference.enforced ? reference.columns : []))
  const moves = linksIn(
    landing,
    columns.filter((column) => enforced.includes(column)),
  ).flatMap(([column, link]) => {
    const { formerly, after } = landing.share.surroundings.link(link, landing.task.record, column)
    return formerly !== undefined && after !== undefined && values[columns.indexOf(column)] === formerly
      ? [[column, after] as const]
      : []
  })
  return moves.length === 0
    ? undefined
    : values.map((value, at) => moves.find(([column]) => column === columns[at])?.[1] ?? value)
}

/** The id under which a row that is not found may be now. */
export function cascadedId(landing: Landing): Value[] | undefined {
  const table = tableOf(landing)
  return hasRow(landing.entry) ? cascaded(landing, table.id, idValues(table, landing.entry.row)) : undefined
}

/** A dry run has not changed the global row, so it makes the cascade up. */
export function foreseeCascade(landing: Landing): void {
  if (landing.row) landing.row = cascaded(landing, [...landing.row.keys()], landing.row) ?? landing.row
}

/** A row whose id holds that of an uncertain row may hang on the customer's own row, and so be theirs too. */
export function inheritDoubt(batch: Batch, landings: readonly Landing[]): void {
  const isDoubtful = (landing: Landing): boolean =>
    linksIn(landing, tableOf(landing).id).some(([, link]) =>
      link.targets.some((target) => targetLanding(batch, landing.share, link, target)?.presence === 'uncertain'),
    )
  for (let more = true; more; ) {
    const doubtful = landings.filter(
      (landing) => landing.row && landing.presence !== 'uncertain' && isDoubtful(landing),
    )
    for (const landing of doubtful) landing.presence = 'uncertain'
    more = doubtful.length > 0
  }
}
