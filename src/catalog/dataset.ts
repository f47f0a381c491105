import { getOrAdd } from '../collections.js'
import type { Place, Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { nullsHint, skipColumnsHint } from '../package/cleaning.js'
import {
  CONDITION,
  type Dataset,
  type DeclaredObject,
  type Definition,
  FORMER_KEYS,
  placeOfRecord,
} from '../package/definition.js'
import { expressionSource } from '../package/expression.js'
import { SYSTEM_COLUMNS } from '../package/field-types.js'
import { asWritten } from '../package/literal.js'
import { keysListedIn } from '../package/written-keys.js'
import type { Refusal } from '../table/encode.js'
import { canonicalJson, type Json, type JsonObject } from '../table/json.js'
import { matchName } from '../table/names.js'
import { constantDefault, type Table, tenantColumn, type Value } from '../table/table.js'
import { type Binding, bindField, Misfit } from './binding.js'
import { type BoundDataset, type Cells, NO_SLOT, type ShippedRecord, type Tables } from './catalog.js'
import { authoredKey, canonicalKey } from './cells.js'
import { bindConditions } from './conditions.js'
import { bindMerges } from './merge-settings.js'
import { type Notation, notationOf, spellingHint } from './notation.js'

interface Reader {
  table: Table
  problems: Problem[]
  /** Cells with nothing in them. */
  blank: Readonly<Cells>
  /** Reports a field that has no column the first time it is asked for. */
  bind(name: string, place: () => Place): Binding | undefined
  /** It is under `merge: { one }`, where an empty cell means that the record does not have it. */
  isFlag(column: number): boolean
}

export function bindDataset(
  { id, objects }: Definition,
  authored: Dataset,
  table: Table,
  tables: Tables,
  problems: Problem[],
): BoundDataset {
  const declared = objects.get(authored.object)
  const bindings = new Map<string, Binding | Refusal>()
  const bindingOf = (name: string): Binding | Refusal =>
    getOrAdd(bindings, name, () =>
      bindField(authored.spelled ? fieldOfHeader(name, table, declared) : name, table, declared, tables),
    )
  const reported = new Set<string>()
  const reader: Reader = {
    table,
    problems,
    blank: Array.from({ length: table.columns.length + 1 }),
    isFlag: (column) =>
      [...authored.merges].some(
        ([name, merge]) => typeof merge === 'object' && (bindingOf(name) as Binding).column === column,
      ),
    bind(name, place) {
      const binding = bindings.get(name) ?? bindingOf(name)
      if ('column' in binding) return binding
      if (!reported.has(name)) problems.push(unknownColumn(name, binding, place(), authored))
      reported.add(name)
      return undefined
    },
  }
  const setting = (name: string) => (): Place => ({ ...authored.place, path: `${authored.place.path}.${name}` })

  const keyBindings = authored.key.map(bindingOf)
  const nameColumns = keyBindings.flatMap((binding) =>
    'column' in binding && binding.column !== tenantColumn(table) ? [binding.column] : [],
  )
  const keyless = authored.mode === 'insert'
  const keyProblem = keyless ? undefined : checkKey(authored, table, keyBindings, nameColumns)
  if (keyProblem) problems.push({ code: 'MISSING_KEY', ...setting('externalId')(), ...keyProblem })

  const { onRemove } = authored
  const dataset: BoundDataset = {
    package: id,
    authored,
    table,
    global: authored.scope === 'global' || table.tenancy.by === 'nothing',
    dropped: false,
    key: keyless || keyProblem ? [] : nameColumns,
    nameColumns: nameColumns.filter((column) => !table.secrets.includes(column)),
    applyOn: new Map(),
    strategies: new Map(),
    choices: [],
    defaults: readDefaults(table, declared, bindingOf),
    onRemove:
      typeof onRemove === 'string'
        ? onRemove
        : { set: readCells(onRemove.set, undefined, reader, setting('onRemove.set')) },
    records: [],
    outerLinks: [],
  }
  for (const [name, applyOn] of authored.applyOn) {
    const binding = reader.bind(name, setting('columns'))
    if (binding) dataset.applyOn.set(binding.column, applyOn)
  }
  const notation = notationOf(authored, (name) => (bindingOf(name) as Partial<Binding>).type)
  dataset.records = authored.records.map((record, index) => readRecord(dataset, record, index, notation, reader))
  problems.push(
    ...bindConditions(dataset),
    ...bindMerges(dataset, (name) => reader.bind(name, setting('columns'))?.column),
  )
  return dataset
}

/**
 * For a file's column the hint offers `skipColumns`, since a file is often another tool's export that the author can't
 * change.
 */
function unknownColumn(field: string, { reason, hint }: Refusal, place: Place, dataset: Dataset): Problem {
  const isInFile = place.record !== undefined && (dataset.spelled || place.file !== dataset.place.file)
  const hints = [hint, isInFile && skipColumnsHint(field)].filter(Boolean)
  return { code: 'UNKNOWN_COLUMN', ...place, field, message: reason, hint: hints.join(' ') || undefined }
}

/** A header may differ from a declared field's name in case and spacing, as it may from any existing column's. */
function fieldOfHeader(header: string, table: Table, declared: DeclaredObject | undefined): string {
  const names = declared
    ? [...declared.fields.keys(), ...SYSTEM_COLUMNS.keys()]
    : table.declared
      ? table.columns.map(({ name }) => name)
      : []
  const [match, ...others] = matchName(header, [...new Set(names)], String)
  return match !== undefined && others.length === 0 ? match : header
}

function checkKey(
  authored: Dataset,
  table: Table,
  bindings: (Binding | Refusal)[],
  columns: number[],
): Omit<Problem, 'code'> | undefined {
  const hint = 'Set externalId to the field, or the list of fields, that tells the records apart.'
  for (const [at, binding] of bindings.entries()) {
    const field = authored.key[at]
    if (!('column' in binding))
      return { field, message: `it cannot be the key: ${binding.reason}`, hint: binding.hint ?? hint }
    if (table.secrets.includes(binding.column))
      return { field, message: 'a secret is never compared, so it cannot be the key', hint }
  }
  return columns.length === 0
    ? {
        message: 'the tenant column alone cannot be the key',
        hint: "Use externalId: '$key', and give the record a $key.",
      }
    : undefined
}

function readDefaults(
  table: Table,
  declared: DeclaredObject | undefined,
  bindingOf: (name: string) => Binding | Refusal,
): Cells {
  const defaults: Cells = table.columns.map(constantDefault)
  for (const field of declared?.fields.values() ?? []) {
    const binding = bindingOf(field.name)
    if (!('column' in binding)) continue
    const shipped = binding.read(field.default ?? null)
    defaults[binding.column] = shipped instanceof Misfit ? null : (shipped ?? null)
  }
  return defaults
}

function readRecord(
  dataset: BoundDataset,
  written: JsonObject,
  index: number,
  notation: Notation | undefined,
  reader: Reader,
): ShippedRecord {
  const place = (): Place => placeOfRecord(dataset.authored, index)
  const record: ShippedRecord = {
    dataset,
    index,
    identity: { slot: NO_SLOT },
    cells: readCells(written, notation, reader, place),
  }
  const was = written[FORMER_KEYS]
  if (was === undefined || was === null) return record
  const formerKeys = readFormerKeys(was, dataset)
  if (formerKeys) record.was = formerKeys
  else
    reader.problems.push({
      code: 'INVALID_VALUE',
      ...place(),
      field: FORMER_KEYS,
      message: 'expected a key, or a list of keys',
    })
  return record
}

function readFormerKeys(was: Json, { key, table }: BoundDataset): Value[][] | undefined {
  const keys = keysListedIn(was, key.length).map(authoredKey)
  const types = key.map((column) => table.columns[column]?.type)
  return keys.every((parts) => parts !== undefined) ? keys.map((parts) => canonicalKey(types, parts)) : undefined
}

function readCells(
  written: JsonObject,
  notation: Notation | undefined,
  { table, blank, bind, isFlag, problems }: Reader,
  place: () => Place,
): Cells {
  const cells = blank.slice()
  for (const field of Object.keys(written)) {
    const value = written[field]
    const binding = value === undefined || field === FORMER_KEYS || field === CONDITION ? undefined : bind(field, place)
    if (value === undefined || !binding) continue
    const shipped =
      cells[binding.column] === undefined
        ? binding.read(value, notation)
        : new Misfit({ reason: 'is the second value for its column' })
    if (!(shipped instanceof Misfit)) cells[binding.column] = shipped
    else if (!(isFlag(binding.column) && (value === null || value === ''))) {
      const isSecret = table.secrets.includes(binding.column)
      problems.push({
        code: 'INVALID_VALUE',
        ...place(),
        field,
        message: `${isSecret ? 'the value' : showValue(value)} ${shipped.refusal.reason}`,
        hint: (isSecret ? undefined : wayOut(value, binding)) ?? shipped.refusal.hint,
      })
    }
  }
  return cells
}

function wayOut(value: Json, { type }: Binding): string | undefined {
  const isScalar = typeof value === 'string' || typeof value === 'number'
  return nullsHint(value) ?? (type && isScalar ? spellingHint(type, String(value)) : undefined)
}

function showValue(value: Json): string {
  const text = expressionSource(value) ?? asWritten(value)
  return typeof text === 'string' ? quoted(text) : canonicalJson(text).slice(0, 80)
}
