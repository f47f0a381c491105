import { groupBy } from '../../collections.js'
import { DatabaseFailure } from '../../database/failure.js'
import { referenced } from '../../merge/cascade.js'
import { changesOf, type Deletion, type TenantChanges, type Update } from '../../merge/changes.js'
import type { Inbound } from '../../merge/removals.js'
import { uniqueKeysOf } from '../../merge/uniques.js'
import { matchName } from '../../table/names.js'
import { isUniqueEverywhere, pick, type Table } from '../../table/table.js'
import { byId, findAll } from '../store/store.js'
import type { Batch } from './batch.js'

/** `isPerTenant`: other tenants' rows may have the same value, and are referred to by their own. */
type InboundKey = Omit<Inbound, 'target' | 'counts'> & { isPerTenant?: boolean }

/** Counts the rows that refer to each row that the tenants' changes would delete. */
export function referencesToDeleted(batch: Batch, tenants: readonly TenantChanges[]): Promise<Inbound[]> {
  return referencesTo(batch, changesOf(tenants, 'delete'), () => true)
}

/** Counts the rows that refer to each value that the tenants' changes would replace, and that would not follow it. */
export function referencesToRenamed(batch: Batch, tenants: readonly TenantChanges[]): Promise<Inbound<Update>[]> {
  const renames = (update: Update, columns: readonly number[]): boolean =>
    columns.some((column) => update.values[column] !== undefined && update.values[column] !== update.row[column])
  const { tables } = batch.target
  const undeclared = tables
    .withUndeclaredReferences()
    .flatMap(({ references }) => references.flatMap((one) => referenced(one, tables.find) ?? []))
  const updates = changesOf(tenants, 'update').filter((update) =>
    [...uniqueKeysOf(update.table), ...undeclared.filter(({ table }) => table === update.table)].some(({ columns }) =>
      renames(update, columns),
    ),
  )
  return referencesTo(batch, updates, (update, key) => Boolean(key.onUpdate) && renames(update, key.targetColumns))
}

async function referencesTo<C extends Update | Deletion>(
  batch: Batch,
  changes: readonly C[],
  matters: (change: C, key: InboundKey) => boolean,
): Promise<Inbound<C>[]> {
  const references: Inbound<C>[] = []
  for (const [target, own] of groupBy(changes, ({ table }) => table)) {
    let isLocked = false
    for (const key of await inboundKeys(batch, target)) {
      const { table, columns, targetColumns, many } = key
      const concerned = own.filter((change) => matters(change, key))
      if (concerned.length === 0) continue
      batch.target.tables.assertReadable(table)
      const referable = concerned.filter(({ row }) => !pick(row, targetColumns).includes(null))
      const probes = referable.map(({ row, tenant }) => ({
        among: key.isPerTenant && tenant !== null ? tenant : undefined,
        values: pick(row, targetColumns),
      }))
      // Until the run commits, no new row may come to refer to them.
      if (!isLocked)
        await findAll(
          batch.store,
          own.map(({ row }) => byId(target, pick(row, target.id))),
          'delete',
        )
      isLocked = true
      // A cascade ignores policies, so it would reach rows that cannot be counted.
      const counts = table.hidesRows
        ? probes.map(() =>
            key.onUpdate === 'refuse' && referable[0]?.kind === 'update' ? 0 : Number.POSITIVE_INFINITY,
          )
        : many
          ? await batch.store.countInLists(
              table,
              columns[0] as number,
              probes.map(({ values }) => String(values[0])),
            )
          : await batch.store.count(table, columns, probes)
      references.push({ ...key, target, counts: new Map(referable.map((change, at) => [change, counts[at] ?? 0])) })
    }
  }
  return references
}

/** The database's foreign keys to a table, those in the settings, and the declared lookups. */
async function inboundKeys({ store: { session }, target: { tables } }: Batch, target: Table): Promise<InboundKey[]> {
  const lookups = [...tables.declaredTables(), ...tables.withUndeclaredReferences()].flatMap((table) =>
    table.references
      .filter(({ object, enforced }) => !enforced && tables.find(object) === target)
      .map(
        (reference): InboundKey => ({
          table,
          columns: reference.columns,
          targetColumns: referenced(reference, tables.find)?.columns ?? [],
          many: reference.many ?? false,
          onUpdate: table.declared ? undefined : 'reset',
          isPerTenant:
            table.tenancy.by !== 'nothing' &&
            !isUniqueEverywhere(target, referenced(reference, tables.find)?.columns ?? []),
        }),
      ),
  )
  const facts = tables.factsOf(target.label)
  const keys = facts ? await session.dialect.referrers(session.query, facts) : []
  const others = await session.dialect.describe(
    session.query,
    keys.map(({ table }) => table).filter((label) => !tables.factsOf(label)),
  )
  const enforced = keys.map(({ table: label, columns, targetColumns, onUpdate }) => {
    const other = others.find((facts) => facts.label === label)
    const table = tables.factsOf(label) ? tables.find(label) : other && tables.existing(other)
    if (!table)
      throw new DatabaseFailure('rejected', `the table ${label} refers to ${target.label}, and cannot be read`)
    const positions = (of: Table, names: string[]): number[] =>
      names
        .flatMap((name) => matchName(name, of.columns, (column) => column.name).slice(0, 1))
        .map((column) => of.columns.indexOf(column))
    const [own, theirs] = [positions(table, columns), positions(target, targetColumns)]
    // A foreign key compares as its target's column does, ignoring case or padding if that one does.
    const compared = table.columns.map((column, at) => {
      const type = target.columns[theirs[own.indexOf(at)] ?? -1]?.type
      return type?.kind === 'text' && (type.caseless || type.ignoresPadding) ? { ...column, type } : column
    })
    return { table: { ...table, columns: compared }, columns: own, targetColumns: theirs, many: false, onUpdate }
  })
  return [...lookups, ...enforced]
}
