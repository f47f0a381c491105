import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import { count } from '../../errors/wording.js'
import { hasHome, type Owner } from '../../fleet/owner.js'
import { queueRollback } from '../../fleet/start.js'
import { STATUS } from '../../http/errors.js'
import { text } from '../../operations/options.js'
import { earlierReleases } from '../../operations/queries/earlier-releases.js'
import { Site } from '../../site/site.js'
import { type Deed, type Foresight, foresee } from '../actions/deed.js'
import { PRESS_FIELDS, press, refusalOf } from '../actions/press.js'
import { formOf, queryOf } from '../form.js'
import { LABELS } from '../hints.js'
import { Empty, Fields } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { Go, OnWorkers, PREVIEW_LEAD, Preview, type Refused, WORKER_FIELDS } from '../parts/preview.js'
import { Failure } from '../parts/problems.js'
import { reportTitle, versionsIn } from '../parts/report.js'
import type { Answer, Visit } from '../visit.js'

const rollbackForm = z.object({ ...PRESS_FIELDS, ...WORKER_FIELDS, package: text, to: text.optional() })
type Form = z.output<typeof rollbackForm>

function deedOf({ package: id, to: given, how, canary }: Form): Deed {
  const to = given?.trim() || undefined
  return {
    operation: 'rollback',
    terms: [id, to],
    perform: (owner, { onProgress, ...options }) =>
      how === 'rollout' && !options.dryRun
        ? queueRollback(owner, id, { ...options, to, canary })
        : owner.rollback(id, { ...options, to, onProgress }),
  }
}

export async function previewRollback(visit: Visit<Owner>): Promise<JSX.Element> {
  const form = queryOf(visit, rollbackForm.pick({ package: true, to: true }))
  try {
    return await previewPage(visit, form, await foresee(visit.site, deedOf(form)), {})
  } catch (error) {
    // Another version may be the way out.
    if (!(error instanceof SeedkeepError) || STATUS[error.code] >= 500) throw error
    visit.c.status(STATUS[error.code])
    return (
      <Page visit={visit} title={`Roll back ${form.package}`} section="Overview">
        {await versionChoice(visit, form)}
        <Failure error={error} />
      </Page>
    )
  }
}

export async function rollBack(visit: Visit<Owner>): Promise<Answer> {
  const form = await formOf(visit, rollbackForm)
  return press(visit, form, async () => {
    const deed = deedOf(form)
    const foresight = await foresee(visit.site, deed)
    const refusal = refusalOf(form, foresight)
    if (refusal) return { page: await previewPage(visit, form, foresight, { refusal, ticket: form.ticket }) }
    return { title: `Rollback: ${versionsIn(foresight.report)}`, deed, foresight }
  })
}

async function previewPage(
  visit: Visit<Owner>,
  form: Form,
  foresight: Foresight,
  refused: Refused,
): Promise<JSX.Element> {
  const { site, link, unit } = visit
  const { report, due } = foresight
  const buttons = (
    <>
      <Go>{due > 0 ? `Roll back ${count(due, unit)}` : 'Roll back'}</Go>
      {due > 1 && (await hasHome(site)) && <OnWorkers due={due}>Do it on workers</OnWorkers>}
    </>
  )
  const lead = `A rollback takes a release back, and keeps what customers have done since. ${PREVIEW_LEAD}`
  return (
    <Page visit={visit} title={`Roll back ${reportTitle(report)}`} section="Overview" lead={lead}>
      {await versionChoice(visit, form)}
      <Preview
        {...refused}
        visit={visit}
        foresight={foresight}
        to={link('/rollback')}
        values={{ package: form.package, to: form.to }}
        buttons={buttons}
      >
        {!report.changed && report.ok && (
          <Empty title="There is nothing to take back">The warning below says why.</Empty>
        )}
      </Preview>
    </Page>
  )
}

/** A site lists the releases that it keeps. A fleet's sites may each keep others, so there a version is typed. */
async function versionChoice({ site, link }: Visit<Owner>, { package: id, to }: Form): Promise<JSX.Element | false> {
  const kept = site instanceof Site ? await Site.use(site, (context) => earlierReleases(context, id)) : undefined
  const isShared = (version: string): boolean => (kept ?? []).filter((one) => one.version === version).length > 1
  return (
    kept?.length !== 0 && (
      <form class="row filters" action={link('/rollback')}>
        <Fields values={{ package: id }} />
        <label for="to">{LABELS.to}</label>
        {kept ? (
          <select id="to" name="to">
            <option value="">before the newest release</option>
            {kept.map(({ id: release, version, digest }) => (
              <option value={release} selected={to === release}>
                {isShared(version) ? `${version} (${digest.slice(0, 8)})` : version}
              </option>
            ))}
          </select>
        ) : (
          <input id="to" name="to" value={to} placeholder="before the newest release" />
        )}
        <button type="submit">Preview</button>
      </form>
    )
  )
}
