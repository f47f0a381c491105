import { createHash } from 'node:crypto'
import { getOrAdd, groupBy, unique } from '../collections.js'
import type { Place, Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { CONDITION } from '../package/definition.js'
import { checkExpression, expressionReads, expressionSource } from '../package/expression.js'
import { asWritten } from '../package/literal.js'
import type { Refusal } from '../table/encode.js'
import { canonicalJson } from '../table/json.js'
import {
  type BoundDataset,
  type Catalog,
  type Condition,
  placeOf,
  requiredLinks,
  type ShippedRecord,
} from './catalog.js'

const ID_LENGTH = 10

/** Gives a dataset's records their conditions, and returns what is wrong with those. */
export function bindConditions({ authored, records }: BoundDataset): Problem[] {
  const problems: Problem[] = []
  const known = new Map<string, Condition[]>()
  const read = (source: string | undefined, place: () => Place): Condition[] => {
    if (source === undefined) return []
    return getOrAdd(known, source, () => {
      const refusal = whyNoCondition(source)
      if (refusal)
        problems.push({
          code: 'INVALID_VALUE',
          ...place(),
          message: `the condition ${quoted(source)} ${refusal.reason}`,
          hint: refusal.hint,
        })
      const id = createHash('sha256').update(source).digest('hex').slice(0, ID_LENGTH)
      return [{ source, id, columns: refusal ? [] : unique(expressionReads(source).columns), place: place() }]
    })
  }
  const shared = read(authored.when, () => ({ ...authored.place, path: `${authored.place.path}.when` }))
  for (const record of records) {
    const written = authored.records[record.index]?.[CONDITION] ?? ''
    if (written === '' && shared.length === 0) continue
    const place = (): Place => ({ ...placeOf(record), field: CONDITION })
    const source = expressionSource(written) ?? asWritten(written)
    if (typeof source !== 'string')
      problems.push({ code: 'INVALID_VALUE', ...place(), message: 'expected a condition, as cel`…` gives it' })
    else record.conditions = [...shared, ...read(source || undefined, place)]
  }
  return problems
}

function whyNoCondition(source: string): Refusal | undefined {
  const refusal = checkExpression(source, { kind: 'boolean' })
  if (refusal) return refusal
  const { readsAny, readsClock } = expressionReads(source)
  if (readsClock)
    return {
      reason: 'reads the clock, and nothing would notice when it comes true',
      hint: "Have the app keep the answer in a column of the tenant's row.",
    }
  return readsAny ? { reason: 'must name each column that it reads', hint: 'Write it as os.org.plan.' } : undefined
}

/** What is wrong with the settings of the datasets that have conditions. Their links must have been resolved. */
export function conditionProblems(datasets: readonly BoundDataset[]): Problem[] {
  const conditional = datasets.flatMap(({ records }) => records.filter(({ conditions }) => conditions))
  const versions = groupBy(conditional, ({ identity }) => identity)
  // A record with the conditions of one that it needs goes with that one, so it may leave `onRemove` out.
  const hangsOnAnother = (record: ShippedRecord): boolean =>
    requiredLinks(record).some(({ targets }) =>
      targets.some(
        ({ identity }) =>
          identity && versions.get(identity)?.every((target) => conditionText(target) === conditionText(record)),
      ),
    )
  return [
    ...[...groupBy(conditional, ({ dataset }) => dataset)].flatMap(([dataset, own]) =>
      settingProblems(dataset, !own.every(hangsOnAnother)),
    ),
    ...[...versions.values()].flatMap(differingOnRemove),
  ]
}

/**
 * Records that share a key under different conditions need the same `onRemove`: once a tenant meets none of the
 * conditions, nothing tells which of the records its row came from.
 */
function differingOnRemove(versions: readonly ShippedRecord[]): Problem[] {
  const [first, ...others] = versions.filter(({ hasAlternative }) => hasAlternative)
  const textOf = (record: ShippedRecord | undefined): string => canonicalJson(record?.dataset.authored.onRemove)
  const odd = others.find((record) => textOf(record) !== textOf(first))
  const message = 'records that share a key must have the same onRemove'
  return odd ? [{ code: 'INVALID_SHAPE', ...placeOf(odd), message }] : []
}

/** A dataset with conditions is per tenant, and says what becomes of a row as they change. */
function settingProblems({ authored, global }: BoundDataset, needsOnRemove: boolean): Problem[] {
  const problem = (message: string, hint?: string): Problem[] => [
    { code: 'INVALID_SHAPE', ...authored.place, message, hint },
  ]
  if (global) return problem("a condition is about a tenant, and these rows are no tenant's")
  const unsaid = [authored.hasDefaultMode && 'mode', needsOnRemove && authored.hasDefaultOnRemove && 'onRemove'].filter(
    Boolean,
  )
  return unsaid.length === 0
    ? []
    : problem(
        `a dataset with conditions must state its ${unsaid.join(' and its ')}, since by default no row would change with them`,
        "Most want mode: 'merge', with onRemove: 'delete' or { set: { active: false } }.",
      )
}

/** Each of a catalog's conditions once. */
export function conditionsIn({ datasets }: Catalog): Condition[] {
  const found = new Map<string, Condition>()
  for (const { records } of datasets)
    for (const { conditions } of records)
      for (const condition of conditions ?? []) getOrAdd(found, condition.id, () => condition)
  return [...found.values()]
}

/** Equal for records with the same conditions, and empty for one with none. */
export function conditionText({ conditions = [] }: ShippedRecord): string {
  return conditions
    .map(({ id }) => id)
    .sort()
    .join()
}

/** Their conditions may keep two records with one key apart. Only a tenant can tell. */
export function areAlternatives(one: ShippedRecord, other: ShippedRecord): boolean {
  return Boolean(one.conditions && other.conditions) && conditionText(one) !== conditionText(other)
}
