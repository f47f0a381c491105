import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { keyLabel } from '../../catalog/keys.js'
import { getOrAdd } from '../../collections.js'
import { formatProblem, type Problem } from '../../errors/problem.js'
import { count, figure } from '../../errors/wording.js'
import type { Owner } from '../../fleet/owner.js'
import { type FleetDrift, fleetDrift } from '../../fleet/sites/drift.js'
import { Fleet } from '../../fleet/sites/fleet.js'
import { sitesDriftOptions } from '../../fleet/sites/options.js'
import { text } from '../../operations/options.js'
import { type Drift, type DriftQuery, type DriftRow, type DriftSummary, drift } from '../../operations/queries/drift.js'
import { Site } from '../../site/site.js'
import type { Value } from '../../table/table.js'
import { queryOf } from '../form.js'
import { Badge, Bar, Card, Empty } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { PAGE_SIZE, Pager } from '../parts/pager.js'
import { BlindSpots, UnreadSites } from '../parts/problems.js'
import { Count, Table } from '../parts/table.js'
import { CellValue, markedPair, readablePair } from '../parts/values.js'
import { shareText } from '../share.js'
import { type Frame, tenantLink, type Visit } from '../visit.js'

const SUMMARY_SHOWN = 25

/** With a `key`, it lists the tenants that have changed that record's `column` or, without one, deleted its row. */
const changesQuery = z.object({
  object: text.optional(),
  key: text.optional(),
  column: text.optional(),
  cursor: text.optional(),
})

type Item = Omit<DriftSummary, 'tenants'>
const nameOf = ({ object, key, column }: Item): string => JSON.stringify([object, key, column])

export async function changes(visit: Visit<Owner>): Promise<JSX.Element> {
  const { link } = visit
  const { object, key, column, cursor } = queryOf(visit, changesQuery)
  const item = object !== undefined && key !== undefined ? { key, column: column ?? null } : undefined
  const shipped = new Map<string, Set<Value>>()
  const onItem = (one: Item, value: Value): void => void getOrAdd(shipped, nameOf(one), () => new Set()).add(value)
  const unseen = new Map<string, Problem>()
  const onBlindSpots = (problems: Problem[]): void => {
    for (const problem of problems) unseen.set(formatProblem(problem), problem)
  }
  const found = await readDrift(visit.site, { object, item, cursor, limit: PAGE_SIZE, onItem, onBlindSpots })
  const { tenants, summary, rows, next, failures = [] } = found
  const title = item
    ? `Who has ${column ? `changed ${column} of` : 'deleted'} ${object} ${key}`
    : object
      ? `Changes to ${object}`
      : 'Changes'
  const lead = (
    <>
      What customers have changed{cursor === undefined && `, across ${count(tenants, 'tenant')}`}. A value that many of
      them change may be the wrong default. {object && <a href={link('/changes')}>All changes</a>}
    </>
  )
  return (
    <Page visit={visit} title={title} section="Changes" lead={lead}>
      <UnreadSites visit={visit} failures={failures} />
      <BlindSpots problems={[...unseen.values()]} />
      {rows.length === 0 && unseen.size === 0 && (
        <Empty title="Nothing here is edited or deleted">A tenant's own page also lists what has been held back.</Empty>
      )}
      {summary.length > 0 && <Summary visit={visit} summary={summary} shipped={shipped} tenants={tenants} />}
      {rows.length > 0 && (
        <Card title="Row by row">
          <Table
            label="Row by row"
            head={['tenant', 'record', 'state', 'now']}
            rows={rows.map((row) => cellsOf(visit, row, column))}
          />
        </Card>
      )}
      <Pager visit={visit} path="/changes" query={{ object, key, column }} next={next} />
    </Page>
  )
}

function readDrift(owner: Owner, query: DriftQuery): Promise<Drift & Partial<Pick<FleetDrift, 'failures'>>> {
  return owner instanceof Fleet
    ? Fleet.use(owner, (members) => fleetDrift(members, { ...sitesDriftOptions.parse({}), ...query }))
    : Site.use(owner, (context) => drift(context, query))
}

interface SummaryProps extends Pick<Drift, 'summary' | 'tenants'> {
  visit: Frame
  /** For everything that anyone has changed, what is shipped there. That may differ from tenant to tenant. */
  shipped: ReadonlyMap<string, ReadonlySet<Value>>
}

function Summary({ visit: { link }, summary, shipped, tenants }: SummaryProps): JSX.Element {
  const rows = summary.slice(0, SUMMARY_SHOWN).map((item) => {
    const { object, key, column } = item
    const [value = null, ...others] = shipped.get(nameOf(item)) ?? []
    return [
      <>
        <a class="muted" href={link('/changes', { object })}>
          {object}
        </a>{' '}
        <bdi>{keyLabel(key)}</bdi>
      </>,
      column === null ? <Badge state="deleted" /> : <code>{column}</code>,
      column !== null && (
        <>
          <CellValue value={value} />
          {others.length > 0 && <small>or {count(others.length, 'other value')}, by tenant</small>}
        </>
      ),
      <a href={link('/changes', { object, key: keyLabel(key), column })}>
        <Count amount={item.tenants} />
      </a>,
      <span class="share">
        <Bar parts={[['good', item.tenants]]} total={tenants} />
        {shareText(item.tenants, tenants)}
      </span>,
    ]
  })
  const cut = shipped.size > rows.length && (
    <span class="muted">
      The first {rows.length} of {figure(shipped.size)}. Choose an object to narrow them.
    </span>
  )
  return (
    <Card title="Changed most" aside={cut}>
      <Table label="Changed most" head={['record', 'column', 'shipped', { numbers: 'tenants' }, 'share']} rows={rows} />
    </Card>
  )
}

function cellsOf(visit: Frame, row: DriftRow & { site?: string }, only: string | undefined): Child[] {
  const { site, tenant, object, key, state, cells } = row
  return [
    <a href={tenantLink(visit, site, tenant, { search: `${object} ${keyLabel(key)}` })}>
      {[site, tenant ?? 'global'].filter(Boolean).join(' / ')}
    </a>,
    <>
      <span class="muted">{object}</span> <bdi>{keyLabel(key)}</bdi>
    </>,
    <Badge state={state} />,
    cells
      .filter(({ column }) => column === (only ?? column))
      .map((cell) => (
        <div class="now">
          <code>{cell.column}</code>
          {markedPair(...readablePair(cell))[1]}
        </div>
      )),
  ]
}
