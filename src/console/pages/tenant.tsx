import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { figure } from '../../errors/wording.js'
import { text } from '../../operations/options.js'
import { type NotableRows, notableRows, ROW_KINDS } from '../../operations/queries/notable-rows.js'
import { readStatus, type TenantStatus } from '../../operations/queries/status.js'
import { Site } from '../../site/site.js'
import { countsText } from '../../site/wording.js'
import { queryOf } from '../form.js'
import { pairsOf, type Query } from '../links.js'
import { Empty, Fields, Filters, Notice } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, PageLinks } from '../parts/pager.js'
import { BlindSpots, Problems } from '../parts/problems.js'
import { CatchUp, RepairButton, repairButtons } from '../parts/repair-buttons.js'
import { Warnings } from '../parts/report.js'
import { RowCard } from '../parts/row-card.js'
import { Repeated, RunNotice, runTitle } from '../parts/run-view.js'
import { knownRuns } from '../runs.js'
import { type KnownRun, refreshFor, verdictOf } from '../verdict.js'
import { type Frame, tenantLink, type Visit } from '../visit.js'
import { Standing } from './tenants.js'

const position = z.coerce.number().int().min(0)
const rowsQuery = z.object({
  kind: z.enum(ROW_KINDS).optional(),
  search: text.optional(),
  /** How many rows come before this page. */
  from: position.default(0),
  /** After a repair: its run, and where on the page its row was. */
  run: text.optional(),
  at: position.optional(),
})

type PackageStanding = TenantStatus & { id: string; installed: string }

export async function tenant(visit: Visit): Promise<JSX.Element> {
  const { site, link } = visit
  const { id } = queryOf(visit, z.object({ id: text }))
  const run = await repairRun(visit)
  const { packages } = await Site.use(site, (context) => readStatus(context, [id]))
  const standings = packages.flatMap((status) =>
    status.tenants.map((standing) => ({ ...standing, id: status.id, installed: status.version })),
  )
  const lead = (
    <div class="row wide">
      {standings.map((standing) => (
        <span>
          <bdi>{standing.id}</bdi> <Standing standing={standing} installed={standing.installed} />
        </span>
      ))}
      <a href={link('/history', { tenant: id })}>Its history</a>
      <a href={link('/global')}>Global rows</a>
    </div>
  )
  const isUsual = standings.length > 0 && standings.every(({ state }) => state === 'current')
  return (
    <Page visit={visit} title={id} section="Tenants" lead={lead} refresh={run && refreshFor(run, Date.now())}>
      <Troubles visit={visit} tenant={id} standings={standings} />
      {await rows(visit, id, isUsual, run)}
    </Page>
  )
}

export async function globalRows(visit: Visit): Promise<JSX.Element> {
  const run = await repairRun(visit)
  return (
    <Page
      visit={visit}
      title="Global rows"
      section="Tenants"
      lead="The seeded rows that all tenants share."
      refresh={run && refreshFor(run, Date.now())}
    >
      {await rows(visit, null, true, run)}
    </Page>
  )
}

/**
 * The run in the address. It comes from the ledger, so that no link can make it up.
 * Read it first, so that a run which has ended is never shown with the rows of before its end.
 */
async function repairRun(visit: Visit): Promise<KnownRun | undefined> {
  const { run } = queryOf(visit, rowsQuery)
  return run ? (await knownRuns(visit, [run]))[0] : undefined
}

/** Whatever keeps a whole package from the tenant. */
function Troubles(props: { visit: Frame; tenant: string; standings: readonly PackageStanding[] }): JSX.Element {
  const { visit, tenant, standings } = props
  const behind = standings.filter(({ state }) => state === 'failed' || state === 'lagging')
  const errors = new Map(
    behind.flatMap(({ error }) => (error ? [[error.message, { ...error, tenant: undefined }]] : [])),
  )
  const wanted = behind.map(({ id, installed }) => `${id} ${installed}`).join(', ')
  return (
    <>
      {behind.length > 0 && (
        <Notice
          tone={errors.size > 0 ? 'bad' : 'warn'}
          title={errors.size > 0 ? 'Its last run failed' : `No run has brought it up to date with ${wanted} yet`}
        >
          {errors.size > 0 && <Problems problems={[...errors.values()]} />}
          <CatchUp visit={visit} tenant={tenant}>
            Preview bringing it up to date with {wanted}
          </CatchUp>
        </Notice>
      )}
      {standings
        .filter(({ state }) => state === 'purged')
        .map(({ id }) => (
          <Notice tone="warn" title={`The rows of ${id} were purged here, and no more arrive`}>
            {visit.mayManage && (
              <RepairButton visit={visit} name="reseed" subject={{ tenant, package: id }} text="Reseed…" about={id} />
            )}
          </Notice>
        ))}
    </>
  )
}

