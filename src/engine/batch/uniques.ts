import { filterMap, groupBy } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { quotedLabel } from '../../errors/wording.js'
import { GLOBAL } from '../../ledger/tables.js'
import { changesOf, failedIf, type RowChange, type TenantChanges, type Write } from '../../merge/changes.js'
import {
  type Claim,
  checkIndexMoves,
  checkUniques,
  indexedRow,
  type Transfer,
  type UniqueCheck,
  violation,
} from '../../merge/uniques.js'
import { type Breach, breachProblem } from '../../schema/declared/unique-indexes.js'
import {
  areReal,
  columnIndex,
  columnsRead,
  type IndexDefinition,
  type Planned,
  pick,
  rowId,
  type Table,
  textIn,
  type UniqueKey,
  type Values,
} from '../../table/table.js'
import { findAll, type Store } from '../store/store.js'

/** Fails the tenants in which a write would break a unique key, and names the row in the way. A dry run thus foresees it. */
export async function checkUniqueKeys(
  store: Store,
  decided: readonly TenantChanges[],
): Promise<{ tenants: TenantChanges[]; transfers: Transfer[] }> {
  const checks = [await checkPlainKeys(store, decided)]
  const writes = changesOf(decided, 'insert', 'update', 'delete').filter(({ table }) =>
    table.uniqueKeys.some(({ definition }) => definition),
  )
  for (const [table, own] of groupBy(writes, (change) => change.table))
    for (const key of table.uniqueKeys) if (key.definition) checks.push(await checkDefinedKey(store, table, key, own))
  const clashes = checks.flatMap((check) => check.clashes)
  const failures = new Map(clashes.reverse().map(({ claim, problem }) => [claim.change.tenant, problem]))
  const tenants = decided.map((changes) => failedIf(changes, failures.get(changes.facts.tenant)))
  return { tenants, transfers: checks.flatMap(({ transfers }) => transfers) }
}

type Checked = Omit<UniqueCheck, 'open'>

async function checkPlainKeys(store: Store, decided: readonly TenantChanges[]): Promise<Checked> {
  const { transfers, clashes, open } = checkUniques(decided)
  const searches = open.map((claim) => ({
    claim,
    table: claim.change.table,
    columns: claim.key.columns,
    among: undefined,
    values: claim.values,
  }))
  const taken = [...(await findAll(store, searches))].map(([{ claim }, [row = []]]) => clashWith(claim, row))
  return { transfers, clashes: [...clashes, ...taken] }
}

/** For a key with an expression, a collation or a condition, the database says what each row's entry is. */
async function checkDefinedKey(store: Store, table: Table, key: UniqueKey, all: readonly Write[]): Promise<Checked> {
  const read = columnsRead(key)
  const writes = all.filter(
    (write) => write.kind !== 'update' || read.some((column) => write.values[column] !== undefined),
  )
  if (writes.every(({ kind }) => kind === 'delete')) return { transfers: [], clashes: [] }
  const rows = writes.flatMap((write) => [
    write.kind === 'insert' ? undefined : write.row,
    write.kind === 'delete' ? undefined : indexedRow(write, key),
  ])
  const entries = await entriesIn(store, table, key, rows)
  const moves = writes.map((change, at) => ({
    change,
    before: entries[2 * at] ?? null,
    after: entries[2 * at + 1] ?? null,
  }))
  const { transfers, clashes, open } = checkIndexMoves(key, moves)
  // A trigger may fill the values in, or make room for them, so only the write can tell.
  if (table.hasTriggers) return { transfers, clashes: [] }

  const asked = filterMap(open, (claim) => {
    const row = indexedRow(claim.change, key)?.map((value, column) => (read.includes(column) ? value : null))
    return row && areReal(row) ? { claim, row } : undefined
  })
  const moved = new Set(filterMap(writes, (write) => (write.kind === 'insert' ? undefined : rowId(table, write.row))))
  for (const [at, found] of await store.clashes(
    table,
    key,
    asked.map(({ row }) => row),
  )) {
    const row = found.find((one) => !moved.has(rowId(table, one)))
    if (row) clashes.push(clashWith((asked[at] as (typeof asked)[number]).claim, row))
  }
  return { transfers, clashes }
}

/** Null for a row that is not in the index, or whose entry can't be told. */
async function entriesIn(
  { session: { dialect, query } }: Store,
  table: Table,
  key: UniqueKey,
  rows: readonly (readonly Planned[] | undefined)[],
): Promise<(string | null)[]> {
  const { parts, computedFrom, nullsAreEqual } = key.definition as IndexDefinition
  const plain = parts.flatMap(({ column }) => column ?? [])
  const known = filterMap(rows.entries(), ([at, row]) => {
    const inputs = row?.map((value, column) => (computedFrom.includes(column) ? value : null))
    return row && inputs && areReal(inputs) ? { at, row, inputs } : undefined
  })
  const computed = await dialect.indexEntries(
    query,
    table,
    key,
    known.map(({ inputs }) => inputs),
  )
  const entries: (string | null)[] = []
  for (const [position, { at, row }] of known.entries()) {
    const rest = computed[position]
    const isIn = rest && (nullsAreEqual || ![...pick(row, plain), ...rest].includes(null))
    entries[at] = isIn ? textIn(table, plain, row) + JSON.stringify(rest) : null
  }
  return entries
}

function clashWith(claim: Claim, row: Values): UniqueCheck['clashes'][number] {
  return { claim, problem: violation(claim, `row ${quotedLabel(String(rowId(claim.change.table, row)))}`) }
}

/** Two rows that break a new unique index fail the tenant, unless this very run changes or deletes one of them. */
export function standingBreach({ facts, rows }: TenantChanges, breaches: readonly Breach[]): Problem | undefined {
  const mends = ({ object, index, ids }: Breach, change: RowChange): boolean =>
    (change.kind === 'delete' || change.kind === 'update') &&
    change.table.label === object &&
    ids.includes(String(change.row[0])) &&
    (change.kind === 'delete' ||
      index.columns.some((name) => change.values[columnIndex(change.table, name) ?? -1] !== undefined))
  const breach = breaches.find(
    (one) => one.tenant === (facts.tenant ?? GLOBAL) && !rows.some((change) => mends(one, change)),
  )
  return breach && breachProblem(breach)
}
