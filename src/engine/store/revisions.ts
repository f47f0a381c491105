import { groupBy } from '../../collections.js'
import type { RowUpdate } from '../../database/row-writes.js'
import { type Insert, type RowChange, rowAfter, type TenantChanges, type Update } from '../../merge/changes.js'
import { slotOf, type TenantFacts } from '../../merge/facts.js'
import { type NewId, type Planned, pick, type Values } from '../../table/table.js'
import { real } from './rejection.js'
import type { Changeset } from './store.js'

/**
 * A batch's changes as they become while it is written. A new row may turn out to have another id than it was decided
 * with: that of a row that a trigger made, or one that the database gives only at the insert. Then the decision is made
 * again with the real ids, and what has been written with the others is mended.
 */
export class Revisions {
  readonly #facts: Map<string | null, TenantFacts>
  readonly #latest = new Map<RowChange, RowChange>()
  /** What the database has been given for a change, where that is not what was first decided. */
  readonly #sent = new Map<RowChange, Values>()
  readonly #counted = new Map<NewId, string>()

  constructor(readonly changeset: Changeset) {
    this.#facts = new Map(changeset.tenants.map(({ facts }) => [facts.tenant, facts]))
  }

  factsOf(tenant: string | null): TenantFacts {
    return this.#facts.get(tenant) as TenantFacts
  }

  latest<C extends RowChange>(change: C): C {
    if (this.#latest.size + this.#counted.size === 0) return change
    const latest = this.#latest.get(change) ?? change
    const values = 'values' in latest ? this.#known(latest.values) : undefined
    return (values && 'values' in latest && values !== latest.values ? { ...latest, values } : latest) as C
  }

  /** `values` itself, unless it has a `NewId` whose row is in by now. */
  #known(values: Values): Values {
    const isKnown = (value: Values[number]): value is NewId => typeof value === 'number' && this.#counted.has(value)
    return this.#counted.size > 0 && values.some(isKnown)
      ? values.map((value) => (isKnown(value) ? this.#counted.get(value) : value))
      : values
  }

  noteCounted(id: NewId, value: string): void {
    this.#counted.set(id, value)
  }

  noteTakenOver(change: Insert): void {
    this.#latest.set(change, { ...this.latest(change), wasThere: true })
  }

  noteSent(change: Insert | Update, values: Values): void {
    if (values !== change.values) this.#sent.set(change, values)
  }

  sent(change: Insert | Update): Values {
    return this.#sent.get(change) ?? change.values
  }

  /** Gives some new rows the ids that `ids` has for them. */
  replaceIds(ids: ReadonlyMap<Insert, Values>): void {
    const byTenant = groupBy(ids, ([{ tenant }]) => tenant)
    for (const changes of this.changeset.tenants.filter(({ facts }) => byTenant.has(facts.tenant))) {
      const facts = this.factsOf(changes.facts.tenant)
      const newIds = new Map([...(facts.newIds ?? [])].map(([column, values]) => [column, [...values]]))
      for (const [change, row] of byTenant.get(facts.tenant) ?? []) {
        const at = facts.cohort.positions.get(change.facts ? slotOf(change.facts) : -1) ?? -1
        for (const [column, values] of newIds) if (values[at] !== undefined) values[at] = row[column] ?? values[at]
      }
      this.#decideAgain(changes, { ...facts, newIds })
    }
  }

  /** Call it once all the new rows are in. */
  takeCountedIds(): void {
    for (const changes of this.#counted.size > 0 ? this.changeset.tenants : []) {
      const facts = this.factsOf(changes.facts.tenant)
      const newIds = new Map([...(facts.newIds ?? [])].map(([column, values]) => [column, this.#known(values)]))
      if ([...newIds].some(([column, values]) => values !== facts.newIds?.get(column)))
        this.#decideAgain(changes, { ...facts, newIds: newIds as Map<number, (Planned | undefined)[]> })
    }
  }

  #decideAgain({ rows }: TenantChanges, facts: TenantFacts): void {
    this.#facts.set(facts.tenant, facts)
    // The same rows come out in the same order, since only ids differ.
    for (const [at, proposed] of this.changeset.decide(facts).rows.entries()) {
      const change = rows[at]
      const fresh = proposed.kind === 'delete' ? proposed.otherwise : proposed
      if (change?.kind !== fresh.kind) continue
      const { entry, cells } = fresh
      const revised = { ...this.latest(change), entry, cells, ...('values' in fresh && { values: fresh.values }) }
      this.#latest.set(change, revised)
    }
  }

  /** The updates that give each row what it has yet to get. */
  mendings(): (RowUpdate & { change: Insert | Update })[] {
    const mendings: ReturnType<Revisions['mendings']> = []
    for (const { rows } of this.#latest.size + this.#sent.size > 0 ? this.changeset.tenants : [])
      for (const change of rows) {
        if (!('values' in change)) continue
        const [latest, sent] = [this.latest(change), this.#known(this.sent(change))]
        if (latest.values.every((value, column) => value === sent[column])) continue
        const values = latest.values.map((value, column) => (value === sent[column] ? undefined : value))
        mendings.push(rowWrite(latest, latest.kind === 'insert' ? sent : rowAfter(latest), values))
      }
    return mendings
  }

  tenants(): readonly TenantChanges[] {
    const { tenants } = this.changeset
    if (this.#latest.size === 0) return tenants
    return tenants.map((changes) => ({
      ...changes,
      facts: this.factsOf(changes.facts.tenant),
      rows: changes.rows.map((change) => this.latest(change)),
    }))
  }
}

/**
 * Adds to `values` the row's present value of each shipped column that the database stamps on every update, so that it
 * stays as it is.
 */
export function sparingShipped({ table, facts }: RowChange, row: Values, values: Values): Values {
  if (!table.hasTriggers) return values
  const isAtRisk = (at: number): boolean | undefined =>
    values[at] === undefined && table.columns[at]?.isStampedOnUpdate && facts?.task.record.cells[at] !== undefined
  return table.columns.map((_, at) => (isAtRisk(at) ? row[at] : values[at]))
}

/** A write of `values` to the row that holds `row`. */
export function rowWrite(
  change: Insert | Update,
  row: Values,
  values: Values,
): RowUpdate & { change: Insert | Update } {
  return {
    change,
    table: change.table,
    id: real(pick(row, change.table.id)) as (string | null)[],
    values: real(sparingShipped(change, row, values)),
  }
}
