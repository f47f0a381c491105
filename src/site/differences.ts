import { quotedKey, someKeys } from '../catalog/keys.js'
import { breakingPart } from '../compare/breaking.js'
import type { PackageComparison } from '../compare/compare.js'
import type { DatasetChange } from '../compare/datasets.js'
import type { ChangedField } from '../compare/field-settings.js'
import { formerKeyLine } from '../compare/suspects.js'
import type { ShippedValue } from '../compare/values.js'
import { count, figure } from '../errors/wording.js'
import type { Readings } from '../schema/declared/readings.js'
import { recordLines } from './record-changes.js'
import { type DetailLine, valueChange } from './value-changes.js'
import { nameOf } from './wording.js'

export interface Difference {
  sign: '+' | '-' | '~' | '?'
  what: string
  detail: string
  isBreaking: boolean
  /** What changed inside it, such as a dataset's cells. */
  lines: DetailLine[]
}

interface Listing {
  /** What the database holds where the schema changes. */
  readings?: Readings
  /** Cut no list or text. */
  full?: boolean
  /** How to list suspected renames of records. By default not at all: a report has them among its warnings. */
  renames?: 'listed' | 'breaking'
}

const NAMES_SHOWN = 5

const NO_READINGS: Readings = { fields: [], objects: [] }

/** One line's worth for each thing that differs, with what the database holds there if that is known. */
export function differencesOf(
  comparison: PackageComparison,
  { readings = NO_READINGS, full = false, renames }: Listing = {},
): Difference[] {
  const { version, objects, fields, datasets, collections } = comparison
  const breaking = breakingPart(comparison)
  const line = (
    sign: Difference['sign'],
    what: string,
    isBreaking: boolean,
    ...details: (string | false | undefined)[]
  ): Difference => ({ sign, what, isBreaking, detail: details.filter(Boolean).join('; '), lines: [] })
  const held = (object: string, field: string): string | undefined => {
    const reading = readings.fields.find((reading) => reading.object === object && reading.field === field)
    if (!reading) return undefined
    const losses = reading.unconvertible ? `, of which ${reading.unconvertible} won't convert` : ''
    return reading.rows === null
      ? 'its rows could not be counted'
      : `${count(reading.rows, 'row')} with a value${losses}`
  }
  const rowsOf = (object: string): string | undefined => {
    const rows = readings.objects.find((reading) => reading.object === object)?.rows
    return rows === undefined ? undefined : rows === null ? 'its rows could not be counted' : count(rows, 'row')
  }
  const formerName = (object: string, field: string): string =>
    fields.renamed.find((rename) => rename.object === object && rename.to === field)?.from ?? field
  const suspicion = (object: string, field: string): string | undefined => {
    const suspect = fields.suspectedRenames.find(
      (suspect) => suspect.object === object && suspect.field === field && !suspect.intended,
    )
    return suspect && `perhaps renamed to ${someKeys(suspect.candidates, 3)}`
  }
  return [
    ...(version.downgrade ? [line('~', 'version', true, `goes back from ${version.from} to ${version.to}`)] : []),
    ...objects.added.map((object) => line('+', `object ${object}`, false)),
    ...objects.removed.map((object) => line('-', `object ${object}`, true, 'its table stays', rowsOf(object))),
    ...fields.added.map(({ object, field, type, required }) =>
      line('+', `field ${object}.${field}`, false, `${type}${required ? ', required' : ''}`),
    ),
    ...fields.removed.map(({ object, field, stored }) =>
      line(
        suspicion(object, field) ? '?' : '-',
        `field ${object}.${field}`,
        true,
        stored && 'its column stays',
        suspicion(object, field),
        held(object, field),
      ),
    ),
    ...fields.renamed.map(({ object, from, to }) =>
      line(
        '~',
        `field ${object}.${from}`,
        true,
        `renamed to ${to}`,
        !fields.retyped.some((retyped) => retyped.object === object && retyped.field === to) && held(object, from),
      ),
    ),
    ...fields.retyped.map((retyped) =>
      line(
        '~',
        `field ${retyped.object}.${retyped.field}`,
        breaking.fields.retyped.includes(retyped),
        `${retyped.from} → ${retyped.to} (${retyped.category})`,
        held(retyped.object, formerName(retyped.object, retyped.field)),
      ),
    ),
    ...fields.changed.map((change) => settingDifference(change, breaking.fields.changed.includes(change), full)),
    ...datasets.added.map((dataset) => ({
      ...line(
        '+',
        datasetName(dataset),
        breaking.datasets.added.includes(dataset),
        dataset.mode,
        count(dataset.records.added.length, 'record'),
      ),
      lines: recordLines(dataset, full),
    })),
    ...datasets.removed.map((dataset) => ({
      ...line('-', datasetName(dataset), false, dataset.mode, count(dataset.records.removed.length, 'record')),
      lines: recordLines(dataset, full),
    })),
    ...datasets.changed.flatMap((dataset) => [
      {
        ...line('~', datasetName(dataset), breaking.datasets.changed.includes(dataset), ...datasetDetails(dataset)),
        lines: recordLines(dataset, full),
      },
      ...(renames ? renameDifferences(dataset, renames === 'breaking') : []),
    ]),
    ...Object.entries(collections).flatMap(([name, { added, removed, changed }]) =>
      (
        [
          ['+', added],
          ['-', removed],
          ['~', changed],
        ] as const
      ).flatMap(([sign, items]) => (items.length > 0 ? [line(sign, name, false, someNames(items, full))] : [])),
    ),
  ]
}

