import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { count } from '../../errors/wording.js'
import { checked, text } from '../../operations/options.js'
import { type NotableRow, notableRows } from '../../operations/queries/notable-rows.js'
import { readStatus } from '../../operations/queries/status.js'
import { notFound } from '../../operations/selection.js'
import { Site } from '../../site/site.js'
import { tryJson } from '../../table/encode.js'
import { type Foresight, foresee } from '../actions/deed.js'
import { type Checked, PRESS_FIELDS, press, refusalOf } from '../actions/press.js'
import {
  doesJust,
  isFutile,
  type RepairName,
  repairOf,
  type Subject,
  seenOf,
  subjectSchema,
  verbOf,
} from '../actions/repairs.js'
import { formOf } from '../form.js'
import type { Query } from '../links.js'
import { Notice } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE } from '../parts/pager.js'
import { Go, PREVIEW_LEAD, Preview, type Refused } from '../parts/preview.js'
import { repairButtons } from '../parts/repair-buttons.js'
import { RowCard, rowName } from '../parts/row-card.js'
import { Meanwhile } from '../parts/run-view.js'
import { whatIsHappening } from '../runs.js'
import { type Answer, tenantLink, type Visit } from '../visit.js'
import { tenantsBehind } from './overview.js'

/** `place` is the query of the page that had the button, which the repair returns to. */
const repairForm = z.object({ ...PRESS_FIELDS, row: text, place: text.optional() })

/** A repair, and its row as it stands now. */
interface Repair {
  name: RepairName
  subject: Subject
  place: string | undefined
  stamp: string
  row: NotableRow | undefined
  /** How many tenants it also brings up to date. */
  upgraded: number
}

/** It is done at once only if the page was up to date, and it does no more than its button says. Otherwise it is previewed. */
export async function repair(visit: Visit, name: RepairName): Promise<Answer> {
  const { site } = visit
  const { row: json, place, ...form } = await formOf(visit, repairForm)
  const sent = checked(subjectSchema, tryJson(json), 'form.row')
  const check = async (): Promise<Checked<Site>> => {
    const repair = await readRepair(site, name, sent, place)
    const { subject, row } = repair
    const isOutdated = sent.seen !== undefined && sent.seen !== subject.seen
    if (row && !isPossible(name, row)) return { page: <GonePage visit={visit} repair={repair} /> }
    const deed = repairOf(name, subject, row)
    const foresight = await foresee(site, deed)
    const isPlain =
      row &&
      (sent.seen || name === 'reseed') &&
      repair.upgraded === 0 &&
      doesJust(name, subject, row, foresight.report as Report)
    const refusal = isOutdated ? 'outdated' : form.gist ? refusalOf(form, foresight) : undefined
    if (!refusal && (isPlain || form.gist)) return { title: titleOf(repair), deed, foresight }
    return { page: await previewPage(visit, repair, foresight, { refusal, ticket: form.ticket }) }
  }
  return press(visit, form, check, (run, more) => `${placeLink(visit, sent, place, { run, ...more })}#result`)
}

async function readRepair(site: Site, name: RepairName, sent: Subject, place: string | undefined): Promise<Repair> {
  const { tenant, record, columns } = sent
  if (!record) return { name, subject: sent, place, stamp: '', row: undefined, upgraded: 0 }
  const { stamp, rows } = await Site.use(site, (context) =>
    notableRows(context, { tenant, record, offset: 0, limit: PAGE_SIZE }),
  )
  const row = rows.find(({ isShipped }) => isShipped) ?? rows[0]
  if (!row) throw notFound(`That ${record.object} is no longer shipped there.`)
  return {
    name,
    subject: { ...sent, seen: seenOf(stamp, row, columns) },
    place,
    stamp,
    row,
    upgraded: await upgradedBy(site, name, row),
  }
}

function isPossible(name: RepairName, { isShipped, hasRow }: NotableRow): boolean {
  return isShipped && hasRow === (name !== 'reseed')
}

/** A repair is an upgrade of its tenant too. To reseed a global row covers all tenants, since theirs may link to it. */
async function upgradedBy(site: Site, name: RepairName, { tenant, package: id, reasons }: NotableRow): Promise<number> {
  if (tenant === null && name !== 'reseed') return 0
  if (tenant !== null && reasons.some(({ needsRun, needsSync }) => needsRun || needsSync)) return 1
  const { packages } = await Site.use(site, (context) => readStatus(context, tenant === null ? undefined : [tenant]))
  return tenantsBehind(packages.filter((one) => one.id === id))
}

