import { gunzipSync, gzipSync } from 'node:zlib'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import { count } from '../../errors/wording.js'
import { hasHome, type Owner } from '../../fleet/owner.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import { readersFleetPlan } from '../../fleet/sites/readers-plan.js'
import { queueApply } from '../../fleet/start.js'
import { artifactFrom, parseSent, withAdvice } from '../../http/body.js'
import { STATUS } from '../../http/errors.js'
import { checked, text } from '../../operations/options.js'
import { readersPlan } from '../../site/readers-plan.js'
import { packagesText } from '../../site/wording.js'
import { tryJson } from '../../table/encode.js'
import { type Deed, type Foresight, foresee, gistOf } from '../actions/deed.js'
import { PRESS_FIELDS, press, refusalOf } from '../actions/press.js'
import { formOf } from '../form.js'
import { LABELS } from '../hints.js'
import { Empty, Notice } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { Go, OnWorkers, PREVIEW_LEAD, Preview, type Refused, WORKER_FIELDS } from '../parts/preview.js'
import { Failure } from '../parts/problems.js'
import { reportTitle, versionsIn } from '../parts/report.js'
import { Meanwhile } from '../parts/run-view.js'
import { whatIsHappening } from '../runs.js'
import type { Answer, Frame, Visit } from '../visit.js'
import { tenantsBehind } from './overview.js'

const upgradeForm = z.object({
  ...PRESS_FIELDS,
  ...WORKER_FIELDS,
  /** The package is a file, or what an earlier preview packed, or else what is installed. */
  file: z.instanceof(File).optional(),
  artifact: text.optional(),
  installed: text.optional(),
  mode: z.literal('merge').optional(),
  rename: text.optional(),
  /** In a fleet's form, it lists sites. */
  tenants: text.optional(),
  /** A single tenant's id, whatever characters it has, as JSON. */
  tenant: text.optional(),
})
type Form = z.output<typeof upgradeForm>

/** What a form asks for. */
interface Upgrade {
  form: Form
  /** The package as it was sent. */
  bytes: Buffer | undefined
  sent: ReturnType<typeof parseSent> | undefined
  /** The tenants or sites that it is limited to. */
  named: string[] | undefined
}

export function upgrade(visit: Frame): JSX.Element {
  return <UploadPage visit={visit} form={{}} />
}

function UploadPage({ visit, form, error }: { visit: Frame; form: Form; error?: SeedkeepError }): JSX.Element {
  const lead = 'You see what a package would change before anything is written.'
  return (
    <Page visit={visit} title="Upgrade" section="Upgrade" lead={lead}>
      {error && <Failure error={error} />}
      <form class="card" method="post" action={visit.link('/upgrade/preview')} enctype="multipart/form-data">
        <label class="drop">
          <strong>Drop a package here, or choose it</strong>
          <span class="muted">
            The JSON file from <code>seedkeep build</code>, or an ObjectStack artifact
          </span>
          <input type="file" name="file" accept=".json,application/json" required />
        </label>
        <details open={error !== undefined}>
          <summary>Options</summary>
          <Options visit={visit} form={form} />
        </details>
        <Go>Preview</Go>
      </form>
    </Page>
  )
}

function Options({ visit, form: { tenant, tenants, rename, mode } }: { visit: Frame; form: Form }): JSX.Element {
  return (
    <>
      {tenant === undefined && (
        <label class="field">
          Only these {visit.unit}s
          <input name="tenants" value={tenants} placeholder="acme, globex" />
        </label>
      )}
      <label class="field">
        {LABELS.rename}
        <input name="rename" value={rename} placeholder="contact.phone=mobile, …" />
      </label>
      <label class="check">
        <input type="checkbox" name="mode" value="merge" checked={mode !== undefined} /> {LABELS.merge} from now on,
        where this package says upsert or update
      </label>
    </>
  )
}

function wordsIn(list: string | undefined): string[] | undefined {
  const words = list?.split(',').flatMap((word) => word.trim() || [])
  return words?.length ? words : undefined
}

async function upgradeIn({ maxBodyBytes }: Frame, form: Form): Promise<Upgrade> {
  const { file, artifact, installed, tenant, tenants } = form
  const bytes = file?.size ? Buffer.from(await file.arrayBuffer()) : unpacked(artifact, maxBodyBytes)
  if (!bytes && !installed) throw new SeedkeepError('INVALID_REQUEST', 'Choose a package first.')
  const named = tenant === undefined ? wordsIn(tenants) : [checked(text, tryJson(tenant), 'form.tenant')]
  return { form, bytes, sent: bytes && parseSent(file?.name ?? 'package', bytes), named }
}

/** The server does not keep a package, so it goes back to the browser inside the form that applies it. */
function packed(bytes: Buffer | undefined): string | undefined {
  return bytes && gzipSync(bytes).toString('base64')
}

function unpacked(artifact: string | undefined, maxOutputLength: number): Buffer | undefined {
  try {
    return artifact === undefined ? undefined : gunzipSync(Buffer.from(artifact, 'base64'), { maxOutputLength })
  } catch {
    throw new SeedkeepError('INVALID_REQUEST', 'The package in the form is damaged or too large. Preview it again.')
  }
}

