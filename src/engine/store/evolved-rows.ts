import { groupBy, unique } from '../../collections.js'
import type { Probe } from '../../database/dialect.js'
import { type Conversion, convert, type TypeOfStorage, traceColumn } from '../../package/column-changes.js'
import type { Evolution } from '../../schema/declared/evolve.js'
import { tryJson } from '../../table/encode.js'
import { constantDefault, pick, type Row, type Table, tupleText, type Value } from '../../table/table.js'
import type { RowReader } from './store.js'

/** Where a column's values come from until the schema steps are done. Undefined for a new column. */
type Source = { column: number; conversions: Conversion[] } | undefined

/** The rows as they would be after the schema steps, so that a dry run decides just as the real one will. */
export function evolvedRows(
  live: RowReader<Value>,
  evolutions: readonly Evolution[],
  typeOf: TypeOfStorage,
): RowReader<Value> {
  const pending = new Map(
    evolutions.filter(({ steps }) => steps.length > 0).map((evolution) => [evolution.object.name, evolution]),
  )

  const find: RowReader<Value>['find'] = async (table, columns, probes) => {
    const evolution = pending.get(table.label)
    if (!evolution) return live.find(table, columns, probes)
    if (!evolution.before) return new Map()
    const sources = sourcesOf(table, evolution, evolution.before)
    const evolved = (row: readonly Value[]): Row =>
      table.columns.map((column, at) => {
        const source = sources[at]
        return source ? convert(row[source.column] ?? null, source.conversions, typeOf) : constantDefault(column)
      })
    const direct = columns.map((column) => sources[column])
    if (direct.every((source) => source?.conversions.length === 0)) {
      const found = await live.find(
        evolution.before,
        direct.map((source) => source?.column as number),
        probes,
      )
      return new Map([...found].map(([at, rows]) => [at, rows.map(evolved)]))
    }
    const tenants = unique(probes.map(({ among }) => among))
    const all = await live.find(
      evolution.before,
      [],
      tenants.map((among) => ({ among, values: [] })),
    )
    const indexes = tenants.map((_, at) =>
      groupBy((all.get(at) ?? []).map(evolved), (row) => tupleText(table, columns, pick(row, columns))),
    )
    const matches = ({ among, values }: Probe): Row[] | undefined =>
      indexes[tenants.indexOf(among)]?.get(tupleText(table, columns, values))
    return new Map(
      probes.flatMap((probe, at) => [matches(probe)].flatMap((rows) => (rows ? [[at, rows] as const] : []))),
    )
  }

  return {
    find,
    clashes: live.clashes,
    async inhabited(table, tenants) {
      const before = pending.has(table.label) ? pending.get(table.label)?.before : table
      return before ? live.inhabited(before, tenants) : new Set()
    },
    async count(table, columns, probes) {
      if (!pending.has(table.label)) return live.count(table, columns, probes)
      const found = await find(table, columns, probes)
      return probes.map((_, at) => found.get(at)?.length ?? 0)
    },
    async countInLists(table, column, elements) {
      if (!pending.has(table.label)) return live.countInLists(table, column, elements)
      const rows = (await find(table, [], [{ among: undefined, values: [] }])).get(0) ?? []
      const counts = groupBy(
        rows.flatMap((row) => [tryJson(row[column] ?? '[]')].flat()),
        String,
      )
      return elements.map((element) => counts.get(element)?.length ?? 0)
    },
  }
}

function sourcesOf(table: Table, { state, changesBefore }: Evolution, before: Table): Source[] {
  const traces = before.columns.map(({ name }) => traceColumn(name, state.changes.slice(changesBefore)))
  return table.columns.map(({ name }) => {
    const column = traces.findIndex((trace) => trace.name === name)
    return column < 0 ? undefined : { column, conversions: traces[column]?.conversions ?? [] }
  })
}
