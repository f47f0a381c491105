import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import type { Incoming, Request } from '../engine/request.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { packBody } from '../ledger/bodies.js'
import { readSite } from '../ledger/site.js'
import { readStored } from '../package/read.js'

/**
 * Seedkeep 1.0 installed ObjectStack's artifacts untranslated: it dropped `manifest.data`, and stored pointers as text.
 * The same artifact is now an upgrade of that. If the upgrade is refused or needs confirming, start-up must still work,
 * so the site keeps what it has, and is told why.
 */
export async function orAsInstalled(
  context: Context,
  incoming: Incoming[],
  { confirm }: Pick<Request, 'confirm'>,
  run: (incoming: Incoming[]) => Promise<Report>,
): Promise<Report> {
  try {
    return await run(incoming)
  } catch (error) {
    if (!(error instanceof SeedkeepError) || !incoming.some(({ definition }) => definition.untranslated)) throw error
    if (error.code !== 'INVALID_PACKAGE' && (error.code !== 'CONFIRMATION_REQUIRED' || confirm)) throw error
    const { state } = await context.database.read(readSite)
    const installed = incoming.map((one) => {
      const former = untranslated(one)
      return former && state.packages.some(({ digest }) => digest === former.digest) ? former : one
    })
    const kept = installed.filter((one) => !incoming.includes(one)).map(({ definition }) => quoted(definition.id))
    if (kept.length === 0) throw error
    const report = await run(installed)
    const advice = error.problems.map(
      (problem): Problem => ({
        ...problem,
        code: 'SETTING_IGNORED',
        message: `${kept.join(', ')} stays as it was installed, without manifest.data, referenceVia or templates: ${problem.message}`,
      }),
    )
    return { ...report, warnings: [...advice, ...report.warnings] }
  }
}

function untranslated({ definition: { untranslated: body }, problems }: Incoming): Incoming | undefined {
  const others = problems.filter(({ path }) => !path?.startsWith('manifest.data'))
  return body && { definition: readStored(body), problems: others, ...packBody(body) }
}
