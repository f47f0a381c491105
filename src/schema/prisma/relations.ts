import { groupBy } from '../../collections.js'
import type { TableSettings } from '../../settings.js'
import type { Field, Model, PrismaSchema } from './read.js'

/** By provider. Prisma cuts a link table's name to it. */
const LONGEST_NAME: Record<string, number> = { postgresql: 63, postgres: 63, cockroachdb: 63, mysql: 64 }

interface Side {
  model: Model
  field: Field
}

export function qualified({ schema }: Model, table: string): string {
  return schema ? `${schema}.${table}` : table
}

/**
 * A model's relations as `references`. A relation of several fields counts by one, if only that is left without the
 * fields that both models share, such as the tenant's.
 */
export function referencesOf({ fields }: Model, { models }: PrismaSchema): Record<string, string> {
  return Object.fromEntries(
    fields.flatMap(({ type, relationFromFields: from = [], relationToFields: to = [] }) => {
      const own = from.length === 1 ? from : from.filter((name, at) => name !== to[at])
      if (from.length === 0 || !models.some(({ name }) => name === type)) return []
      const names = own.length === 1 ? own : from
      return [[names.join(), `${type}.${names.map((name) => to[from.indexOf(name)])}`]]
    }),
  )
}

/** The tables of implicit many-to-many relations: `_PostToTag (A, B)` as `PostToTag (postId, tagId)`. */
export function linkTables(schema: PrismaSchema): [name: string, settings: TableSettings][] {
  const lists = schema.models.flatMap((model) =>
    model.fields.filter(({ kind, isList }) => kind === 'object' && isList).map((field) => ({ model, field })),
  )
  const relations = groupBy(lists, ({ model, field }) => String([field.relationName, [model.name, field.type].sort()]))
  return [...relations.values()].flatMap((sides) => {
    const [a, b] = sides.sort((one, other) => (orderOf(one) < orderOf(other) ? -1 : 1))
    return a && b ? [linkTable(a, b, schema)] : []
  })
}

/** Prisma gives column A to the side that comes first by its model's name, and then by its field's. */
function orderOf({ model, field }: Side): string {
  return `${model.name} ${field.name}`
}

function linkTable(a: Side, b: Side, schema: PrismaSchema): [string, TableSettings] {
  const relation = a.field.relationName ?? ''
  const table = `_${relation}`.slice(0, LONGEST_NAME[schema.provider ?? 'postgresql'])
  const isTaken = schema.models.some(({ name, dbName }) => relation === name || relation === dbName)
  // Within one model, a column is named after the field that lists its rows.
  const nameOf = (own: Side, other: Side): string =>
    `${a.model === b.model ? other.field.name : own.model.name.replace(/^./, (first) => first.toLowerCase())}Id`
  const [first, second] = [nameOf(a, b), nameOf(b, a)]
  return [
    isTaken ? table : relation,
    {
      table: qualified(a.model, table),
      columns: { [first]: { column: 'A' }, [second]: { column: 'B' } },
      ...(schema.emulatesRelations && { references: { [first]: a.model.name, [second]: b.model.name } }),
    },
  ]
}