function deedOf({ level, mayManage }: Frame, { form, sent, named }: Upgrade): Deed {
  const packages = sent ? [artifactFrom(sent.value)] : []
  const chosen = { mode: form.mode, rename: wordsIn(form.rename), [level === 'fleet' ? 'sites' : 'tenants']: named }
  return {
    operation: 'apply',
    terms: [gistOf(packages), chosen],
    perform(owner, { onProgress, ...options }) {
      if (!mayManage)
        return owner instanceof Fleet ? readersFleetPlan(owner, packages, chosen) : readersPlan(owner, packages, chosen)
      if (form.how === 'rollout' && !options.dryRun)
        return queueApply(owner, packages, { ...chosen, ...options, canary: form.canary })
      return owner.apply(packages, { ...chosen, ...options, onProgress })
    },
  }
}

export async function preview(visit: Visit<Owner>): Promise<JSX.Element> {
  const form = await formOf(visit, upgradeForm)
  try {
    const upgrade = await upgradeIn(visit, form)
    return await previewPage(visit, upgrade, await foresee(visit.site, deedOf(visit, upgrade)), {})
  } catch (error) {
    // The form may be where to mend it.
    if (!(error instanceof SeedkeepError) || STATUS[error.code] >= 500 || form.installed) throw error
    visit.c.status(STATUS[error.code])
    return <UploadPage visit={visit} form={form} error={error} />
  }
}

export async function apply(visit: Visit<Owner>): Promise<Answer> {
  const form = await formOf(visit, upgradeForm)
  return press(visit, form, async () => {
    const upgrade = await upgradeIn(visit, form)
    const deed = deedOf(visit, upgrade)
    const foresight = await foresee(visit.site, deed)
    const refusal = refusalOf(form, foresight)
    if (refusal) return { page: await previewPage(visit, upgrade, foresight, { refusal, ticket: form.ticket }) }
    return { title: `Upgrade: ${versionsIn(foresight.report)}`, deed, foresight }
  })
}

async function previewPage(
  visit: Visit<Owner>,
  upgrade: Upgrade,
  foresight: Foresight,
  refused: Refused,
): Promise<JSX.Element> {
  const { site, link, unit } = visit
  const { form, bytes, sent } = upgrade
  const { report, due } = foresight
  const buttons = (
    <>
      <Go>{due > 0 ? `Apply to ${count(due, unit)}` : 'Apply'}</Go>
      {due > 1 && (await hasHome(site)) && <OnWorkers due={due}>Roll out on workers</OnWorkers>}
    </>
  )
  const options = bytes && (
    <details class="card">
      <summary>Options</summary>
      <Options visit={visit} form={form} />
      <p>
        <button type="submit" formaction={link('/upgrade/preview')} formnovalidate>
          Preview again
        </button>
      </p>
    </details>
  )
  return (
    <Page visit={visit} title={reportTitle(report)} section="Upgrade" lead={PREVIEW_LEAD}>
      <Preview
        {...refused}
        visit={visit}
        foresight={{ ...foresight, report: withAdvice(report, sent?.advice ?? []) }}
        to={link('/upgrade/apply')}
        values={{ artifact: packed(bytes), installed: form.installed, tenant: form.tenant }}
        buttons={buttons}
        options={options}
      >
        {await reach(visit, upgrade, foresight)}
      </Preview>
    </Page>
  )
}

/** What the counts do not say: whom the run leaves out, what it does not install, and which rollout it gets ahead of. */
async function reach(visit: Visit<Owner>, { bytes, named }: Upgrade, { report }: Foresight): Promise<JSX.Element> {
  const { site, unit } = visit
  const behind = named ? await othersBehind(site, named) : 0
  const isNew = report.packages.some(({ version, installedVersion }) => version !== installedVersion)
  const happening = await whatIsHappening(visit)
  const { last } = happening
  const refused = !bytes && last?.record?.story.isRefused ? last.record : undefined
  return (
    <>
      {!report.changed && report.ok && (
        <Empty title="There is nothing to change">
          {named ? `Each ${unit} that you named has this already.` : `Every ${unit} has this already.`}
          {behind > 0 && ` ${count(behind, `other ${unit}`)} ${behind === 1 ? 'is' : 'are'} behind.`}
        </Empty>
      )}
      {!report.changed && !report.ok && isNew && unit === 'tenant' && (
        <Notice tone="bad" title="This version would not be installed" />
      )}
      {report.changed && named && (
        <Notice tone="plain" title={`This covers only ${count(named.length, unit)}: ${named.join(', ')}`}>
          {isNew && unit === 'tenant' && (
            <p>The version is installed all the same: sign-ups get it, and the others lag.</p>
          )}
        </Notice>
      )}
      {refused && (
        <Notice tone="warn" title={`This does not install ${packagesText(refused.packages)}, which failed`}>
          <p>
            It runs what is installed. To try that version again, <a href={visit.link('/upgrade')}>drop it in</a>.
          </p>
        </Notice>
      )}
      {report.changed && <Meanwhile visit={visit} happening={happening} />}
    </>
  )
}

async function othersBehind(owner: Owner, named: readonly string[]): Promise<number> {
  if (!(owner instanceof Fleet)) return tenantsBehind((await owner.status()).packages, named)
  const sites = (await owner.status()).packages.flatMap(({ sites }) => sites)
  return new Set(sites.flatMap(({ site, state }) => (state === 'current' || named.includes(site) ? [] : site))).size
}
