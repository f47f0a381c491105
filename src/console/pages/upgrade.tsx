import { gunzipSync, gzipSync } from 'node:zlib'
import { raw } from 'hono/html'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { stream } from 'hono/streaming'
import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { SeedkeepError } from '../../errors/error.js'
import { count, figure } from '../../errors/wording.js'
import { hasHome, type Owner } from '../../fleet/owner.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import { readersFleetPlan } from '../../fleet/sites/readers-plan.js'
import type { FleetReport } from '../../fleet/sites/report.js'
import { fleetTitle } from '../../fleet/sites/wording.js'
import { queueApply } from '../../fleet/start.js'
import { artifactFrom, parseSent, withAdvice } from '../../http/body.js'
import { forCaller } from '../../http/errors.js'
import { type ApplyOptions, type Progress, text } from '../../operations/options.js'
import { readersPlan } from '../../site/readers-plan.js'
import { titleOf } from '../../site/wording.js'
import { Failure } from '../failure.js'
import { formOf } from '../form.js'
import { type Frame, Page, type Visit } from '../layout.js'
import { Bar, Card, Empty, Fields, Notice } from '../parts.js'
import { asShown, Consent, Finished, ReportView } from '../report.js'

const options = { mode: z.literal('merge').optional(), rename: text.optional(), tenants: text.optional() }
const previewForm = z.object({ ...options, file: z.instanceof(File).optional(), installed: text.optional() })
const applyForm = z.object({
  ...options,
  artifact: text.optional(),
  confirm: text.optional(),
  how: z.enum(['apply', 'rollout']),
  canary: z.coerce.number().optional(),
})

const unitOf = ({ level }: Frame): string => (level === 'fleet' ? 'site' : 'tenant')

/** In a fleet's form, the field `tenants` lists sites. */
function optionsOf(
  { level }: Frame,
  { mode, rename, tenants }: z.output<z.ZodObject<typeof options>>,
): Pick<ApplyOptions, 'mode' | 'rename' | 'tenants'> & { sites?: string[] } {
  const list = (words: string | undefined): string[] | undefined =>
    words
      ?.split(',')
      .map((word) => word.trim())
      .filter(Boolean)
  return { mode, rename: list(rename), [level === 'fleet' ? 'sites' : 'tenants']: list(tenants) }
}

export function upgrade(visit: Frame): JSX.Element {
  return (
    <Page
      visit={visit}
      title="Upgrade"
      section="Upgrade"
      lead="You see what a package would change before anything is written."
    >
      <form class="card" method="post" action={visit.link('/upgrade/preview')} enctype="multipart/form-data">
        <label class="drop">
          <strong>Drop a package here, or choose it</strong>
          <span class="muted">
            The JSON file from <code>seedkeep build</code>, or an ObjectStack artifact
          </span>
          <input type="file" name="file" accept=".json,application/json" required />
        </label>
        <details>
          <summary>Options</summary>
          <label class="field">
            Only these {unitOf(visit)}s
            <input name="tenants" placeholder="acme, globex" />
          </label>
          <label class="field">
            Fields that were renamed
            <input name="rename" placeholder="contact.phone=mobile, …" />
          </label>
          <label class="check">
            <input type="checkbox" name="mode" value="merge" /> From now on, keep customers' edits where this package
            says upsert or update
          </label>
        </details>
        <button type="submit" class="primary">
          Preview
        </button>
      </form>
    </Page>
  )
}

