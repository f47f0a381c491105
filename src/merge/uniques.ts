import type { BoundDataset } from '../catalog/catalog.js'
import { keyOf, quotedKey } from '../catalog/keys.js'
import { getOrAdd, groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quotedLabel } from '../errors/wording.js'
import {
  columnAt,
  columnsRead,
  constantDefault,
  isComputedOnInsert,
  type Planned,
  rowId,
  type Table,
  tenantColumn,
  textIn,
  tupleText,
  type UniqueKey,
} from '../table/table.js'
import {
  changesOf,
  type Deletion,
  type Insert,
  problemAtRow,
  rowAfter,
  type TenantChanges,
  type Update,
  type Write,
} from './changes.js'

/** A write that gives a row new values in a unique key. */
export interface Claim {
  change: Insert | Update
  key: UniqueKey
  values: Planned[]
}

/** A row takes a unique value that another row gives up in the same run, so the other must be written first. */
export interface Transfer {
  taker: Insert | Update
  giver: Update | Deletion
  key: UniqueKey
}

export interface UniqueCheck {
  transfers: Transfer[]
  /** The claims that another write of the batch makes too. */
  clashes: { claim: Claim; problem: Problem }[]
  /** The claims that still have to be checked against the stored rows. */
  open: Claim[]
}

export function uniqueKeysOf({ primaryKey, uniqueKeys }: Table): UniqueKey[] {
  return [...(primaryKey.length > 0 ? [{ name: 'the primary key', columns: primaryKey }] : []), ...uniqueKeys]
}

/**
 * Checks a batch's writes against each other, in the keys that need no database for it. A unique key may span tenants,
 * so it takes them all at once.
 */
export function checkUniques(tenants: readonly TenantChanges[]): UniqueCheck {
  const check: UniqueCheck = { transfers: [], clashes: [], open: [] }
  for (const [table, writes] of groupBy(changesOf(tenants, 'insert', 'update', 'delete'), (change) => change.table)) {
    const datasets = new Set<BoundDataset | undefined>()
    for (const change of writes) datasets.add(seededFrom(change))
    for (const key of uniqueKeysOf(table).filter(({ definition }) => !definition)) {
      const free = new Set([...datasets].filter((dataset) => dataset && wasLookedFor(dataset, key)))
      if (free.size === datasets.size) continue
      const givers = new Map(
        writes.filter((change) => givesUp(change, key)).map((giver) => [textIn(table, key.columns, giver.row), giver]),
      )
      const first = new Map<string, Claim>()
      for (const change of writes) {
        const isFree = free.has(seededFrom(change))
        const claim = change.kind === 'delete' || (isFree && givers.size === 0) ? undefined : claimOf(change, key)
        if (!claim) continue
        const text = tupleText(table, key.columns, claim.values)
        const giver = givers.get(text)
        if (giver && !key.deferrable) check.transfers.push({ taker: claim.change, giver, key })
        if (key.partial || (isFree && !giver)) continue
        const rival = getOrAdd(first, text, () => claim).change
        if (rival !== change) check.clashes.push({ claim, problem: violation(claim, rivalName(rival, change)) })
        else if (!giver) check.open.push(claim)
      }
    }
  }
  return check
}

/** Undefined unless the write inserts a record's own values. */
function seededFrom(change: Write): BoundDataset | undefined {
  return change.kind === 'insert' && !change.isCustomerData ? change.facts?.task.record.dataset : undefined
}

/** A write's entry in a unique key, before and after, as a text that is equal where they clash. Null where it has none. */
export interface IndexMove {
  change: Write
  before: string | null
  after: string | null
}

/** The same check for a key whose entries the database has worked out. */
export function checkIndexMoves(key: UniqueKey, moves: readonly IndexMove[]): UniqueCheck {
  const check: UniqueCheck = { transfers: [], clashes: [], open: [] }
  const moving = moves.filter(({ before, after }) => before !== after)
  const givers = new Map(moving.map(({ change, before }) => [before, change]))
  const first = new Map<string, Claim>()
  for (const { change, after } of moving) {
    if (change.kind === 'delete' || after === null) continue
    const [claim, giver] = [{ change, key, values: [] }, givers.get(after)]
    if (giver && giver.kind !== 'insert' && !key.deferrable) check.transfers.push({ taker: change, giver, key })
    const rival = getOrAdd(first, after, () => claim).change
    if (rival !== change) check.clashes.push({ claim, problem: violation(claim, rivalName(rival, change)) })
    else if (!giver) check.open.push(claim)
  }
  return check
}

/** The row that a write leaves, with the defaults filled in. Undefined where the database makes a value that the key reads. */
export function indexedRow(change: Insert | Update, key: UniqueKey): Planned[] | undefined {
  const { table } = change
  const row = rowAfter(change)
  const isUnknown = (at: number): boolean =>
    columnAt(table, at).generated || (row[at] === undefined && isComputedOnInsert(columnAt(table, at)))
  if (columnsRead(key).some(isUnknown)) return undefined
  return table.columns.map((column, at) => (row[at] === undefined ? constantDefault(column) : row[at]))
}

function rivalName(rival: Insert | Update, change: Write): string {
  return rival.tenant === change.tenant ? nameOf(rival, 'the record ') : "another tenant's row"
}

function givesUp(change: Write, { columns }: UniqueKey): change is Update | Deletion {
  if (change.kind !== 'update') return change.kind === 'delete'
  const { table, row, values } = change
  return (
    columns.some((column) => values[column] !== undefined) &&
    textIn(table, columns, row) !== textIn(table, columns, rowAfter(change))
  )
}

/**
 * A dataset's new rows cannot break this unique key: it holds their id or their key, and those were looked up and found
 * free.
 */
function wasLookedFor({ table, key, global }: BoundDataset, { columns }: UniqueKey): boolean {
  const [tenant, id] = [tenantColumn(table), table.id[0] as number]
  const isPerTenant = tenant === undefined || global || columns.includes(tenant)
  const hasOwnId = table.id.length === 1 && !table.references.some((reference) => reference.columns.includes(id))
  return (
    (hasOwnId && columns.includes(id)) ||
    (key.length > 0 && table.tenancy.by !== 'parent' && isPerTenant && key.every((column) => columns.includes(column)))
  )
}

/** Undefined where the row keeps its values, or has a null among them. */
function claimOf(change: Insert | Update, key: UniqueKey): Claim | undefined {
  if (change.kind === 'update' && !givesUp(change, key)) return undefined
  const row = rowAfter(change)
  const values = key.columns.map((at) => {
    const column = columnAt(change.table, at)
    return row[at] !== undefined ? row[at] : isComputedOnInsert(column) ? null : constantDefault(column)
  })
  return values.includes(null) ? undefined : { change, key, values }
}

function nameOf(change: Insert | Update, prefix = ''): string {
  return change.facts
    ? `${prefix}${quotedKey(keyOf(change.facts.task.record))}`
    : `row ${quotedLabel(String(rowId(change.table, rowAfter(change))))}`
}

export function violation({ change, key }: Claim, rival: string): Problem {
  const { table } = change
  const [own, read] = [key.columns, columnsRead(key)].map((columns) =>
    columns.filter((column) => column !== tenantColumn(table)).map((column) => columnAt(table, column).name),
  ) as [string[], string[]]
  const fields = own.length > 0 ? own : read
  return problemAtRow(change, {
    code: 'UNIQUE_VIOLATION',
    field: fields[0],
    message: `${nameOf(change)} would have the same ${fields.join(', ')} as ${rival}, which ${key.name} forbids`,
    hint: 'Change one of the two, and apply again.',
  })
}