/** The rows that are not just as shipped. `isUsual`: if there are none, the scope has all that is shipped. */
async function rows(
  visit: Visit,
  tenant: string | null,
  isUsual: boolean,
  run: KnownRun | undefined,
): Promise<JSX.Element> {
  const { kind, search, from, at } = queryOf(visit, rowsQuery)
  const found = await Site.use(visit.site, (context) =>
    notableRows(context, { tenant, kind, search, offset: from, limit: PAGE_SIZE }),
  )
  const { stamp, total, offset } = found
  const link = (query: Query): string => tenantLink(visit, undefined, tenant, { kind, search, ...query })
  const cards: Child[] = found.rows.map((row, index) => {
    const place = new URLSearchParams(pairsOf({ id: tenant, kind, search, from: String(offset), at: String(index) }))
    return <RowCard row={row} buttons={repairButtons(visit, stamp, row, String(place))} />
  })
  const result = <div id="result">{run && <Outcome visit={visit} run={run} />}</div>
  return (
    <>
      {at === undefined && result}
      <BlindSpots problems={found.blindSpots} />
      <Filters
        to={visit.link(tenant === null ? '/global' : '/tenant')}
        search={{ name: 'search', label: 'Find any record by its object or key', value: search }}
      >
        <Fields values={{ id: tenant }} />
      </Filters>
      <Kinds found={found} chosen={kind} link={(kind) => link({ kind })} />
      {at === undefined ? cards : cards.toSpliced(at, 0, result)}
      {total === 0 && (search || kind) && (
        <Empty title="No record matches">
          <a href={link({ kind: null, search: null })}>List all that differ</a>
          {tenant !== null && search && (
            <>
              , or <a href={visit.link('/global', { search })}>look among the global rows</a>
            </>
          )}
          .
        </Empty>
      )}
      {total === 0 && !search && !kind && isUsual && found.blindSpots.length === 0 && (
        <Empty title="Nothing is edited, deleted or held back">Every seeded row here is as it was shipped.</Empty>
      )}
      {total > PAGE_SIZE && (
        <p class="aside">
          Rows {figure(offset + 1)} to {figure(offset + cards.length)} of {figure(total)}.
        </p>
      )}
      <PageLinks
        previous={offset > 0 && link({ from: String(Math.max(0, offset - PAGE_SIZE)) })}
        next={offset + PAGE_SIZE < total && link({ from: String(offset + PAGE_SIZE) })}
      />
    </>
  )
}

function Kinds(props: { found: NotableRows; chosen: string | undefined; link(kind?: string): string }): JSX.Element {
  const { found, chosen, link } = props
  const kinds = ROW_KINDS.filter((kind) => found.counts[kind] > 0)
  const choice = (kind: string | undefined, label: Child): JSX.Element => (
    <a class="button" href={link(kind)} aria-current={kind === chosen ? 'true' : undefined}>
      {label}
    </a>
  )
  return (
    <>
      {kinds.length > 0 && (
        <div class="row kinds">
          {choice(undefined, 'all')}
          {kinds.map((kind) => choice(kind, `${figure(found.counts[kind])} ${kind}`))}
        </div>
      )}
    </>
  )
}

function Outcome({ visit, run }: { visit: Frame; run: KnownRun }): JSX.Element {
  const { id, record, action } = run
  const { isLive } = verdictOf(run, Date.now())
  const warnings = action?.body.report?.warnings ?? []
  return (
    <>
      <Repeated visit={visit} />
      <RunNotice visit={visit} run={run}>
        <p>
          <a href={visit.link('/run', { id })}>{runTitle(run)}</a>
          {!isLive && record && `. Rows: ${countsText(record.totals) || 'none changed'}.`}{' '}
          {record && record.undoneBy.length > 0 && 'It has since been taken back.'}
          {record && record.journaled > 0 && record.undoneBy.length === 0 && visit.mayManage && (
            <a href={visit.link('/undo', { run: id })}>Undo…</a>
          )}
        </p>
      </RunNotice>
      <Warnings visit={visit} warnings={warnings} />
    </>
  )
}
