import { groupBy } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { canonicalJson, type JsonObject } from '../../table/json.js'
import { cleaned } from '../cleaning.js'
import { FORMER_KEYS } from '../definition.js'
import { datasetSchema } from '../schemas.js'
import { cellsFor, type Parent, type Placed } from './children.js'
import { asPart, fieldIn, formerKeysIn, type KeyParts, keyOf, namingFields } from './keys.js'
import { isAmong, keyFieldsOf } from './settings.js'

const cleaningSchema = datasetSchema.pick({ nulls: true, skipColumns: true }).strip()

/** A dataset's records before their children are taken out. */
export interface Level {
  settings: JsonObject
  /** The columns that refer to the level above. None at the top. */
  parent: string[]
  records: Placed[]
}

function cleanRecords({ records, settings }: Level): JsonObject[] {
  const written = records.map(({ record }) => record)
  return cleaned(written, cleaningSchema.safeParse(settings).data ?? {}) as JsonObject[]
}

/** The records as their children see them: cleaned, and with their present and former keys. */
export function asParents(level: Level): Parent[] {
  const records = cleanRecords(level)
  const fields = namingFields(keyFieldsOf(level.settings), records)
  const parents = level.records.map((placed, at): Parent => {
    const record = records[at] as JsonObject
    const key = keyOf(record, fields)
    const ownKeys = [fields.flatMap((field) => (isAmong(field, level.parent) ? [] : [fieldIn(record, field) ?? null]))]
    const former = [...ownKeys, ...(ownFormerKeys(record, fields, level) ?? [])]
    return { ...placed, record, key, formerKeys: underEachParentKey(former, placed, fields, level).slice(1) }
  })
  return level.settings.mode === 'insert' ? withoutSharedKeys(parents) : parents
}

/** `insert` mode lets records share a key, but then it names none of them. */
function withoutSharedKeys(parents: Parent[]): Parent[] {
  const holders = groupBy(parents, ({ key }) => canonicalJson(key))
  return parents.map((one) => (holders.get(canonicalJson(one.key))?.length === 1 ? one : { ...one, key: undefined }))
}

/** The records, cleaned, and with each child's `$was` made of whole keys. The author names only the child's own part. */
export function asFlatRecords(level: Level, problems: Problem[]): JsonObject[] {
  const records = cleanRecords(level)
  const fields = namingFields(keyFieldsOf(level.settings), records)
  return level.records.map((placed, at) => {
    const [record, { parent, place }] = [records[at] as JsonObject, placed]
    if (!parent || (record[FORMER_KEYS] ?? null) === null) return record
    const former = ownFormerKeys(record, fields, level)
    const message = "expected the nested record's own key without its parent's, or a list of such keys"
    if (!former) problems.push({ code: 'INVALID_VALUE', ...place, field: FORMER_KEYS, message })
    return { ...record, [FORMER_KEYS]: former && underEachParentKey(former, placed, fields, level) }
  })
}

function ownFormerKeys(record: JsonObject, fields: readonly string[], level: Level): KeyParts[] | undefined {
  return formerKeysIn(record[FORMER_KEYS], fields.filter((field) => !isAmong(field, level.parent)).length)
}

/** A parent may be renamed in the same version as its child, so each of its keys goes with each of the child's. */
function underEachParentKey(own: KeyParts[], { parent }: Placed, fields: readonly string[], level: Level): KeyParts[] {
  if (!parent?.key) return own
  return [parent.key, ...parent.formerKeys].flatMap((parentKey) => {
    const links = cellsFor(parentKey, level.parent)
    return own.map((parts) => {
      const rest = [...parts]
      return fields.map((field) =>
        asPart((isAmong(field, level.parent) ? fieldIn(links, field) : rest.shift()) ?? null),
      )
    })
  })
}
