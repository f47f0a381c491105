import { checked } from '../../authoring/load-package.js'
import type { Context } from '../../engine/context.js'
import type { Report } from '../../engine/report/report.js'
import { type Confirmer, type Incoming, type Intent, incomingOf, type Request } from '../../engine/request.js'
import { SeedkeepError } from '../../errors/error.js'
import { apply } from '../../operations/apply.js'
import { withTablesFinished } from '../../operations/finish-tables.js'
import { rollback } from '../../operations/rollback.js'
import { type PackageSource, readPackage } from '../../package/load.js'
import { asReader } from '../../site/readers-plan.js'
import { withCanaryRun } from './report.js'

/** What a run asks of each site. A rollout stores it as JSON. */
export type Order =
  | { operation: 'apply'; options: Omit<Parameters<typeof apply>[2], keyof Turn | 'queue'> }
  | { operation: 'rollback'; options: { to?: string; actor?: string } }

export function isStartUp(order: Order): boolean {
  return order.operation === 'apply' && order.options.ifNewer === true
}

/** What differs from one call on a site to the next. */
export type Turn = Pick<Request, 'dryRun' | 'confirm' | 'clearance' | 'signal' | 'tenants'>

export interface Work {
  order: Order
  incoming: Incoming[]
  /** In a rollback: the packages to take back on a site. */
  withdraws?: (site: string) => string[]
  /** The same for a rollout, whose workers decide site by site: the newest version, and the holdings concerned. */
  withdrawal?: { packages: { id: string; version: string; release: string }[]; holdings: Record<string, string[]> }
  canaryTenants?: string[]
  /** A plan for someone who may only read. */
  isForReader?: boolean
}

/** A confirmer throws it to stop a site's run, which has written nothing. */
export class LeftAlone extends Error {}

/** Throws what shows without a database, which would otherwise fail every site in the same way. */
export async function readOnce(sources: readonly PackageSource[]): Promise<Incoming[]> {
  const incoming: Incoming[] = []
  for (const source of sources) incoming.push(...incomingOf(checked(await readPackage(source))))
  return incoming
}

/** Undefined where the site is left alone. */
export async function perform(work: Work, context: Context, site: string, turn: Turn): Promise<Report | undefined> {
  const { order, incoming, withdraws } = work
  const ids = withdraws?.(site) ?? []
  if (order.operation === 'rollback' && ids.length === 0) return undefined
  const run = (own = context): Promise<Report> =>
    order.operation === 'apply'
      ? apply(own, incoming, { ...order.options, ...turn })
      : rollback(own, ids, { ...order.options, ...turn })
  if (work.isForReader) return asReader(context, run)
  return withTablesFinished(context, turn, run).catch((error: unknown) =>
    error instanceof LeftAlone ? undefined : Promise.reject(error),
  )
}

/** `perform`, for the canary's tenants first. The others follow unless one of those fails. */
export async function carryOut(work: Work, context: Context, site: string, turn: Turn): Promise<Report | undefined> {
  const first = work.canaryTenants && (await perform(work, context, site, { ...turn, tenants: work.canaryTenants }))
  if (first && !first.ok) return first
  const rest = await perform(work, context, site, turn)
  return first && rest ? withCanaryRun(first, rest) : (rest ?? first)
}

/** What a site's run would do, or the report of one that has nothing to write. */
export async function preview(
  work: Work,
  context: Context,
  site: string,
  tenants: string[] | undefined,
): Promise<{ intent?: Intent; report?: Report }> {
  let intent: Intent | undefined
  const confirm: Confirmer = (seen) => {
    intent = seen
    throw new LeftAlone()
  }
  const report = await perform(work, context, site, { confirm, tenants })
  return { intent, report }
}

/** Accepts what the site's preview showed, and nothing more. */
export function accepting(approved: readonly string[] | true): Confirmer {
  const known = new Set(approved === true ? [] : approved)
  return ({ risks, hazards }) => {
    if (approved === true || risks.every((risk) => known.has(risk))) return approved === true
    throw new SeedkeepError(
      'CONFIRMATION_REQUIRED',
      'It has hazards that the preview did not show. Run it again, and confirm.',
      {
        problems: hazards.map(({ message }) => ({ code: 'CONFIRMATION_REQUIRED', message })),
      },
    )
  }
}
