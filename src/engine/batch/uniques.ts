import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { GLOBAL } from '../../ledger/tables.js'
import { failedIf, type RowChange, type TenantChanges } from '../../merge/changes.js'
import { checkUniques, type Transfer, violation } from '../../merge/uniques.js'
import { type Breach, breachProblem } from '../../schema/declared/unique-indexes.js'
import { columnIndex, rowId } from '../../table/table.js'
import { findAll, type RowReader } from '../store/store.js'

/** Fails the tenants in which a write would break a unique key, and names the row in the way. A dry run thus foresees it. */
export async function checkUniqueKeys(
  reader: RowReader,
  decided: readonly TenantChanges[],
): Promise<{ tenants: TenantChanges[]; transfers: Transfer[] }> {
  const { transfers, clashes, open } = checkUniques(decided)
  const searches = open.map((claim) => ({
    claim,
    table: claim.change.table,
    columns: claim.key.columns,
    among: undefined,
    values: claim.values,
  }))
  const taken = [...(await findAll(reader, searches))].map(([{ claim, table }, [row = []]]) => ({
    claim,
    problem: violation(claim, `row ${quoted(String(rowId(table, row)))}`),
  }))
  const failures = new Map([...clashes, ...taken].reverse().map(({ claim, problem }) => [claim.change.tenant, problem]))
  const tenants = decided.map((changes) => failedIf(changes, failures.get(changes.facts.tenant)))
  return { tenants, transfers }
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
