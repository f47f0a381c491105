import { type Condition, placeOf } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import { getOrAdd, unique } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { didYouMean, quoted, suggestOrList } from '../../errors/wording.js'
import type { Inputs } from '../../ledger/tenants.js'
import { lacksOf } from '../../merge/unmet.js'
import type { View } from '../../merge/view.js'
import { evaluatorAt, expressionReads } from '../../package/expression.js'
import type { Env } from '../../package/modes.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { isRefusal, type Refusal } from '../../table/encode.js'
import type { Value } from '../../table/table.js'
import type { Release } from './release.js'
import type { Target } from './target.js'
import type { Scope } from './tenants.js'
/** How a tenant fares with one release's conditions. */
export interface Verdict {
  /** Undefined where there are none. */
  met?: string[]
  /** By id, the conditions that have no value for the tenant's row. They count as unmet. */
  failures?: Map<string, Problem>
}

const NO_CONDITIONS: Verdict = {}

/** Evaluates conditions once for all the tenants that are alike in the columns that those read. */
export class Verdicts {
  readonly #known = new Map<Condition, Map<string, Value | Refusal>>()
  /** No condition reads the clock. */
  readonly #evaluate = evaluatorAt(new Date(0))

  constructor(readonly env: Env) {}

  of({ conditions }: Release, { org }: Scope): Verdict {
    if (conditions.length === 0 || !org) return NO_CONDITIONS
    const verdict: Verdict & { met: string[] } = { met: [] }
    for (const condition of conditions) {
      const { source, columns, id, place } = condition
      const values = JSON.stringify(
        columns.map((name) => org[name]),
        (_, value) => (typeof value === 'bigint' ? String(value) : value),
      )
      const known = getOrAdd(this.#known, condition, () => new Map<string, Value | Refusal>())
      if (!known.has(values)) known.set(values, this.#evaluate(source, { kind: 'boolean' }, { org, env: this.env }))
      const result = known.get(values)
      if (result === 'true') verdict.met.push(id)
      else if (isRefusal(result))
        verdict.failures = new Map(verdict.failures).set(id, {
          code: 'CONDITION_FAILED',
          ...place,
          message: `the condition ${quoted(source)} ${result.reason}`,
        })
    }
    return verdict
  }
}

/** A release as one tenant would get it, the other packages aside. */
export interface Outlook {
  release: Release
  inputs: Inputs
  verdict: Verdict
}

export interface Prospect {
  view: View
  inputs: Inputs
  failure: Problem | undefined
}

/**
 * What a tenant gets of a release, given `all` its packages: another one's condition may keep away a record that this
 * one links to.
 */
export function prospectOf(
  { release, inputs: own, verdict }: Outlook,
  all: readonly (Outlook | undefined)[],
): Prospect {
  const others = all.filter((other) => other !== undefined).filter((other) => other.release.package !== release.package)
  const hasConditions = others.some((other) => other.release.conditions.length > 0)
  // Only those whose records it links to are looked at, which keeps this short among many packages.
  const objects = new Set(release.catalog.datasets.flatMap(({ outerLinks }) => outerLinks.map(({ object }) => object)))
  const linked = others.filter(
    (other) => hasConditions && other.release.catalog.datasets.some(({ table }) => objects.has(table.label)),
  )
  const views = linked.map((other) => prospectOf(other, others).view)
  const inputs = { ...own, lacks: views.length > 0 ? lacksOf(release.catalog, views) : undefined }
  const view = release.view(inputs)
  return { view, inputs, failure: failureIn(view, verdict) }
}

/** Why a tenant cannot be given a view: a condition that it depends on has no value, or two records have one key. */
function failureIn({ rivals: [pair], deciding }: View, { failures }: Verdict): Problem | undefined {
  const failed = [...(failures ?? [])].find(([id]) => deciding.has(id))?.[1]
  if (failed || !pair) return failed
  const [one, other] = pair.map(({ conditions = [] }) => quoted(conditions.map(({ source }) => source).join(' && ')))
  return {
    code: 'CONDITION_FAILED',
    ...placeOf(pair[1]),
    key: keyLabel(keyOf(pair[1])),
    message: `two records have this key, and the tenant meets the conditions of both: ${one} and ${other}`,
    hint: 'Make them exclude each other.',
  }
}

/** The columns of the tenants' table that the run's conditions read. */
export function conditionColumns({ packages, related }: Target): string[] {
  return unique(
    [...packages, ...related].flatMap(({ release }) => release.conditions.flatMap(({ columns }) => columns)),
  )
}

/** The columns that a release's conditions name, and a tenant's row does not have. */
export function unknownConditionColumns({ conditions }: Release, tables: SiteTables): Problem[] {
  const { tenantSource } = tables.context.settings
  const names = ['id', ...(tables.find(tenantSource?.table ?? '')?.columns ?? []).map(({ name }) => name)]
  return conditions.flatMap(({ source, columns, place }) =>
    columns
      .filter((name) => !names.includes(name))
      .map(
        (name): Problem => ({
          code: 'UNKNOWN_COLUMN',
          ...place,
          field: name,
          object: tenantSource?.table,
          message: `the condition ${quoted(source)} reads a column that ${tenantSource ? 'the table' : 'a tenant'} does not have`,
          hint: tenantSource ? didYouMean(name, names) : "Set tenantSource to the app's table of tenants.",
        }),
      ),
  )
}

/** A condition that compares an enum with a text that is none of its labels would be false for every tenant, and say nothing. */
export function unknownLabels({ conditions }: Release, tables: SiteTables): Problem[] {
  const table = tables.find(tables.context.settings.tenantSource?.table ?? '')
  return conditions.flatMap(({ source, columns, place }) =>
    (columns.length > 0 ? expressionReads(source).texts : []).flatMap(({ column, text }): Problem[] => {
      const type = table?.columns.find(({ name }) => name === column)?.type
      if (type?.kind !== 'enum' || type.labels.includes(text)) return []
      const label = type.aliases?.get(text)
      const message = `the condition ${quoted(source)} compares ${column} with ${quoted(text)}, which it never holds`
      const hint = label
        ? `os.org has the database's labels: write ${quoted(label)}.`
        : suggestOrList(text, type.labels)
      return [{ code: 'INVALID_VALUE', ...place, message, hint }]
    }),
  )
}
