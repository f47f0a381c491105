import type { z } from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import { quoted } from '../../errors/wording.js'
import type { PackageSource } from '../../package/load.js'
import type { Context } from '../context.js'
import type { addTenantOptions, applyOptions } from '../options.js'
import type { Report } from '../report.js'
import { type Incoming, readIncoming } from '../run/request.js'
import { runOperation, tenantsFailed } from '../run/run.js'

export async function readAll(sources: readonly PackageSource[]): Promise<Incoming[]> {
  const incoming: Incoming[] = []
  for (const source of sources) incoming.push(await readIncoming(source))
  return incoming
}

export function assertDistinct(incoming: readonly Incoming[]): void {
  const ids = incoming.map(({ definition }) => definition.id)
  const twice = ids.find((id, at) => ids.indexOf(id) < at)
  if (twice !== undefined)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `The package ${quoted(twice)} is given twice. One run installs one version of it.`,
    )
}

export function apply(
  context: Context,
  incoming: Incoming[],
  { rename, transaction: _, ...options }: z.output<typeof applyOptions>,
): Promise<Report> {
  assertDistinct(incoming)
  return runOperation(context, { intent: { kind: 'apply' }, incoming, renames: rename, ...options })
}

/** Throws where seeding fails: a sign-up must not go on without its rows. */
export async function addTenant(
  context: Context,
  id: string,
  { owner, locale, transaction: _, ...options }: z.output<typeof addTenantOptions>,
): Promise<Report> {
  const report = await runOperation(context, {
    intent: { kind: 'addTenant', owner, locale },
    incoming: [],
    tenants: [id],
    ...options,
  })
  if (!report.ok && !report.dryRun) throw tenantsFailed(report)
  return report
}
