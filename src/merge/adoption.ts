import { isExpression, isLink, labelColumn, type ShippedRecord, shippedOrDefault } from '../catalog/catalog.js'
import { type Planned, rowId } from '../table/table.js'
import type { KnownBase } from './base.js'
import type { RowChange } from './changes.js'
import { birthOf } from './decide.js'
import type { Base, Entry } from './entry.js'
import { type RowFacts, type TenantFacts, tableOf } from './facts.js'
import { resolverFor } from './links.js'
import { type Candidates, matched, onlyCandidate } from './placement.js'
import { decideRow } from './row.js'

/** The versions of a package that the app's own seed scripts may have written, before Seedkeep took over. */
export interface Past {
  /** The record in each version that shipped it, the newest first. */
  versionsOf(record: ShippedRecord): ShippedRecord[]
  isInEveryVersion(record: ShippedRecord): boolean
}

/** The columns by which to look for a record's row: its key or, where no column holds that, all its plain values. */
export function searchColumns({ dataset: { key, table }, cells }: ShippedRecord): number[] {
  if (key.length > 0 && !key.includes(labelColumn(table))) return key
  const isPlain = (column: number): boolean =>
    !isExpression(cells[column]) && !table.secrets.includes(column) && table.columns[column]?.type.kind !== 'json'
  return [...table.columns.keys()].filter((column) => cells[column] !== undefined && isPlain(column))
}

export function settleAdoption(facts: TenantFacts, one: RowFacts, { free }: Candidates): RowFacts {
  const row = one.task.record.dataset.key.length === 0 ? free[0] : onlyCandidate(facts, one, free)
  return row ? matched(one, row) : one
}

/** Gives entries to the rows that were found, and writes no row. A row that every version shipped and is missing was deleted. */
export function adoptRows(facts: TenantFacts, past: Past, missing: 'insert' | 'deleted'): RowChange[] {
  return facts.rows.flatMap((one): RowChange[] => {
    const { record, isActive } = one.task
    const versions = past.versionsOf(record)
    if (versions.length === 0) return []
    const change = {
      kind: 'unchanged',
      tenant: facts.tenant,
      table: tableOf(one),
      facts: one,
      finding: isActive ? 'missing' : undefined,
    } as const
    if (one.row) {
      const { entry, isEdited } = adoptRow(facts, record, one.row, versions)
      return [
        one.presence === 'softDeleted'
          ? { ...change, entry }
          : { ...change, entry, finding: isEdited ? 'edited' : 'unedited' },
      ]
    }
    const wasDeleted =
      (past.isInEveryVersion(record) || missing === 'deleted') &&
      ((record.dataset.dropped && !record.dataset.isUnmet) || isActive)
    return [wasDeleted ? { ...change, entry: { row: null, status: 'deleted', run: facts.run.id } } : change]
  })
}

/** A cell's base is the newest version's value that it equals or, if it is edited, what `closest` picks. */
function adoptRow(
  facts: TenantFacts,
  record: ShippedRecord,
  row: readonly Planned[],
  versions: readonly ShippedRecord[],
): { entry: Entry; isEdited: boolean } {
  const { table } = record.dataset
  const resolver = resolverFor(facts)
  const bases = new Map<number, Base>()
  for (const [column, current] of row.entries()) {
    const options = versions.map((version): KnownBase => {
      const shipped = shippedOrDefault(version, column)
      if (isLink(shipped)) return { shipped, stored: resolver.link(shipped, version, column).after ?? null }
      // What an expression gave back then cannot be known, so the row's value is taken for it.
      return { shipped, stored: isExpression(shipped) ? current : shipped }
    })
    const base =
      options.find(({ stored }) => stored === current) ??
      closest(options, current, record.dataset.strategies.has(column))
    const isOwnId = table.id.includes(column) && typeof base.shipped === 'string'
    if ([record, ...versions].some(({ cells }) => cells[column] !== undefined) || isExpression(base.shipped))
      bases.set(column, isOwnId ? { ...base, stored: current } : base)
  }
  const decision = decideRow({ record, previous: record, bases, row }, undefined, resolver)
  return {
    entry: {
      row: rowId(table, row),
      status: 'seeded',
      run: facts.run.id,
      bases: decision.bases,
      birth: birthOf(facts, table, row),
    },
    isEdited: decision.cells.some(({ column, edited }) => edited && bases.has(column)),
  }
}

/** The newest version's value. Where fixes are merged into the cell, it is the one that has the most in common with it. */
function closest(options: readonly KnownBase[], current: Planned, isMerged: boolean): KnownBase {
  const partsOf = (value: Planned): Set<string> => new Set(String(value).split(/\s*[\n,{}[\]]\s*/))
  const distanceTo = ({ stored }: KnownBase): number => {
    const [own, other] = [partsOf(current), partsOf(stored)]
    return 2 * new Set([...own, ...other]).size - own.size - other.size
  }
  return (isMerged ? options.toSorted((one, other) => distanceTo(one) - distanceTo(other)) : options)[0] as KnownBase
}
