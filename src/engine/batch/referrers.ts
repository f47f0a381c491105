import { getOrAdd, groupBy } from '../../collections.js'
import { DatabaseFailure } from '../../database/failure.js'
import type { Writes } from '../../merge/row.js'
import { assertVisible } from '../../schema/site-tables.js'
import { tryJson } from '../../table/encode.js'
import { matchName } from '../../table/names.js'
import { pick, type Table, tupleText } from '../../table/table.js'
import { type Batch, landingsOf, type Removal, rowAfter, tableOf } from './batch.js'

/** Columns of `table` that hold the values of `targetColumns` in a table that loses rows. */
interface Inbound {
  table: Table
  columns: number[]
  targetColumns: number[]
  many: boolean
}

/** Returns the rows that must stay, each with the tables that refer to it. */
export async function spareReferenced(
  batch: Batch,
  doomed: readonly Removal[],
  deletedEarlier: readonly Pick<Removal, 'table' | 'row'>[],
): Promise<Map<Removal, Set<string>>> {
  const spared = new Map<Removal, Set<string>>()
  const refersTo = new Map<Removal, Removal[]>()
  const leaving = new Set(doomed.map(({ landing }) => landing))
  const written =
    doomed.length === 0
      ? []
      : landingsOf(batch.shares, (landing) => landing.writes !== undefined && !leaving.has(landing))
  for (const [target, removals] of groupBy(doomed, ({ table }) => table)) {
    for (const inbound of await inboundReferences(batch, target)) {
      const { table, columns, targetColumns } = inbound
      const referable = removals.filter(({ row }) => !pick(row, targetColumns).includes(null))
      const byValue = new Map(
        referable.map((removal) => [tupleText(target, targetColumns, pick(removal.row, targetColumns)), removal]),
      )
      const targetsOf = (row: Writes): Removal[] => {
        const tuples = inbound.many
          ? [tryJson(row[columns[0] as number] ?? '[]')].flat().map((element) => [String(element)])
          : [pick(row, columns)]
        return tuples.flatMap((tuple) => byValue.get(tupleText(target, targetColumns, tuple)) ?? [])
      }
      const survivors = new Map(
        (await countReferrers(batch, inbound, referable)).map((total, at) => [referable[at] as Removal, total]),
      )
      const add = (row: Writes, amount: number): Removal[] =>
        targetsOf(row).filter((removal) => survivors.set(removal, (survivors.get(removal) ?? 0) + amount))
      for (const { row, table: from } of deletedEarlier) if (from.label === table.label) add(row, -1)
      for (const referrer of doomed)
        if (referrer.table.label === table.label) getOrAdd(refersTo, referrer, () => []).push(...add(referrer.row, -1))
      for (const landing of written.filter((landing) => tableOf(landing).label === table.label)) {
        if (landing.action !== 'insert') for (const removal of add(landing.row ?? [], -1)) removal.isLate = true
        add(rowAfter(landing), 1)
      }
      for (const [removal, left] of survivors) if (left > 0) getOrAdd(spared, removal, () => new Set()).add(table.label)
    }
  }
  // Both loops also visit what they add.
  for (const referrer of spared.keys())
    for (const target of refersTo.get(referrer) ?? [])
      getOrAdd(spared, target, () => new Set()).add(referrer.table.label)
  const late = new Set(doomed.filter(({ isLate }) => isLate))
  for (const referrer of late) for (const target of refersTo.get(referrer) ?? []) late.add(target)
  for (const removal of late) removal.isLate = true
  return spared
}

function countReferrers(
  { rows }: Batch,
  { table, columns, targetColumns, many }: Inbound,
  removals: readonly Removal[],
): Promise<number[]> {
  if (many)
    return rows.countInLists(
      table,
      columns[0] as number,
      removals.map(({ row }) => row[targetColumns[0] as number] as string),
    )
  return rows.count(
    table,
    columns,
    removals.map(({ row }) => ({ among: undefined, values: pick(row, targetColumns) })),
  )
}

/** The database's foreign keys, and the declared lookups, which have none. */
async function inboundReferences({ session, prepared: { tables } }: Batch, target: Table): Promise<Inbound[]> {
  const lookups = tables
    .declaredTables()
    .flatMap((table) =>
      table.references
        .filter(({ object }) => tables.find(object) === target)
        .map(({ columns, many = false }) => ({ table, columns, targetColumns: target.id.slice(0, 1), many })),
    )
  const facts = tables.factsOf(target.label)
  const keys = facts ? await session.dialect.referrers(session.query, facts) : []
  const others = await session.dialect.describe(
    session.query,
    keys.map(({ table }) => table).filter((label) => !tables.factsOf(label)),
  )
  const enforced = keys.map(({ table: label, columns, targetColumns }) => {
    const other = others.find((facts) => facts.label === label)
    const table = tables.factsOf(label) ? tables.find(label) : other && tables.existing(other)
    if (!table)
      throw new DatabaseFailure('rejected', `the table ${label} refers to ${target.label}, and cannot be read`)
    const positions = (of: Table, names: string[]): number[] =>
      names
        .flatMap((name) => matchName(name, of.columns, (column) => column.name).slice(0, 1))
        .map((column) => of.columns.indexOf(column))
    const [own, theirs] = [positions(table, columns), positions(target, targetColumns)]
    // A foreign key compares as its target's column does, ignoring case if that one does.
    const compared = table.columns.map((column, at) => {
      const type = target.columns[theirs[own.indexOf(at)] ?? -1]?.type
      return type?.kind === 'text' && type.caseless ? { ...column, type } : column
    })
    return { table: { ...table, columns: compared }, columns: own, targetColumns: theirs, many: false }
  })
  for (const { table } of enforced) assertVisible(table)
  return [...lookups, ...enforced]
}
