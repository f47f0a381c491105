import type { z } from 'zod'
import { twinProblems } from '../catalog/check.js'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import type { Incoming, Request } from '../engine/request.js'
import { Run, runOperation, tenantsFailed } from '../engine/run.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { inInstallOrder } from '../package/dependencies.js'
import type { addTenantOptions, applyOptions } from './options.js'

export function apply(
  context: Context,
  incoming: Incoming[],
  { rename, transaction: _, ...options }: z.output<typeof applyOptions> & Pick<Request, 'queue'>,
): Promise<Report> {
  return runOperation(context, { intent: { kind: 'apply' }, incoming: inOrder(incoming), renames: rename, ...options })
}

/** Throws what `apply` would throw of the packages, or returns its warnings about them. It looks at no seeded row. */
export async function validateOnSite(
  context: Context,
  incoming: Incoming[],
  strict: boolean | undefined,
): Promise<Problem[]> {
  const run = new Run(context, { intent: { kind: 'apply' }, incoming: inOrder(incoming), strict })
  return context.database.read(async (session) => (await run.survey(session)).warnings)
}

function inOrder(incoming: Incoming[]): Incoming[] {
  const twins = twinProblems(incoming.map(({ definition }) => definition))
  // Two versions of one package, or two owners of one object, leave nothing that could be checked further.
  if (twins.length > 0) throw invalidPackage([...incoming.flatMap(({ problems }) => problems), ...twins])
  return inInstallOrder(incoming.map((one) => ({ ...one.definition, one }))).map(({ one }) => one)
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
  if (report.failures.length > 0 && !report.dryRun) throw tenantsFailed(report)
  return report
}
