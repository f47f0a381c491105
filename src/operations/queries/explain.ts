import { type Key, keyOf, shippedText } from '../../catalog/keys.js'
import type { Batch, Landing } from '../../engine/batch/batch.js'
import type { Context } from '../../engine/context.js'
import type { Subject } from '../../engine/plan/packages.js'
import { releaseVersions } from '../../ledger/releases.js'
import { readRuns } from '../../ledger/runs.js'
import type { CellOutcome } from '../../merge/row.js'
import type { Value } from '../../table/table.js'
import { notFound, select } from '../selection.js'
import { cellsOf, Inspection } from './inspect.js'
import { type Reason, reasonsFor } from './reasons.js'

const MASK = '***'

/** One row's story. */
export interface Explanation {
  /** Null for a global row. */
  tenant: string | null
  package: string
  object: string
  key: Key
  /** The row's id, also if it has been deleted. Null if the record has never had a row. */
  id: string | null
  /** `matched`: the row was there before the record, and is the customer's. */
  origin: 'seeded' | 'matched' | null
  installedVersion: string
  /** The version that the tenant is on. */
  version: string | null
  lastWrite: { run: string; at: string; operation: string; version: string | null } | null
  /** In canonical text. `base` and `current` are null where there is no row, and a secret is masked. */
  cells: { column: string; base: Value; current: Value; shipped: Value; edited: boolean }[]
  /** Why the row is not simply what the installed version ships. Empty if it is. */
  reasons: Reason[]
}

export function explain(context: Context, object: string, key: Key, tenant: string | undefined): Promise<Explanation> {
  return context.database.read(async (session) => {
    const inspection = await Inspection.open(session, context, tenant)
    const { includes } = select(inspection.prepared, { object, key })
    for await (const { batch, landings } of inspection.shares(inspection.whoseRecords(includes), includes)) {
      const landing = landings.find(({ task }) => batch.assignment.isActive(task.record.feed)) ?? landings[0]
      if (landing) return explainLanding(batch, landing)
    }
    throw notFound('There are no tenants yet, so the record has no row.')
  })
}

async function explainLanding(batch: Batch, landing: Landing): Promise<Explanation> {
  const {
    task: { record },
    share,
    entry,
  } = landing
  const subject = batch.prepared.subjects.find(({ release }) => release.catalog.feeds.includes(record.feed)) as Subject
  const { id, version } = subject.installed
  const [run] = entry ? await readRuns(batch.session, { id: entry.run, limit: 1 }) : []
  const cells = landing.row && landing.presence !== 'uncertain' ? cellsOf(landing) : undefined
  return {
    tenant: share.among ?? null,
    package: id,
    object: record.feed.dataset.object,
    key: keyOf(record),
    id: entry?.row ?? null,
    origin: entry?.row ? (entry.status === 'matched' ? 'matched' : 'seeded') : null,
    installedVersion: version,
    version: (await releaseVersions(batch.session)).get(share.member.standings.get(id)?.release ?? '') ?? null,
    lastWrite: run
      ? {
          run: run.id,
          at: run.at,
          operation: run.operation,
          version: run.packages.find((known) => known.id === id)?.version ?? null,
        }
      : null,
    cells: describeCells(landing, cells),
    reasons: reasonsFor(batch, subject, landing, cells ?? []),
  }
}

function describeCells(
  { task: { record }, row }: Landing,
  outcomes: readonly CellOutcome[] | undefined,
): Explanation['cells'] {
  const { table } = record.feed
  return table.columns.flatMap(({ name }, column) => {
    const shipped = record.cells[column]
    const outcome = outcomes?.find((cell) => cell.column === column)
    if (shipped === undefined) return []
    if (table.secrets.includes(column))
      return [{ column: name, base: MASK, current: MASK, shipped: MASK, edited: false }]
    if (!outcome)
      return [
        {
          column: name,
          base: null,
          current: outcomes ? (row?.[column] ?? null) : null,
          shipped: shippedText(shipped),
          edited: false,
        },
      ]
    return [
      {
        column: name,
        base: outcome.base,
        current: row?.[column] ?? null,
        shipped: outcome.shipped ?? null,
        edited: outcome.edited,
      },
    ]
  })
}
