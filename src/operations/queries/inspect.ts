import type { ShippedRecord } from '../../catalog/catalog.js'
import type { Session } from '../../database/dialect.js'
import type { Batch, Landing, Share } from '../../engine/batch/batch.js'
import { TenantFailure } from '../../engine/batch/failure.js'
import { unretired } from '../../engine/batch/locate.js'
import { findOutsideTargets } from '../../engine/batch/outside.js'
import { stateOf } from '../../engine/batch/surroundings.js'
import { batchesOf } from '../../engine/batches.js'
import type { Context } from '../../engine/context.js'
import { openBatch } from '../../engine/deliver.js'
import { Assignments } from '../../engine/plan/cohorts.js'
import { type Prepared, prepare } from '../../engine/plan/target.js'
import { type Member, type Roster, readRoster, unknownTenants } from '../../engine/plan/tenants.js'
import { SeedkeepError } from '../../errors/error.js'
import { GLOBAL } from '../../ledger/tables.js'
import { type CellOutcome, decideRow } from '../../merge/row.js'
import { evaluatorAt } from '../../package/expression.js'
import { assertVisible } from '../../schema/site-tables.js'

/** What the operations that only read have in common: the engine's own view of records, entries and rows. */
export class Inspection {
  private constructor(
    readonly session: Session,
    readonly prepared: Prepared,
    readonly roster: Roster,
  ) {}

  static async open(session: Session, context: Context, tenant: string | undefined): Promise<Inspection> {
    const prepared = await prepare(session, context, { intent: { kind: 'apply' }, incoming: [] })
    const hasLedger = prepared.site.format > 0
    const roster = await readRoster(session, prepared.tables, hasLedger, tenant === undefined ? undefined : [tenant])
    if (roster.unknown.length > 0) throw await unknownTenants(session, prepared.tables, hasLedger, roster.unknown)
    return new Inspection(session, prepared, roster)
  }

  /** The tenant that was named, or else the only one, and then the global rows; each only if it can have such records. */
  whoseRecords(wanted: (record: ShippedRecord) => boolean): Member[] {
    const feeds = this.prepared.subjects
      .flatMap(({ release }) => release.catalog.feeds)
      .filter(({ records }) => records.some(wanted))
    const tenants = feeds.some(({ global }) => !global) ? this.roster.tenants : []
    if (tenants.length > 1)
      throw new SeedkeepError(
        'INVALID_REQUEST',
        'There are several tenants: name one, with the tenant option or --tenant.',
      )
    return [...tenants, ...(feeds.some(({ global }) => global) ? [this.roster.global] : [])]
  }

  /** Each member's landings for the wanted records, in the members' order. */
  async *shares(
    members: readonly Member[],
    wanted: (record: ShippedRecord) => boolean,
  ): AsyncGenerator<{ batch: Batch; share: Share; landings: Landing[] }> {
    const { session, prepared, roster } = this
    const assignments = new Assignments(prepared, {
      intent: { kind: 'look', at: wanted },
      healing: [],
      lookAtAll: false,
    })
    const clock = new Date()
    const run = { id: '', clock, evaluate: evaluatorAt(clock), revived: new Set<number>() }
    for (const some of (await batchesOf(session, { assignments, tenants: [...members], enrolling: [] })).busy) {
      const found = new Map<string, { batch: Batch; share: Share }>()
      for (const [assignment, group] of await assignments.group(session, await this.#withOrgs(some))) {
        for (const table of new Set(assignment.tasks.map(({ record }) => record.feed.table))) assertVisible(table)
        const batch = await openBatch(session, run, { prepared, global: roster.global }, assignment, group, {
          dryRun: true,
        })
        await findOutsideTargets(batch)
        for (const share of batch.shares) found.set(share.member.id, { batch, share })
      }
      for (const { batch, share } of some.flatMap(({ id }) => found.get(id) ?? [])) {
        yield { batch, share, landings: [...share.landings.values()].filter(({ task }) => wanted(task.record)) }
      }
    }
  }

  /** A listing of all tenants leaves out their rows in the app's table, which expressions may read. */
  async #withOrgs(members: Member[]): Promise<Member[]> {
    const ids = members.map(({ id }) => id).filter((id) => id !== GLOBAL)
    if (this.roster.isComplete || ids.length === 0) return members
    return [
      ...members.filter(({ id }) => id === GLOBAL),
      ...(await readRoster(this.session, this.prepared.tables, true, ids)).tenants,
    ]
  }
}

/** The shipped cells of a row that is there, as a merge would judge them. Secrets are not among them. */
export function cellsOf(landing: Landing): CellOutcome[] {
  const state = { ...stateOf(landing), row: unretired(landing) }

  try {
    return decideRow(
      state,
      state.row.map(() => 'merge'),
      landing.share.surroundings,
    ).cells.filter(({ shipped }) => shipped !== undefined)
  } catch (error) {
    // The installed version may be what this tenant fails on. Its edits show all the same.
    if (!(error instanceof TenantFailure)) throw error
    return decideRow(state, undefined, landing.share.surroundings).cells.map((cell) => ({
      ...cell,
      shipped: cell.base,
    }))
  }
}
