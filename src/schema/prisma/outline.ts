import { type Column, type TableFacts, UNKNOWN_STORAGE } from '../../table/table.js'
import type { Model, PrismaSchema } from './read.js'

/** The models as tables with Prisma's names, their ids and their relations: enough to guess who the tenants are. */
export function outlineOf({ models }: PrismaSchema): TableFacts[] {
  return models.map(outlineOfModel)
}

function outlineOfModel({ name, fields }: Model): TableFacts {
  const scalars = fields.filter(({ kind }) => kind !== 'object')
  const position = (wanted: string): number => scalars.findIndex((field) => field.name === wanted)
  return {
    name,
    label: name,
    columns: scalars.map(
      (field): Column => ({ name: field.name, type: { kind: 'other' }, storage: UNKNOWN_STORAGE, nullable: true }),
    ),
    primaryKey: scalars.flatMap(({ isId }, at) => (isId ? [at] : [])),
    uniqueKeys: [],
    foreignKeys: fields.flatMap(({ type, relationFromFields: from = [], relationToFields: targetColumns = [] }) =>
      from.length > 0 ? [{ columns: from.map(position), target: { name: type }, targetColumns, cascades: false }] : [],
    ),
    hasTriggers: false,
    reusesIds: false,
    hidesRows: false,
  }
}