function someNames(names: readonly string[], full: boolean): string {
  const rest = full ? 0 : names.length - NAMES_SHOWN
  return rest > 0 ? `${names.slice(0, NAMES_SHOWN).join(', ')}, …and ${figure(rest)} more` : names.join(', ')
}

function settingDifference(
  { object, field, setting, from, to }: ChangedField,
  isBreaking: boolean,
  full: boolean,
): Difference {
  const keyed = setting === 'options' ? valueChange(byValue(from), byValue(to), full) : undefined
  // Options that differ only in their order have no changed keys, and are compared as lists of their values.
  const [old, now] = [from, to].map((value) => (keyed && Array.isArray(value) ? value.map(optionValue) : value))
  const { summary = 'changed', lines } = keyed?.lines.length ? keyed : valueChange(old, now, full)
  const risk = isBreaking ? '; a tenant whose rows clash will fail' : ''
  return { sign: '~', what: `field ${object}.${field}`, detail: `${setting} ${summary}${risk}`, isBreaking, lines }
}

/** A field's options as an object, so that each goes by its value and not by its position. */
function byValue(options: ShippedValue | undefined): ShippedValue {
  if (!Array.isArray(options)) return options ?? {}
  return Object.fromEntries(options.map((option) => [String(optionValue(option)), option]))
}

function optionValue(option: ShippedValue): ShippedValue {
  return (option as { value: ShippedValue }).value
}

function renameDifferences(dataset: DatasetChange, isBreaking: boolean): Difference[] {
  const more = dataset.omitted.suspectedRenames
  const suspicion = (what: string, detail: string): Difference => ({ sign: '?', what, detail, isBreaking, lines: [] })
  return [
    ...dataset.suspectedRenames.map((rename) =>
      suspicion(
        `record ${nameOf(dataset)} ${quotedKey(rename.from)}`,
        `perhaps renamed to ${quotedKey(rename.to)}; if so, give that record ${formerKeyLine(rename)}`,
      ),
    ),
    ...(more > 0 ? [suspicion(datasetName(dataset), `…and ${count(more, 'more suspected rename')}`)] : []),
  ]
}

function datasetName(dataset: DatasetChange): string {
  return `dataset ${nameOf(dataset)}`
}

function datasetDetails({ mode, previousMode, previousObject, changes, records }: DatasetChange): string[] {
  return [
    previousMode ? `${previousMode} → ${mode}` : mode,
    ...(['added', 'changed', 'removed'] as const).flatMap((kind) =>
      records[kind].length > 0 ? [`${records[kind].length} ${kind}: ${someKeys(records[kind], 3)}`] : [],
    ),
    ...changes.flatMap((change) =>
      change === 'records' || change === 'mode'
        ? []
        : change === 'object'
          ? `renamed from ${previousObject}`
          : `${change} changed`,
    ),
  ]
}

export const SIGN_WORDS = { '+': 'added', '-': 'removed', '~': 'changed', '?': 'removed or renamed' }
