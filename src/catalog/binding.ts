import { asList } from '../collections.js'
import { didYouMean, quoted } from '../errors/wording.js'
import { convert, traceColumn } from '../package/column-changes.js'
import { type DeclaredObject, LABEL } from '../package/definition.js'
import { checkExpression, expressionSource, isTenantId } from '../package/expression.js'
import { SYSTEM_COLUMNS } from '../package/field-types.js'
import { asWritten, unformatted } from '../package/literal.js'
import { withRefs } from '../package/refs.js'
import { isRefusal, type Refusal } from '../table/encode.js'
import type { Json } from '../table/json.js'
import { matchColumn } from '../table/names.js'
import { columnAt, columnIndex, type Reference, type Table, tenantColumn, type ValueType } from '../table/table.js'
import { type Link, labelColumn, type Shipped, type Tables } from './catalog.js'
import { encodeField, referencedKeys, type Spelling, unwrapReference } from './cells.js'
import { isNumeric, type Notation } from './notation.js'
import { readRefs, refsAsKeys } from './refs.js'

/** The owner that ObjectStack gives rows that nobody owns yet. It names no user. */
export const SYSTEM_OWNER = 'usr_system'

/** Reads the values of one of a record's fields into its column. */
export interface Binding {
  column: number
  /** Absent where the values are no values of the column, but keys. */
  type?: ValueType
  read(authored: Json, notation?: Notation): Shipped | undefined | Misfit
}

/** A value that its column refuses. */
export class Misfit {
  constructor(readonly refusal: Refusal) {}
}

/** Finds the column for a record's field. Where there is none, the refusal's `reason` is the whole message. */
export function bindField(
  name: string,
  table: Table,
  declared: DeclaredObject | undefined,
  tables: Tables,
): Binding | Refusal {
  if (name === LABEL)
    return {
      column: labelColumn(table),
      read: (authored) => orMisfit(encodeField({ kind: 'text' }, authored, { list: false })),
    }
  const field = declared?.fields.get(name)
  if (declared && !field && !SYSTEM_COLUMNS.has(name))
    return { reason: 'the object has no such field', hint: didYouMean(name, declared.fields.keys()) }
  if (field && !field.storage)
    return { reason: `a ${field.type} field is computed, and has no column`, hint: 'Leave it out of the records.' }

  const { name: current, conversions } = traceColumn(name, tables.changesSince(table))
  const column = findColumn(table, current)
  if (typeof column !== 'number') return column
  const { type: finalType, generated, nullable } = columnAt(table, column)
  if (generated) return { reason: 'the database generates this column', hint: 'Leave it out of the records.' }
  if (column === tenantColumn(table)) return { column, read: readTenantColumn }

  const type = conversions[0] ? tables.typeOf(conversions[0].from) : finalType
  const reference = declared ? field?.reference && { object: field.reference } : singleReference(table, column)
  const list = field ? field.storage === 'list' : singleReference(table, column)?.many === true
  const target = reference ? targetOf(reference, tables) : undefined
  const checked = new Map<string, Refusal | undefined>()
  // Records that name the same target share one link.
  const links = new Map<Json, Link | Misfit>()
  const share = (authored: Json, link: Link | Misfit): Link | Misfit => {
    links.set(authored, link)
    return link
  }
  const isId = table.primaryKey.includes(column)

  return {
    column,
    type: target ? undefined : type,
    read(authored, notation) {
      // A file in which every field is quoted has no other way to say null.
      if (
        authored === null ||
        (notation?.isText && authored === '' && (target || (type.kind !== 'text' && type.kind !== 'enum')))
      ) {
        if (isId) return undefined
        return nullable || table.hasTriggers ? null : new Misfit({ reason: 'is not allowed: the column is NOT NULL' })
      }
      const refs = withRefs(authored, notation?.isText ?? false)
      if (refs !== undefined)
        return links.get(authored) ?? share(authored, readWithRefs(refs, { type, target, list }, tables))
      const source = expressionSource(authored)
      if (source !== undefined) {
        if (!checked.has(source)) checked.set(source, checkExpression(source, type))
        const refusal = checked.get(source)
        return refusal ? new Misfit(refusal) : { source }
      }
      if (target && unformatted(authored) !== undefined) return readFormattedLink(target, authored, type)
      if (target && !(column === table.owner && authored === SYSTEM_OWNER))
        return links.get(authored) ?? share(authored, readLink(target, authored, { list, notation }))
      const value = encodeField(type, authored, { list, notation })
      if (!isRefusal(value)) return convert(value, conversions, tables.typeOf)
      const mayBeKey =
        !table.declared && !isId && (unwrapReference(authored) !== authored || isNamedLikeReference(current))
      return new Misfit(mayBeKey ? { ...value, hint: referenceHint(table, column) } : value)
    },
  }
}

