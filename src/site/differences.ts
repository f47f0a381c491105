import { someKeys } from '../catalog/keys.js'
import { breakingPart } from '../compare/breaking.js'
import type { PackageComparison } from '../compare/compare.js'
import type { DatasetChange } from '../compare/datasets.js'
import { count } from '../errors/wording.js'
import type { Readings } from '../schema/declared/readings.js'
import { nameOf } from './wording.js'

export interface Difference {
  sign: '+' | '-' | '~' | '?'
  what: string
  detail: string
  isBreaking: boolean
}

const NO_READINGS: Readings = { fields: [], objects: [] }

/** One line's worth for each thing that differs, with what the database holds there if that is known. */
export function differencesOf(comparison: PackageComparison, readings = NO_READINGS): Difference[] {
  const { version, objects, fields, datasets, collections } = comparison
  const breaking = breakingPart(comparison)
  const line = (
    sign: Difference['sign'],
    what: string,
    isBreaking: boolean,
    ...details: (string | false | undefined)[]
  ): Difference => ({ sign, what, isBreaking, detail: details.filter(Boolean).join('; ') })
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
    ...datasets.added.map((dataset) =>
      line(
        '+',
        datasetName(dataset),
        breaking.datasets.added.includes(dataset),
        dataset.mode,
        count(dataset.records.added.length, 'record'),
      ),
    ),
    ...datasets.removed.map((dataset) =>
      line('-', datasetName(dataset), false, dataset.mode, count(dataset.records.removed.length, 'record')),
    ),
    ...datasets.changed.map((dataset) =>
      line('~', datasetName(dataset), breaking.datasets.changed.includes(dataset), ...datasetDetails(dataset)),
    ),
    ...Object.entries(collections).flatMap(([name, { added, removed, changed }]) =>
      (
        [
          ['+', added],
          ['-', removed],
          ['~', changed],
        ] as const
      ).flatMap(([sign, items]) => (items.length > 0 ? [line(sign, name, false, someKeys(items))] : [])),
    ),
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
