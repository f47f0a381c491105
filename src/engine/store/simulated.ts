import type { Session } from '../../database/dialect.js'
import { GLOBAL } from '../../ledger/tables.js'
import { changesOf, rowAfter, type Write } from '../../merge/changes.js'
import type { Entry } from '../../merge/entry.js'
import { slotOf } from '../../merge/facts.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { areReal, newIdMaker, pick, type Table, tenantColumn } from '../../table/table.js'
import type { Target } from '../plan/target.js'
import { ledgerEntries } from './entries.js'
import { Overlay } from './overlay.js'
import { rowsAfterSchemaSteps } from './rows.js'
import type { Changeset, Store } from './store.js'

/**
 * A dry run's store. It takes no lock, draws from no sequence and calls none of the app's code. What it is given to
 * write it remembers, and later passes read the database through that, so they see what they would in the real run.
 */
export function simulatedStore(session: Session, target: Target): Store {
  const hasLedger = target.site.format > 0
  const ledger = ledgerEntries(session, target)
  const overlay = new Overlay(rowsAfterSchemaSteps(session, target), target.tables.find)
  // Only the global rows are visited twice, so no tenant's entries need remembering.
  const globalEntries = new Map<number, Entry>()
  const newIds = newIdMaker()
  let written: Changeset | undefined
  // Nothing is worked out until it is read, and the last pass's writes never are.
  const upToDate = (): Overlay => {
    const { tenants = [], precedesGlobal = false } = written ?? {}
    const writes = changesOf(tenants, 'insert', 'update', 'delete')
    overlay.add(writes.filter((change) => change.tenant === null || concernsOthers(target, change, precedesGlobal)))
    for (const { facts, entry } of tenants[0]?.facts.tenant === null ? tenants[0].rows : [])
      if (facts && entry) globalEntries.set(slotOf(facts), entry)
    written = undefined
    return overlay
  }
  const nothing = async (): Promise<void> => undefined
  return {
    session,
    hasLedger,
    lock: nothing,
    lockIds: nothing,
    enrol: nothing,
    blankFor: async () => [],
    find: (table, columns, probes) => upToDate().find(table, columns, probes),
    clashes: (table, key, rows) => upToDate().clashes(table, key, rows),
    inhabited: (table, tenants) => upToDate().inhabited(table, tenants),
    count: (table, columns, probes) => upToDate().count(table, columns, probes),
    countInLists: (table, column, elements) => upToDate().countInLists(table, column, elements),
    async entries(tenants, cohort) {
      upToDate()
      const entries = await ledger.entries(hasLedger ? tenants : [], cohort)
      const stored = entries.get(GLOBAL)
      if (globalEntries.size > 0)
        entries.set(
          GLOBAL,
          cohort.tasks.map(({ record }, at) => globalEntries.get(record.identity.slot) ?? stored?.[at]),
        )
      return entries
    },
    claims: (table, tenants, rows) => ledger.claims(table, hasLedger ? tenants : [], rows),
    newValues: async (_table, _column, count) => newIds(count),
    async write(changeset) {
      upToDate()
      written = changeset
      return changeset.tenants
    },
  }
}

/**
 * Whether a later pass could meet a tenant's write: by counting what refers to a global row, or in a unique key that
 * spans tenants. The other writes are forgotten, so that a plan for a large fleet stays small.
 */
function concernsOthers({ tables, index }: Target, change: Write, precedesGlobal: boolean): boolean {
  const { table } = change
  const hasGlobalRows = (name: string): boolean =>
    index.datasetsOf(tables.find(name)?.label ?? '').some(({ global }) => global)
  if (precedesGlobal && table.references.some(({ object }) => hasGlobalRows(object))) return true
  const isClaimed = (columns: number[]): boolean =>
    change.kind === 'delete' ||
    (columns.some((column) => change.values[column] !== undefined) && areReal(pick(rowAfter(change), columns)))
  return uniqueKeysOf(table).some(({ columns }) => !isPerTenant(table, columns) && isClaimed(columns))
}

function isPerTenant(table: Table, columns: readonly number[]): boolean {
  const own = table.tenancy.by === 'parent' ? table.tenancy.columns : [tenantColumn(table) ?? -1]
  return own.every((column) => columns.includes(column))
}