function readWithRefs(
  value: Json,
  { type, target, list }: { type: ValueType; target: Omit<Link, 'targets'> | undefined; list: boolean },
  tables: Tables,
): Link | Misfit {
  if (!target) return orMisfit(readRefs(value, type, tables)) as Link | Misfit
  const keys = refsAsKeys(value, target.object, tables)
  return keys === undefined
    ? new Misfit({ reason: `names another object: this column refers to ${target.object}` })
    : readLink(target, keys, { list })
}

export function isNamedLikeReference(column: string): boolean {
  return /.(?:[_ ]id|[_ ]ID|Id|(?<=[a-z])ID)$/.test(column)
}

export function referenceHint(table: Table, column: number, target = 'TABLE'): string {
  const setting = `tables: { ${table.label}: { references: { ${columnAt(table, column).name}: '${target}' } } }`
  return `If it refers to a row, set ${setting}, or write ref('${target}', KEY).`
}

function readLink({ object, column }: Omit<Link, 'targets'>, authored: Json, spelling: Spelling): Link | Misfit {
  const keys = referencedKeys(authored, spelling)
  return Array.isArray(keys)
    ? { object, column, targets: keys.map((key) => ({ key, identity: undefined })) }
    : new Misfit(keys)
}

function readFormattedLink(target: Omit<Link, 'targets'>, authored: Json, type: ValueType): Link {
  const [value, shown] = [String(unformatted(authored)), String(asWritten(authored))]
  const [key, otherKey] = isNumeric(type) ? [value, shown] : [shown, value]
  return { ...target, targets: [{ key, otherKey, identity: undefined }] }
}

export function findColumn(table: Table, name: string): number | Refusal {
  const matches = table.declared ? asList(columnIndex(table, name)) : matchColumn(name, table.columns)
  if (matches.length === 1) return matches[0] as number
  const names = table.columns.map((column) => column.alias ?? column.name)
  if (matches.length === 0) return { reason: 'the table has no such column', hint: didYouMean(name, names) }
  // One column's alias may be another's name. Each is then told by the other name that it has.
  const choices = matches.map((at) => (names[at] === name ? columnAt(table, at).name : (names[at] as string)))
  return { reason: `it could mean ${choices.map(quoted).join(' or ')}`, hint: "Write the column's exact name." }
}

function singleReference(table: Table, column: number): Reference | undefined {
  return table.references.find(({ columns }) => columns.length === 1 && columns[0] === column)
}

function targetOf(
  { object, targetColumns }: Pick<Reference, 'object' | 'targetColumns'>,
  tables: Tables,
): Omit<Link, 'targets'> {
  const table = tables.find(object)
  return {
    object: table?.label ?? object,
    column: targetColumns?.[0] ?? table?.columns[table.id[0] ?? 0]?.name ?? 'id',
  }
}

function readTenantColumn(authored: Json): undefined | Misfit {
  if (authored === null || isTenantId(authored)) return undefined
  return new Misfit({
    reason: "is not allowed: this column holds each tenant's own id",
    hint: 'Leave it out of the records.',
  })
}

function orMisfit(result: Shipped | Refusal): Shipped | Misfit {
  return typeof result === 'object' && result && 'reason' in result ? new Misfit(result) : result
}
