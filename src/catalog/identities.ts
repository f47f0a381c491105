import { concat, groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { quotedLabel } from '../errors/wording.js'
import { type Dataset, LABEL } from '../package/definition.js'
import { matchColumn } from '../table/names.js'
import { type BoundDataset, placeOf, type ShippedRecord } from './catalog.js'
import { areAlternatives } from './conditions.js'
import { identityText, keyLabel, keyOf } from './keys.js'
import { possibleRepeats } from './repeats.js'

/** Checks that keys are there and differ, and gives one identity to a record's versions for other locales and envs. */
export function shareIdentities(datasets: readonly BoundDataset[], problems: Problem[]): void {
  for (const siblings of groupBy(datasets, ({ table, global, key }) =>
    JSON.stringify([table.label, global, key]),
  ).values()) {
    const seen = new Map<BoundDataset, Map<string, ShippedRecord>>()
    const mayHaveTwin = new Set(
      possibleRepeats(
        concat(siblings.map(({ records }) => records)),
        (record) => identityText(record, record.dataset.key) ?? '',
      ),
    )
    for (const dataset of siblings) {
      // A dataset with neither a key nor insert mode has a broken externalId, which is reported already.
      if (dataset.key.length === 0 && dataset.authored.mode !== 'insert') continue
      const own = new Map<string, ShippedRecord>()
      seen.set(dataset, own)
      const others = [...seen].map(([other, records]) => ({
        records,
        isRival: overlap(dataset.authored, other.authored),
      }))
      const copies = new Map<string, number>()
      for (const record of dataset.records)
        if (hasKey(record, problems) && mayHaveTwin.has(record)) identify(record, own, others, copies, problems)
    }
  }
}

interface Sibling {
  records: Map<string, ShippedRecord>
  /** One tenant can get both datasets. */
  isRival: boolean
}

function identify(
  record: ShippedRecord,
  own: Sibling['records'],
  siblings: Sibling[],
  copies: Map<string, number>,
  problems: Problem[],
): void {
  const content = identityText(record, record.dataset.key) as string
  let text = content
  // Without a key, equal records are different rows.
  while (record.dataset.key.length === 0 && siblings.some(({ records, isRival }) => isRival && records.has(text))) {
    copies.set(content, (copies.get(content) ?? 0) + 1)
    text = `${content}${copies.get(content)}`
  }
  for (const { records, isRival } of siblings) {
    const twin = records.get(text)
    if (twin && isRival && areAlternatives(record, twin)) for (const one of [record, twin]) one.hasAlternative = true
    else if (twin && isRival) problems.push(duplicate(record, twin))
    if (twin) record.identity = twin.identity
  }
  if (!own.has(text)) own.set(text, record)
}

function hasKey(record: ShippedRecord, problems: Problem[]): boolean {
  const missing = missingKeyColumn(record)
  if (missing === undefined) return true
  const { table, authored } = record.dataset
  const field = table.columns[missing]?.name ?? LABEL
  const isGiven = Object.entries(authored.records[record.index] ?? {}).some(
    ([name, value]) =>
      (value ?? null) !== null && (name === field || matchColumn(name, table.columns).includes(missing)),
  )
  // A value that its column refused has been reported already.
  const wasRefused = isGiven && record.cells[missing] === undefined
  const hint = "Give it one, or change the dataset's externalId."
  if (!wasRefused)
    problems.push({
      code: 'MISSING_KEY',
      ...placeOf(record),
      field,
      message: 'the record has no value for its key',
      hint,
    })
  return false
}

/** A part of a composite key may be null, but not every part. */
function missingKeyColumn({ cells, dataset: { key } }: ShippedRecord): number | undefined {
  const absent = key.find((column) => cells[column] === undefined)
  if (absent !== undefined) return absent
  return key.every((column) => cells[column] === null || (key.length === 1 && cells[column] === ''))
    ? key[0]
    : undefined
}

/**
 * The datasets share an env and a locale, so a key may be in only one of them. A dataset with a locale does not overlap
 * one without, whose records it translates.
 */
export function overlap(one: Dataset, other: Dataset): boolean {
  if (one === other) return true
  const locales = new Set(one.locales.map((locale) => locale.toLowerCase()))
  const sameLocale =
    locales.size + other.locales.length === 0 || other.locales.some((locale) => locales.has(locale.toLowerCase()))
  return sameLocale && one.env.some((env) => other.env.includes(env))
}

/** Some tenant gets both datasets. */
export function meet({ authored: one }: BoundDataset, { authored: other }: BoundDataset): boolean {
  const isUnlocalized = one.locales.length === 0 || other.locales.length === 0
  return isUnlocalized ? one.env.some((env) => other.env.includes(env)) : overlap(one, other)
}

function duplicate(record: ShippedRecord, twin: ShippedRecord): Problem {
  const { file, line, path } = placeOf(twin)
  const key = keyLabel(keyOf(record))
  const message = `the key ${quotedLabel(key)} is also that of ${line === undefined ? path : `${file}:${line}`}`
  return { code: 'DUPLICATE_KEY', ...placeOf(record), key, message, hint: 'Remove one, or add a field to externalId.' }
}
