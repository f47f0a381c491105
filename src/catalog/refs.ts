import { asValues } from '../package/literal.js'
import { isRef, mapRefs, refsIn } from '../package/refs.js'
import { encode, isRefusal, type Refusal, tryJson } from '../table/encode.js'
import { canonicalJson, exactNumber, type Json, type JsonObject } from '../table/json.js'
import { columnAt, type Planned, tenantColumn, type Value, type ValueType } from '../table/table.js'
import { isLink, type Link, type Shipped, type Tables, templateLink } from './catalog.js'
import { referencedKeys } from './cells.js'
import { shippedText } from './keys.js'

const MALFORMED: Refusal = {
  reason: 'is not a reference',
  hint: "Write ref(object, key), which is { dialect: 'ref', object, key }.",
}

/** Reads a value that is a `ref()`, or has some inside, for a column that is no reference of itself. */
export function readRefs(value: Json, type: ValueType, tables: Tables): Link | Refusal {
  const read = refsIn(value).map((ref) => readRef(ref, tables))
  const parts = read.filter((part) => 'targets' in part)
  if (parts.length < read.length) return read.find((part) => 'reason' in part) as Refusal
  if (isRef(value) && type.kind !== 'json' && type.kind !== 'array') {
    const link = parts[0] as Link
    const kind = tables.find(link.object)?.columns.find(({ name }) => name === link.column)?.type.kind
    const isMisfit = kind !== undefined && kind !== type.kind && ['integer', 'uuid'].includes(type.kind)
    return isMisfit && !(kind === 'text' && type.kind === 'uuid')
      ? { reason: `gives an id of the kind ${kind}, and the column holds ${type.kind}` }
      : link
  }
  // With the references left out, the rest must suit the column.
  const rest = encode(type, asValues(mapRefs(value, () => null)))
  if (isRefusal(rest)) return rest
  if (type.kind === 'array' && !Array.isArray(value)) return { reason: 'is not a list' }

  let at = 0
  const template = mapRefs(type.kind === 'array' ? asElements(value, type.element) : asValues(value), () => {
    const { object, column } = parts[at] as Link
    const isNumber =
      type.kind !== 'array' && tables.find(object)?.columns.find(({ name }) => name === column)?.type.kind === 'integer'
    return { dialect: 'ref', object, at: at++, isNumber }
  })
  return templateLink(canonicalJson(template), parts)
}

/** An array's canonical form is a JSON list of its elements' texts. */
function asElements(value: Json, type: ValueType): Json {
  if (Array.isArray(value)) return value.map((element) => asElements(element, type))
  return isRef(value) ? value : (encode(type, value) as Json)
}

function readRef({ dialect: _, object, key, ...others }: JsonObject, tables: Tables): Link | Refusal {
  if (typeof object !== 'string' || key === undefined || Object.keys(others).length > 0) return MALFORMED
  const [keys, table] = [referencedKeys(key, { list: false }), tables.find(object)]
  if (!Array.isArray(keys)) return MALFORMED
  const id = table?.id.filter((column) => column !== tenantColumn(table)) ?? []
  if (id.length > 1) return { reason: `refers to ${table?.label}, whose id is more than one column` }
  const column = table && id[0] !== undefined ? columnAt(table, id[0]).name : 'id'
  return { object: table?.label ?? object, column, targets: keys.map((one) => ({ key: one, identity: undefined })) }
}

/** For a column that is a reference: the value with each `ref()` as its key. Undefined where one names another object. */
export function refsAsKeys(value: Json, target: string, tables: Tables): Json | undefined {
  const isOwn = ({ object }: JsonObject): boolean => (tables.find(String(object))?.label ?? object) === target
  return refsIn(value).every(isOwn) ? mapRefs(value, ({ key }) => key) : undefined
}

/** A template with its references' ids in it. One that has none is left out of a list, and null elsewhere. */
export function fillTemplate(template: string, ids: readonly (Planned | undefined)[]): string {
  return canonicalJson(
    mapRefs(tryJson(template), ({ at, isNumber }) => {
      const id = ids[Number(at)] ?? undefined
      // A dry run's id must not pass for a real one.
      return typeof id === 'number' ? { newId: id } : id !== undefined && isNumber ? exactNumber(id) : id
    }),
  )
}

/** What is shipped, for people to read. A `ref()` inside it shows as `ref(status, Open)`. */
export function readableText(shipped: Shipped): Value {
  if (!isLink(shipped) || !shipped.template) return shippedText(shipped)
  const written = ({ object, at }: JsonObject): string => `ref(${object}, ${shipped.targets[Number(at)]?.key})`
  return canonicalJson(mapRefs(tryJson(shipped.template), written))
}