function placeLink(visit: Visit, { tenant }: Subject, place: string | undefined, more: Query = {}): string {
  const { id = tenant, kind, search, from, at } = Object.fromEntries(new URLSearchParams(place))
  return tenantLink(visit, undefined, id, { kind, search, from, at, ...more })
}

function titleOf({ name, subject: { tenant, package: id, columns }, row }: Repair): string {
  const what = row
    ? `${columns ? `${columns.join(', ')} of ` : ''}${rowName(row)}`
    : name === 'sync'
      ? 'conditions'
      : id
  return `${verbOf(name, row, columns)}: ${what}${tenant === null ? '' : `, for ${tenant}`}`
}

function RepairPage({ visit, repair, children }: { visit: Visit; repair: Repair; children?: Child }): JSX.Element {
  return (
    <Page visit={visit} title={titleOf(repair)} section="Tenants" lead={PREVIEW_LEAD}>
      {children}
      <a class="button" href={`${placeLink(visit, repair.subject, repair.place)}#result`}>
        Go back, and change nothing
      </a>
    </Page>
  )
}

/** The row as it is now, with the buttons that it has now. */
function FreshRow({ visit, repair: { row, stamp, place } }: { visit: Visit; repair: Repair }): JSX.Element {
  return <>{row && <RowCard row={row} buttons={repairButtons(visit, stamp, row, place)} />}</>
}

function GonePage({ visit, repair }: { visit: Visit; repair: Repair }): JSX.Element {
  visit.c.status(409)
  return (
    <RepairPage visit={visit} repair={repair}>
      <Notice tone="bad" title="Nothing was written: the row has changed since the page that you pressed on." />
      <FreshRow visit={visit} repair={repair} />
    </RepairPage>
  )
}

async function previewPage(visit: Visit, repair: Repair, foresight: Foresight, refused: Refused): Promise<JSX.Element> {
  const { name, subject, place, row, upgraded } = repair
  const { report } = foresight
  const verb = verbOf(name, row, subject.columns)
  const isBlocked = isFutile(name, subject.columns ?? [], row, report as Report)
  const happening = await whatIsHappening(visit)
  const upgrades = row && upgraded > 0
  const whom = subject.tenant === null ? count(upgraded, 'tenant') : 'this tenant'
  const obstacle = obstacleIn(row)
  return (
    <RepairPage visit={visit} repair={repair}>
      <Preview
        {...refused}
        visit={visit}
        foresight={foresight}
        to={visit.link(`/${name}`)}
        values={{ row: JSON.stringify(subject), place }}
        buttons={!isBlocked && <Go>{upgrades ? `${verb}, and upgrade ${whom}` : verb}</Go>}
      >
        {isBlocked && <Notice tone="warn" title={whyNothing(repair)} />}
        {!isBlocked && upgrades && (
          <Notice tone="warn" title={`This also brings ${whom} up to date with ${row.package} ${row.installedVersion}`}>
            <p>
              {subject.tenant !== null && `Its rows are from ${row.version ?? 'no version yet'}. `}The counts below are
              those of the whole run.
            </p>
          </Notice>
        )}
        {!isBlocked && !upgrades && row && !refused.refusal && report.ok && (
          <Notice tone="warn" title="This does not do just what the button says">
            <p>The counts below are those of the whole run.{obstacle && ` A part may have to wait: ${obstacle}.`}</p>
          </Notice>
        )}
        {!isBlocked && (upgrades || subject.tenant === null) && <Meanwhile visit={visit} happening={happening} />}
        {!isBlocked && row && <RowCard row={row} />}
      </Preview>
      {isBlocked && <FreshRow visit={visit} repair={repair} />}
    </RepairPage>
  )
}

function obstacleIn(row: NotableRow | undefined): string | undefined {
  return row?.reasons.find(({ reason }) => ['withdrawn', 'condition', 'key_taken', 'one'].includes(reason))?.message
}

function whyNothing({ name, row }: Repair): string {
  const obstacle = obstacleIn(row)
  if (obstacle) return `It cannot be done yet: ${obstacle}`
  if (name === 'sync') return 'There is nothing to change: the tenant has the rows for the conditions that it meets'
  return 'It would change nothing'
}
