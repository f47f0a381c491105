import type { Dialect } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import { toJson } from '../../package/to-json.js'
import { type AppColumn, invalidSettings, type TableSettings } from '../../settings.js'
import { encode, encodeText, isRefusal, type Refusal } from '../../table/encode.js'
import { matchColumn } from '../../table/names.js'
import { type Column, columnAt, type TableFacts, type Value, type ValueType } from '../../table/table.js'

/** One table's settings, under the name that they have in `tables`. */
export interface NamedSettings extends Omit<TableSettings, 'id'> {
  name: string
  /** For a column that has `generate`, or else for the id. */
  generator(column?: string): (() => string) | undefined
}

/** The table with its columns as the app's own code has them: their names, labels, defaults and way of keeping times. */
export function withColumnSettings(facts: TableFacts, settings: NamedSettings, dialect: Dialect): TableFacts {
  const { timestamps } = settings
  const columns = facts.columns.map((column) => (timestamps ? dialect.withTimeFormat(column, timestamps) : column))
  const taken = new Map<number, string>()
  for (const [name, own] of Object.entries(settings.columns ?? {})) {
    const path = `tables.${settings.name}.columns.${name}`
    const at = columnInSettings(facts, own.column ?? name)
    if (at === undefined) continue
    if (taken.has(at)) throw refusal(path, `${taken.get(at)} is the same column`)
    taken.set(at, name)
    const column = columns[at] as Column
    const type = own.labels ? withLabels(column.type, own.labels, `${path}.labels`) : column.type
    columns[at] = {
      ...column,
      type,
      alias: own.column === undefined ? undefined : name,
      default: appDefault(type, own, settings.generator(name), path) ?? column.default,
    }
  }
  return { ...facts, columns }
}

/** Warnings, not errors: settings from an ORM's schema are ahead of the database until its migration has run. */
export function unusedColumns(facts: TableFacts, name: string, { columns = {} }: TableSettings): Problem[] {
  const names = facts.columns.map((column) => column.name)
  return Object.entries(columns)
    .filter(([alias, { column = alias }]) => columnInSettings(facts, column) === undefined)
    .map(([alias, { column = alias }]) => ({
      code: 'UNUSED_SETTING',
      path: `tables.${name}.columns.${alias}`,
      message: `the table has no column ${quoted(column)}`,
      hint: didYouMean(column, names),
    }))
}

/** The position of the column that a setting names. The settings' own name for a column goes before the database's. */
export function columnInSettings(facts: TableFacts, name: string): number | undefined {
  const matches = matchColumn(name, facts.columns)
  return matches.length === 1 ? matches[0] : matches.find((at) => columnAt(facts, at).alias === name)
}

/** Throws where the table has no such column. */
export function configuredColumn(facts: TableFacts, name: string, path: string): number {
  const at = columnInSettings(facts, name)
  if (at !== undefined) return at
  const hint = didYouMean(
    name,
    facts.columns.map((column) => column.alias ?? column.name),
  )
  throw invalidSettings([
    { code: 'UNKNOWN_COLUMN', path, object: facts.label, message: `the table has no column ${quoted(name)}`, hint },
  ])
}

/** A text column becomes an enum, since the app can read nothing but these labels from it. */
function withLabels(type: ValueType, aliases: Readonly<Record<string, string>>, path: string): ValueType {
  if (type.kind === 'array') return { ...type, element: withLabels(type.element, aliases, path) }
  if (type.kind !== 'enum' && type.kind !== 'text') throw refusal(path, 'only an enum or a text column has labels')
  const labels = type.kind === 'enum' ? type.labels : Object.values(aliases)
  for (const [alias, label] of Object.entries(aliases)) {
    if (alias !== label && labels.includes(alias))
      throw refusal(
        `${path}.${alias}`,
        `it stands for ${quoted(label)}, and is itself another label`,
        'Give it another name here.',
      )
  }
  return {
    kind: 'enum',
    labels,
    aliases: new Map(Object.entries(aliases).filter(([, label]) => labels.includes(label))),
  }
}

function appDefault(
  type: ValueType,
  own: AppColumn,
  generate: (() => string) | undefined,
  path: string,
): Column['default'] {
  const fitting = (setting: string, value: Value | Refusal): Value => {
    if (isRefusal(value)) throw refusal(`${path}.${setting}`, `the value ${value.reason}`, value.hint)
    return value
  }
  if (generate) return { make: () => fitting('generate', encodeText(type, generate())) }
  if (own.default === undefined) return undefined
  const value = fitting('default', encode(type, toJson(own.default, {}, []) ?? null))
  return { value, make: () => value }
}

function refusal(path: string, message: string, hint?: string): Error {
  return invalidSettings([{ code: 'INVALID_SETTINGS', path, message, hint }])
}
