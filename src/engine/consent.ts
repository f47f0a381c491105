import { keyOf } from '../catalog/keys.js'
import { groupBy } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import { GLOBAL } from '../ledger/tables.js'
import { changesOf, type TenantChanges } from '../merge/changes.js'
import { rowId } from '../table/table.js'
import { deletionHazard, withoutName } from './deletions.js'
import type { NamedRow } from './handoff.js'
import type { Run } from './operation.js'
import type { RunPlan } from './plan/plan.js'
import { digestOf } from './plan/release.js'

const TOKEN_LENGTH = 16

/** What the caller has confirmed. */
export interface Consent {
  /** Anything, as with `confirm: true`. Nothing needs confirming in a dry run either. */
  all: boolean
  hazards: readonly Hazard[]
  /** By `identityOf`. */
  deletions: ReadonlyMap<string, NamedRow>
}

export function consentTo(all: boolean, hazards: readonly Hazard[] = [], deletions: readonly NamedRow[] = []): Consent {
  return { all, hazards, deletions: new Map(deletions.map((row) => [identityOf(row), row])) }
}

export function confirmedDeletions({ deletions }: Consent): NamedRow[] {
  return [...deletions.values()]
}

/** The plan's hazards and the deletions as hazards, with the token that accepts exactly those, down to which rows go. */
export function hazardsOf(
  { operation, request }: Run,
  plan: RunPlan,
  deletions: readonly NamedRow[],
): { hazards: Hazard[]; token?: string } {
  const byObject = [...groupBy(deletions, ([object]) => object)].map(([object, rows]) => {
    const byText = new Map(rows.map((row) => [String(withoutName(row)), row]))
    const texts = [...byText.keys()].sort()
    return { object, texts, rows: texts.map((text) => byText.get(text) as NamedRow) }
  })
  const deleting = byObject.map(({ object, rows }) => deletionHazard(object, rows))
  const hazards = [...plan.hazards, ...deleting]
  if (hazards.length === 0) return { hazards }
  const { packages, site } = plan.target
  const contents = packages.map(({ installed: { id, digest } }) => [
    id,
    digest,
    site.state.packages.find((known) => known.id === id)?.digest,
  ])
  const { tenants, mode, renames } = request
  const terms = [
    operation.name,
    operation.terms,
    contents,
    tenants?.toSorted(),
    mode,
    renames,
    plan.hazards.map(essence).sort(),
    byObject.map(({ object, texts }) => [object, texts]).sort(),
  ]
  return { hazards, token: tokenOf(terms) }
}

/** The token that confirms exactly these terms. */
export function tokenOf(terms: unknown): string {
  return digestOf(JSON.stringify(terms)).slice(0, TOKEN_LENGTH)
}

/** Throws unless the request confirms the plan's hazards and these deletions. */
export function confirm(run: Run, plan: RunPlan, deletions: readonly NamedRow[]): Consent {
  const given = run.request.confirm
  const { hazards, token } = hazardsOf(run, plan, deletions)
  if (given === true) return consentTo(true)
  if (typeof given === 'function') {
    const risks = [...plan.hazards.map(essence), ...deletions.map(identityOf)]
    const { packages } = plan.target.site.state
    const installed = Object.fromEntries(packages.map(({ id, digest }) => [id, digest]))
    const versions = Object.fromEntries(packages.map(({ id, version }) => [id, version]))
    const clearance = { needsSite: plan.needsSite, hazards: plan.hazards, deletions }
    return given({ hazards, token, risks, installed, versions, clearance })
      ? consentTo(true)
      : consentTo(false, plan.hazards, deletions)
  }
  if (hazards.length === 0 || given === token) return consentTo(false, plan.hazards, deletions)
  throw confirmationRequired({ hazards, token }, given)
}

/** The error for hazards that `given`, the request's `confirm`, does not accept. */
export function confirmationRequired(
  { hazards, token }: { hazards: Hazard[]; token?: string },
  given: unknown,
  describe = ({ message }: Hazard): string => message,
): SeedkeepError {
  const problems = hazards.map(
    (hazard): Problem => ({ code: 'CONFIRMATION_REQUIRED', message: describe(hazard), hint: hazard.hint }),
  )
  const stale = typeof given === 'string' ? ' The token given was for something else.' : ''
  const summary = `Nothing was written: this needs confirming, with the token ${token}.${stale}`
  return new SeedkeepError('CONFIRMATION_REQUIRED', summary, { problems, hazards, token })
}

export function covers(consent: Consent, hazards: readonly Hazard[]): boolean {
  return consent.all || hazards.every((hazard) => consent.hazards.map(essence).includes(essence(hazard)))
}

export function customersRowsIn(changes: TenantChanges): NamedRow[] {
  const deletions = changesOf([changes], 'delete').filter(({ isCustomerData }) => isCustomerData)
  return deletions.map(({ tenant, table, row, facts }) => [
    table.label,
    tenant ?? GLOBAL,
    rowId(table, row),
    { key: facts && keyOf(facts.task.record), hasSecretId: table.id.some((column) => table.secrets.includes(column)) },
  ])
}

/** A deletion of the customer's row that was not confirmed fails the tenant. */
export function unconfirmedDeletion(consent: Consent, changes: TenantChanges): Problem | undefined {
  const [object, tenant] =
    (!consent.all && customersRowsIn(changes).find((row) => !consent.deletions.has(identityOf(row)))) || []
  if (object === undefined) return undefined
  const message = 'a row that the customer made or edited since the run began would be deleted'
  return {
    code: 'CONFIRMATION_REQUIRED',
    object,
    ...(tenant && { tenant }),
    message,
    hint: 'Run it again, and confirm.',
  }
}

function identityOf(row: NamedRow): string {
  return JSON.stringify(withoutName(row))
}

/** What identifies a hazard from one plan to the next. The message counts only where it holds the number of tenants. */
function essence({ kind, object, field, rows, message }: Hazard): string {
  return JSON.stringify([kind, object, field, rows, kind === 'many_tenants' ? message : undefined])
}
