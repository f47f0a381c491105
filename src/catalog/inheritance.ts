import { groupBy, unique } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { type BoundDataset, placeOf, type ShippedRecord } from './catalog.js'
import { conditionText } from './conditions.js'
import { identityText, keyOf, keyText, quotedKey } from './keys.js'

/**
 * Fills in what the records of a localized dataset with `inherit` leave out, from their versions without a locale.
 * Returns what is wrong with that, and advice where a dataset that says nothing leaves something out.
 */
export function inheritColumns(datasets: readonly BoundDataset[]): Problem[] {
  const isLocalized = ({ authored }: BoundDataset): boolean => authored.locales.length > 0
  const heirs = datasets.filter((dataset) => dataset.authored.inherit ?? isLocalized(dataset))
  if (heirs.length === 0) return []
  const untranslated = datasets.filter((dataset) => !isLocalized(dataset)).flatMap(({ records }) => records)
  const originals = groupBy(untranslated, ({ identity }) => identity)
  return heirs.flatMap((dataset): Problem[] => {
    const { authored, records } = dataset
    if (!isLocalized(dataset))
      return [{ code: 'INVALID_SHAPE', ...authored.place, message: 'inherit is for a dataset with a locale' }]
    const versionsOf = (record: ShippedRecord): ShippedRecord[] => {
      const all = (originals.get(record.identity) ?? []).filter((other) =>
        other.dataset.authored.env.some((env) => authored.env.includes(env)),
      )
      const alike = all.filter((other) => conditionText(other) === conditionText(record))
      return alike.length > 0 ? alike : all
    }
    const stale = staleKeys(
      dataset,
      records.filter((record) => versionsOf(record).length === 0),
      untranslated,
    )
    if (!authored.inherit) return [...stale, ...omissions(dataset, versionsOf)]
    inheritSettings(dataset, unique(records.flatMap(versionsOf).map((original) => original.dataset)))
    return [...stale, ...records.flatMap((record) => inherit(record, versionsOf(record)))]
  })
}

/** A column that the heir has no setting for gets the `applyOn` or `merge` on which the datasets that it translates agree. */
function inheritSettings(heir: BoundDataset, [source, ...others]: readonly BoundDataset[]): void {
  if (!source) return
  const settingOf = ({ applyOn, strategies, choices }: BoundDataset, column: number): string | undefined =>
    applyOn.get(column) ?? strategies.get(column) ?? choices.find((one) => one.column === column)?.parents.join()
  const passes = (column: number): boolean =>
    settingOf(heir, column) === undefined &&
    others.every((other) => settingOf(other, column) === settingOf(source, column))
  for (const [column, applyOn] of source.applyOn) if (passes(column)) heir.applyOn.set(column, applyOn)
  if (heir.authored.mode !== 'merge') return
  for (const [column, strategy] of source.strategies) if (passes(column)) heir.strategies.set(column, strategy)
  heir.choices.push(...source.choices.filter(({ column }) => passes(column)))
}

function inherit(record: ShippedRecord, [original, ...others]: readonly ShippedRecord[]): Problem[] {
  if (others.length > 0) {
    const message = 'it could inherit from several records with its key'
    return [
      {
        code: 'INVALID_SHAPE',
        ...placeOf(record),
        message,
        hint: 'Give it the condition and the env of the one that it translates.',
      },
    ]
  }
  if (!original) return []
  record.cells = record.cells.map((cell, column) => (cell === undefined ? original.cells[column] : cell))
  const own = (record.conditions ?? []).filter(({ id }) => !original.conditions?.some((other) => other.id === id))
  if (original.conditions) record.conditions = [...original.conditions, ...own]
  return []
}

/** One warning for a dataset, at its first record that leaves something out. */
function omissions(
  { records, table }: BoundDataset,
  versionsOf: (record: ShippedRecord) => ShippedRecord[],
): Problem[] {
  for (const record of records) {
    const [original] = versionsOf(record)
    const columns = table.columns.filter((_, at) => record.cells[at] === undefined && original?.cells[at] !== undefined)
    const names = [
      ...columns.map(({ name }) => name),
      ...(original?.conditions && !record.conditions ? ['the condition'] : []),
    ]
    if (names.length === 0) continue
    const message = `it leaves out ${names.join(', ')}, which its version without a locale has, so tenants of this locale go without`
    return [
      {
        code: 'NOT_INHERITED',
        ...placeOf(record),
        message,
        hint: 'Set inherit: true on the dataset, or inherit: false if that is meant.',
      },
    ]
  }
  return []
}

/** A warning for each of the `loners`, which translate nothing, whose key a record without a locale has given up. */
function staleKeys(
  { table, key }: BoundDataset,
  loners: readonly ShippedRecord[],
  untranslated: readonly ShippedRecord[],
): Problem[] {
  if (loners.length === 0) return []
  const renamed = new Map(
    untranslated
      .filter(({ dataset, was }) => was && dataset.table === table && String(dataset.key) === String(key))
      .flatMap((record) => (record.was ?? []).map((values) => [keyText(table, key, values), record] as const)),
  )
  return loners.flatMap((record): Problem[] => {
    const original = renamed.get(identityText(record, key) ?? '')
    if (!original) return []
    const message = `its version without a locale is now ${quotedKey(keyOf(original))}, so tenants of this locale get both rows`
    const hint = 'Give it the new key too, or set inherit: false on the dataset if that is meant.'
    return [{ code: 'NOT_INHERITED', ...placeOf(record), message, hint }]
  })
}
