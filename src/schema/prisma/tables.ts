import { fileURLToPath } from 'node:url'
import type { TableSettings } from '../../settings.js'
import { columnSettings, idFormat } from './columns.js'
import { type Model, type PrismaSchema, readPrismaSchema, unreadable } from './read.js'
import { linkTables, qualified, referencesOf } from './relations.js'

/**
 * The `tables` setting for a Prisma schema, which is a file or a folder of them. Each entry has its model's name.
 * `timestamps` is for a SQLite adapter that has a `timestampFormat`: `milliseconds` for its `unixepoch-ms`.
 */
export function tablesFromPrisma(
  path: string | URL,
  { timestamps }: Pick<TableSettings, 'timestamps'> = {},
): Record<string, TableSettings> {
  const file = path instanceof URL ? fileURLToPath(path) : path
  const schema = readPrismaSchema(file)
  if (schema.provider === undefined) {
    const hint = 'For a schema in several files, name their folder.'
    throw unreadable([{ code: 'INVALID_SETTINGS', file, message: 'it has no datasource', hint }])
  }
  const usual = schema.predatesPrisma7 ? 'milliseconds' : 'iso-offset'
  const format = schema.provider === 'sqlite' ? (timestamps ?? usual) : undefined
  return Object.fromEntries([
    ...schema.models.map((model) => [model.name, tableSettings(model, schema, format)]),
    ...linkTables(schema),
  ])
}

function tableSettings(model: Model, schema: PrismaSchema, timestamps: TableSettings['timestamps']): TableSettings {
  const fields = model.fields.filter(({ kind }) => kind !== 'object')
  const table = qualified(model, model.dbName ?? model.name)
  const [id] = fields.filter(({ isId }) => isId).map(idFormat)
  const updatedAt = fields.find(({ isUpdatedAt }) => isUpdatedAt)?.name
  const references = schema.emulatesRelations ? referencesOf(model, schema) : {}
  const columns = Object.fromEntries(
    fields.map((field) => [field.name, columnSettings(field, schema)] as const).filter(([, own]) => hasAny(own)),
  )
  return {
    ...(table !== model.name && { table }),
    ...(id && { id }),
    ...(updatedAt && { updatedAt }),
    ...(timestamps && fields.some(({ type }) => type === 'DateTime') && { timestamps }),
    ...(hasAny(references) && { references }),
    ...(hasAny(columns) && { columns }),
  }
}

function hasAny(settings: object): boolean {
  return Object.keys(settings).length > 0
}
