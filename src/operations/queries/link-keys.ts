import { isLink, type Link } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import { asList, unique } from '../../collections.js'
import { claimsOn } from '../../engine/batch/match.js'
import { simulatedStore } from '../../engine/store/simulated.js'
import { findAll } from '../../engine/store/store.js'
import { GLOBAL } from '../../ledger/tables.js'
import type { RowFacts, TenantFacts } from '../../merge/facts.js'
import { DEFAULT_KEY } from '../../package/definition.js'
import { encodeText, isRefusal, tryJson } from '../../table/encode.js'
import { columnAt, columnIndex, pick, rowId } from '../../table/table.js'
import type { CellDetails } from './cell-details.js'
import { type Inspection, shown } from './inspect.js'
/** The keys of the rows that a link's cell refers to, as shipped and now. Undefined where the cell is no link. */
export async function linkKeys(
  inspection: Inspection,
  { tenant }: TenantFacts,
  { task: { record }, row }: RowFacts,
  column: number,
): Promise<CellDetails['keys']> {
  const link = record.cells[column]
  if (!isLink(link) || link.template) return undefined
  const value = row?.[column] ?? null
  const list = columnAt(record.dataset.table, column).type.kind === 'json' ? tryJson(String(value)) : [value]
  const ids = (Array.isArray(list) ? list : []).filter((id) => id !== null).map(String)
  return { shipped: link.targets.map(({ key }) => key), current: await keysOfRows(inspection, tenant, link, ids) }
}

/** A seeded row goes by its record's key, and a customer's own by what it holds in the key's columns. */
async function keysOfRows(
  { session, target }: Inspection,
  tenant: string | null,
  link: Link,
  ids: readonly string[],
): Promise<(string | null)[]> {
  const table = target.tables.find(link.object)
  const column = table && columnIndex(table, link.column)
  if (!table || column === undefined) return ids.map(() => null)
  const store = simulatedStore(session, target)
  const searches = ids.map((id) =>
    isRefusal(encodeText(columnAt(table, column).type, id))
      ? []
      : unique([table.tenancy.by === 'nothing' ? null : tenant, null]).map((among) => ({
          table,
          columns: [column],
          among,
          values: [id],
        })),
  )
  const found = await findAll(store, searches.flat())
  const claims = (await claimsOn({ store }, found)).get(table)
  const datasets = target.index.datasetsOf(table.label)
  const key = datasets[0]?.nameColumns ?? asList(columnIndex(table, DEFAULT_KEY))
  return searches.map((own) => {
    const search = own.find((one) => found.has(one))
    const [row] = (search && found.get(search)) ?? []
    if (!row) return null
    const slot = claims?.get(search?.among ?? GLOBAL)?.find((claim) => claim.row === rowId(table, row))?.slot
    const record = datasets.flatMap(({ records }) => records.find(({ identity }) => identity.slot === slot) ?? [])[0]
    const parts = pick(
      row,
      key.filter((at) => !table.secrets.includes(at)),
    ).map(shown)
    return record ? keyLabel(keyOf(record)) : parts.length > 1 ? keyLabel(parts) : (parts[0] ?? null)
  })
}
