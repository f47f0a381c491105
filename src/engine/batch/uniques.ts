import { keyOf, quotedKey } from '../../catalog/keys.js'
import { getOrAdd, groupBy } from '../../collections.js'
import { quoted } from '../../errors/wording.js'
import type { Writes } from '../../merge/row.js'
import {
  columnAt,
  constantDefault,
  isComputedOnInsert,
  pick,
  type Row,
  rowId,
  type Table,
  tenantColumn,
  tupleText,
  type UniqueKey,
  type Value,
} from '../../table/table.js'
import { type Batch, type Landing, landingsOf, liveShares, type Removal, rowAfter, tableOf } from './batch.js'
import { problemAt } from './failure.js'
import { isStandIn } from './ids.js'

/** A row takes a unique value that another row gives up in the same run. */
export interface Handover {
  taker: Landing
  giver: Landing | Removal
  key: UniqueKey
}

interface Claim {
  landing: Landing
  values: Value[]
  text: string
}

/**
 * Fails the tenants in which a write would break a unique key, and names the row in the way. A dry run thus fails the
 * same tenants as the real one. Returns the handovers, which decide the order of the writes.
 */
export async function checkUniques(batch: Batch): Promise<Handover[]> {
  const handovers: Handover[] = []
  const removals = groupBy(
    liveShares(batch).flatMap((share) => share.removals),
    ({ table }) => table,
  )
  for (const [table, written] of groupBy(
    landingsOf(batch.shares, ({ writes }) => writes !== undefined),
    tableOf,
  )) {
    const primary = table.primaryKey.length > 0 ? [{ name: 'the primary key', columns: table.primaryKey }] : []
    for (const key of [...primary, ...table.uniqueKeys] as UniqueKey[]) {
      const givers = giversOf(table, key, written, removals.get(table) ?? [])
      const claims = written.flatMap((landing) =>
        givers.size === 0 && isSurelyFree(landing, key) ? [] : (claimOf(landing, key) ?? []),
      )
      for (const { landing, text } of key.deferrable ? [] : claims) {
        const giver = givers.get(text)
        if (giver) handovers.push({ taker: landing, giver, key })
      }
      if (!key.partial)
        await failClashes(
          batch,
          table,
          key,
          claims.filter(({ landing }) => !isSurelyFree(landing, key)),
          givers,
        )
    }
  }
  return handovers
}

/** A new row's id was found free, and so was its key, when it was looked for. */
function isSurelyFree({ action, task, isUndone }: Landing, { columns }: UniqueKey): boolean {
  if (action !== 'insert' || isUndone) return false
  const { table, key, global } = task.record.feed
  const tenant = tenantColumn(table)
  const isPerTenant = tenant === undefined || global || columns.includes(tenant)
  const hasOwnId =
    table.id.length === 1 && !table.references.some((reference) => reference.columns.includes(table.id[0] as number))
  return (
    (hasOwnId && columns.includes(table.id[0] as number)) ||
    (key.length > 0 && table.tenancy.by !== 'parent' && isPerTenant && key.every((column) => columns.includes(column)))
  )
}

function tupleOf(table: Table, { columns }: UniqueKey, row: Writes): Value[] | undefined {
  const values = columns.map((column) => {
    const facts = columnAt(table, column)
    return row[column] !== undefined ? row[column] : isComputedOnInsert(facts) ? null : constantDefault(facts)
  })
  return values.includes(null) ? undefined : values
}

function claimOf(landing: Landing, key: UniqueKey): Claim | undefined {
  const table = tableOf(landing)
  const values = tupleOf(table, key, rowAfter(landing))
  const text = values && tupleText(table, key.columns, values)
  const held =
    landing.action === 'insert' ? undefined : tupleText(table, key.columns, pick(landing.row ?? [], key.columns))
  return values && text && text !== held ? { landing, values, text } : undefined
}

function giversOf(
  table: Table,
  { columns }: UniqueKey,
  written: readonly Landing[],
  removals: readonly Removal[],
): Map<string, Landing | Removal> {
  const textOf = (row: Writes): string => tupleText(table, columns, pick(row, columns))
  const moving = written.filter(
    (landing) =>
      landing.action !== 'insert' &&
      columns.some((column) => landing.writes?.[column] !== undefined) &&
      textOf(landing.row ?? []) !== textOf(rowAfter(landing)),
  )
  return new Map([...moving, ...removals].map((giver) => [textOf(giver.row as Row), giver]))
}

async function failClashes(
  batch: Batch,
  table: Table,
  key: UniqueKey,
  claims: readonly Claim[],
  givers: ReadonlyMap<string, unknown>,
): Promise<void> {
  const fail = ({ landing: { task, share } }: Claim, rival: string): void => {
    const fields = key.columns
      .filter((column) => column !== tenantColumn(table))
      .map((column) => columnAt(table, column).name)
    const message = `${quotedKey(keyOf(task.record))} would have the same ${fields.join(', ')} as ${rival}, which ${key.name} forbids`
    share.failure ??= problemAt(task.record, share, {
      code: 'UNIQUE_VIOLATION',
      field: fields[0],
      message,
      hint: 'Change one of the two, and apply again.',
    })
  }
  const first = new Map<string, Claim>()
  for (const claim of claims) {
    const { landing } = getOrAdd(first, claim.text, () => claim)
    if (landing !== claim.landing)
      fail(
        claim,
        landing.share === claim.landing.share
          ? `the record ${quotedKey(keyOf(landing.task.record))}`
          : "another tenant's row",
      )
  }
  const open = claims.filter(({ text, values }) => !givers.has(text) && !values.some(isStandIn))
  for (const [at, [row]] of await batch.rows.find(
    table,
    key.columns,
    open.map(({ values }) => ({ among: undefined, values })),
  )) {
    fail(open[at] as Claim, `row ${quoted(rowId(table, row as Row))}`)
  }
}
