import { getOrAdd } from '../../collections.js'
import { mergeInside } from '../../merge/inside/inside.js'
import { isSameJson } from '../../merge/inside/json-text.js'
import type { RowWrite, WriteStep } from '../../merge/order.js'
import type { StrategyName } from '../../package/modes.js'
import { type Column, columnAt, pick, type Table } from '../../table/table.js'
import { byId, findAll, type RowReader } from './store.js'
/**
 * A JSON column's values are compared with their keys sorted and their numbers in one spelling. Where a merged value
 * is written, this gives it the order and the layout of the text that the customer has stored.
 */
export async function withCustomersLayout(reader: RowReader, steps: readonly WriteStep[]): Promise<WriteStep[]> {
  const asText = new Map<Table, Table>()
  const searches = steps
    .flatMap((step) => (step.step === 'update' ? step.writes : []))
    .flatMap((write) => {
      const { table, row } = write.change
      const mergers = mergedJson(write)
      if (mergers.length === 0) return []
      const columns = (): Column[] =>
        table.columns.map((column) => (column.type.kind === 'json' ? { ...column, type: { kind: 'text' } } : column))
      return [
        {
          write,
          mergers,
          ...byId(
            getOrAdd(asText, table, () => ({ ...table, columns: columns() })),
            pick(row, table.id),
          ),
        },
      ]
    })
  const laidOut = new Map<RowWrite, RowWrite>()
  for (const [{ write, mergers }, [stored = []]] of await findAll(reader, searches)) {
    const values = [...write.values]
    for (const [column, strategy] of mergers) {
      const sides = { ancestor: write.change.row[column], current: stored[column], shipped: values[column] }
      const { value } = mergeInside({ strategy, type: { kind: 'text' } }, sides) ?? {}
      if (isSameJson(value, String(values[column]))) values[column] = value
    }
    laidOut.set(write, { ...write, values })
  }
  return steps.map((step) =>
    step.step === 'update' && laidOut.size > 0
      ? { ...step, writes: step.writes.map((write) => laidOut.get(write) ?? write) }
      : step,
  )
}

/** The JSON columns in which a write merges into the customer's value. */
function mergedJson({ change: { table, cells = [] }, values }: RowWrite): [number, StrategyName][] {
  return cells.flatMap(({ column, decision, edited }): [number, StrategyName][] => {
    const value = values[column]
    const isMerged =
      edited && decision !== 'overwrite' && typeof value === 'string' && columnAt(table, column).type.kind === 'json'
    return isMerged ? [[column, value.startsWith('[') ? 'set' : 'json']] : []
  })
}