/** The server keeps nothing, so the package goes back to the browser inside the form that applies it. */
export async function preview(visit: Visit<Owner>): Promise<JSX.Element> {
  const { site, link, mayManage } = visit
  const { file, installed, ...form } = await formOf(visit, previewForm)
  if (!installed && !file?.size) throw new SeedkeepError('INVALID_REQUEST', 'Choose a package first.')
  const bytes = file && Buffer.from(await file.arrayBuffer())
  const sent = bytes && parseSent(file.name, bytes)
  const artifact = sent ? artifactFrom(sent.value) : []
  const plan = mayManage
    ? await site.apply(artifact, { ...optionsOf(visit, form), dryRun: true })
    : await (site instanceof Fleet
        ? readersFleetPlan(site, artifact, optionsOf(visit, form))
        : readersPlan(site, artifact, optionsOf(visit, form)))
  const report = withAdvice(plan, sent?.advice ?? [])
  const [title, size] = 'sites' in report ? [fleetTitle(report), report.sites.total] : [titleOf(report), report.tenants]
  const mayRollOut = size > 1 && (await hasHome(site))
  return (
    <Page visit={visit} title={title} section="Upgrade" lead="This is a preview: nothing has been written.">
      {!report.changed && report.ok && (
        <Empty title="There is nothing to change">Every {unitOf(visit)} has this already.</Empty>
      )}
      <form method="post" action={link('/upgrade/apply')} enctype="multipart/form-data">
        <Fields values={{ ...form, artifact: bytes && gzipSync(bytes).toString('base64') }} />
        <Consent {...asShown(report)} />
        <ReportView visit={visit} report={report} />
        {report.changed &&
          (mayManage ? (
            <GoAhead size={size} unit={unitOf(visit)} mayRollOut={mayRollOut} />
          ) : (
            <Notice tone="plain" title="You may preview, but not apply" />
          ))}
      </form>
    </Page>
  )
}

function GoAhead({ size, unit, mayRollOut }: { size: number; unit: string; mayRollOut: boolean }): JSX.Element {
  return (
    <div class="row go-ahead">
      {/* Enter in a field presses a form's first button, and must not choose between these two. */}
      <button type="submit" disabled hidden />
      <button type="submit" class="primary" name="how" value="apply">
        {size > 0 ? `Apply to ${count(size, unit)}` : 'Apply'}
      </button>
      {mayRollOut && (
        <>
          <button type="submit" name="how" value="rollout">
            Roll out on workers
          </button>
          <label class="check">
            with a canary of <input type="number" name="canary" min="0" value={Math.ceil(size / 100)} />
          </label>
        </>
      )}
    </div>
  )
}

/** The page is sent as the run goes, and the run goes on if the browser leaves. */
export async function apply(visit: Visit<Owner>): Promise<Response> {
  const { c, site, link, actor, maxBodyBytes } = visit
  const { artifact, confirm, how, canary, ...form } = await formOf(visit, applyForm)
  const packages =
    artifact === undefined ? [] : [artifactFrom(parseSent('package', unpacked(artifact, maxBodyBytes)).value)]
  const request = { ...optionsOf(visit, form), confirm, actor }
  if (how === 'rollout') {
    await queueApply(site, packages, { ...request, canary })
    return c.redirect(link('/'), 303)
  }
  const page = (
    <Page visit={visit} title="Upgrade" section="Upgrade">
      {raw('<!---->')}
    </Page>
  )
  const [top = '', bottom = ''] = String(page).split('<!---->')
  c.header('Content-Type', 'text/html; charset=UTF-8')
  c.header('X-Accel-Buffering', 'no')
  return stream(c, async (body) => {
    const send = (part: JSX.Element | string): void => void body.write(String(part))
    send(top)
    send(<Step unit={unitOf(visit)} />)
    const onProgress = (progress: Progress): void => send(<Step unit={unitOf(visit)} progress={progress} />)
    const running: Promise<Report | FleetReport> = site.apply(packages, { ...request, onProgress })
    c.set('streaming', running)
    const ending = await running.then(
      (report) => <Finished visit={visit} report={report} back={link('/')} />,
      (error: unknown) => (
        <div class="finished">
          <Failure error={forCaller(error)} />
        </div>
      ),
    )
    await body.write(`${ending}${bottom}`)
  })
}

function unpacked(artifact: string, maxOutputLength: number): Buffer {
  try {
    return gunzipSync(Buffer.from(artifact, 'base64'), { maxOutputLength })
  } catch {
    throw new SeedkeepError('INVALID_REQUEST', 'The package in the form is damaged or too large. Preview it again.')
  }
}

/** The style sheet shows only the last one. */
function Step({ unit, progress }: { unit: string; progress?: Progress }): JSX.Element {
  return (
    <div class="step" role="status">
      <Card title={progress ? `${figure(progress.done)} of ${count(progress.total, unit)}` : 'Installing the version…'}>
        <Bar parts={[['good', progress?.done ?? 0]]} total={progress?.total ?? 1} />
        <p class="muted">You can leave this page: the run goes on.</p>
      </Card>
    </div>
  )
}
