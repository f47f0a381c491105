import type { Problem } from '../../errors/problem.js'
import type { RowChange } from '../../merge/changes.js'
import { strategyFor } from '../../merge/inside/inside.js'
import type { StrategyName } from '../../package/modes.js'
import { columnAt } from '../../table/table.js'

const PARTS: Record<StrategyName, string> = { lines: 'line by line', json: 'key by key', set: 'element by element' }

/** For each conflict in a column that could be merged inside, a warning that says so, under the column's name. */
export function suggestionsFor({ facts, table, cells = [] }: RowChange): [string, Problem][] {
  return cells.flatMap(({ column, decision, shipped }): [string, Problem][] => {
    const dataset = decision === 'conflict' ? facts?.task.record.dataset : undefined
    if (dataset?.authored.mode !== 'merge' || dataset.strategies.has(column) || dataset.key.includes(column)) return []
    const { name: field, type } = columnAt(table, column)
    const strategy = strategyFor(type, shipped)
    if (!strategy) return []
    const message = `a customer's edit keeps the whole cell from being updated, though it could be merged ${PARTS[strategy]}`
    const hint = `Give the dataset columns: { ${field}: { merge: '${strategy}' } }.`
    return [
      [`${table.label}.${field}`, { code: 'MERGE_SUGGESTED', object: dataset.authored.object, field, message, hint }],
    ]
  })
}
