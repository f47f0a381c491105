import { getOrAdd, groupBy } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import { count } from '../errors/wording.js'
import { rowId } from '../table/table.js'
import type { Share } from './batch/batch.js'
import { digestOf } from './plan/release.js'
import type { Prepared } from './plan/target.js'
import type { Request } from './request.js'

const TOKEN_LENGTH = 16

export type Deletion = [object: string, tenant: string, id: string]

/** Collects a run's hazards, and lets through only what was confirmed. */
export class Gate {
  /** By object, the customers' rows that the dry pass would delete, as [tenant, id]. */
  readonly #deletions = new Map<string, Set<string>>()
  #general: Hazard[] = []
  #confirmed: Set<string> | undefined

  constructor(readonly request: Request) {}

  get confirmsAll(): boolean {
    return this.request.confirm === true
  }

  hazards(): Hazard[] {
    const deletions = [...this.#deletions].map(([object, { size }]): Hazard => {
      return {
        kind: 'delete_rows',
        object,
        rows: size,
        message: `${count(size, 'row')} of ${object} that customers made or edited would be deleted`,
      }
    })
    return [...this.#general, ...deletions]
  }

  /** A digest of the operation, both contents, the tenants named and the hazards, down to which rows would go. */
  token({ subjects, site }: Prepared): string {
    const { intent, tenants, mode, renames } = this.request
    const contents = subjects.map(({ installed }) => [
      installed.id,
      installed.digest,
      site.state.packages.find(({ id }) => id === installed.id)?.digest,
    ])
    const rows = [...this.#deletions].map(([object, ids]) => [object, [...ids].sort()]).sort()
    return digestOf(
      JSON.stringify([
        intent.kind === 'adopt' ? intent.kind : intent,
        contents,
        tenants?.toSorted(),
        mode,
        renames,
        this.#general.map(essence).sort(),
        rows,
      ]),
    ).slice(0, TOKEN_LENGTH)
  }

  /** Starts afresh with the hazards that need no look at any row. */
  begin(general: Hazard[]): void {
    this.#general = general
    this.#deletions.clear()
    this.#confirmed = undefined
  }

  /** Throws unless the request confirms the hazards collected so far. */
  pass(prepared: Prepared): void {
    const [hazards, token] = [this.hazards(), this.token(prepared)]
    if (hazards.length > 0 && !this.confirmsAll && this.request.confirm !== token) {
      const problems = hazards.map(({ message, hint }): Problem => ({ code: 'CONFIRMATION_REQUIRED', message, hint }))
      const stale = typeof this.request.confirm === 'string' ? ' The token given was for something else.' : ''
      throw new SeedkeepError(
        'CONFIRMATION_REQUIRED',
        `Nothing was written: this needs confirming, with the token ${token}.${stale}`,
        { problems, hazards, token },
      )
    }
    this.#confirmed = new Set(this.#general.map(essence))
  }

  /** Whether the hazards found under the lock are among those confirmed. */
  covers(general: Hazard[]): boolean {
    if (this.confirmsAll) this.#general = general
    return this.confirmsAll || general.every((hazard) => this.#confirmed?.has(essence(hazard)))
  }

  /** The deletions that were confirmed one by one, for the processes that go on with the run. */
  deletionsByTenant(): Map<string, Deletion[]> {
    const deletions = [...(this.confirmsAll ? [] : this.#deletions)].flatMap(([object, rows]) =>
      [...rows].map((row): Deletion => [object, ...(JSON.parse(row) as [string, string])]),
    )
    return groupBy(deletions, ([, tenant]) => tenant)
  }

  allow(deletions: readonly Deletion[]): void {
    for (const [object, ...row] of deletions)
      getOrAdd(this.#deletions, object, () => new Set()).add(JSON.stringify(row))
  }

  /** Notes a tenant's deletions of the customer's rows. In a real run, one that was not confirmed fails the tenant. */
  admit({ member, removals }: Share, dryRun: boolean): Problem | undefined {
    for (const [table, own] of groupBy(
      removals.filter(({ isCustomers }) => isCustomers),
      ({ table }) => table,
    )) {
      const known = this.#deletions.get(table.label) ?? new Set()
      const ids = own.map(({ row }) => JSON.stringify([member.id, rowId(table, row)]))
      if (!dryRun && !this.confirmsAll && !ids.every((id) => known.has(id))) {
        const message = 'a row that the customer made or edited since the run began would be deleted'
        return {
          code: 'CONFIRMATION_REQUIRED',
          object: table.label,
          ...(member.id && { tenant: member.id }),
          message,
          hint: 'Run it again, and confirm.',
        }
      }
      for (const id of ids) known.add(id)
      this.#deletions.set(table.label, known)
    }
    return undefined
  }
}

function essence({ kind, object, field, rows, message }: Hazard): string {
  return JSON.stringify([kind, object, field, rows, kind === 'many_tenants' ? message : undefined])
}
