import { type Session, typesIn } from '../../database/dialect.js'
import { DatabaseFailure } from '../../database/failure.js'
import { underSavepoint } from '../../database/savepoint.js'
import type { Hazard } from '../../errors/hazard.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted } from '../../errors/wording.js'
import { convert } from '../../package/column-changes.js'
import { columnAt, columnIndex, type Table } from '../../table/table.js'
import type { Evolution, Retyping } from './evolve.js'
import { unbuiltIndexAdvice } from './unique-indexes.js'

/** A count is null where it could not be read. */
export interface Readings {
  fields: FieldReading[]
  /** The objects that are removed. */
  objects: { object: string; rows: number | null }[]
}

export interface FieldReading {
  object: string
  /** Its installed name. */
  field: string
  change: 'removed' | 'suspected' | 'renamed' | 'retyped'
  /** The rows that hold a value. */
  rows: number | null
  /** For a retyped field: the values that don't convert. */
  unconvertible?: number | null
}

export interface SchemaReview {
  readings: Readings
  hazards: Hazard[]
  warnings: Problem[]
}

interface Reader {
  session: Session
  /** Undefined: all of them. */
  tenants: readonly string[] | undefined
  review: SchemaReview
}

/** Reads what the database holds where the schema changes, and names the changes that need confirming. */
export async function reviewSchema(
  session: Session,
  evolutions: readonly Evolution[],
  removed: readonly Table[],
  tenants: readonly string[] | undefined,
): Promise<SchemaReview> {
  const review: SchemaReview = { readings: { fields: [], objects: [] }, hazards: [], warnings: [] }
  const reader = { session, tenants, review }
  for (const evolution of evolutions) {
    await readUntypedChanges(reader, evolution)
    for (const retyping of evolution.retyped) await readRetyping(reader, evolution, retyping)
    review.hazards.push(...renameHazards(evolution))
    review.warnings.push(...(await unbuiltIndexAdvice(session, evolution)))
  }
  for (const table of removed) {
    review.readings.objects.push({
      object: table.label,
      rows: await attempt(reader, table.label, undefined, () =>
        session.dialect.countDeclared(session.query, table, undefined, tenants),
      ),
    })
  }
  return review
}

async function readUntypedChanges(reader: Reader, evolution: Evolution): Promise<void> {
  const { removed, renamed, retyped, suspectedRenames } = evolution.fields
  const changes: [string, FieldReading['change']][] = [
    ...removed
      .filter(({ stored }) => stored)
      .map(({ field }): [string, FieldReading['change']] => [
        field,
        suspectedRenames.some((suspect) => suspect.field === field) ? 'suspected' : 'removed',
      ]),
    ...renamed
      .filter(({ to }) => evolution.object.fields.get(to)?.storage && !retyped.some(({ field }) => field === to))
      .map(({ from }): [string, 'renamed'] => [from, 'renamed']),
  ]
  for (const [field, change] of changes)
    reader.review.readings.fields.push({
      object: evolution.object.name,
      field,
      change,
      rows: await rowsWithValue(reader, evolution, field),
    })
}

function rowsWithValue(reader: Reader, { object, before }: Evolution, field: string): Promise<number | null> {
  return attempt(reader, object.name, field, () =>
    reader.session.dialect.countDeclared(reader.session.query, tableWith(before, field), field, reader.tenants),
  )
}

/** SQLite reads the quoted name of a missing column as a string, so the check cannot be left to the query. */
function tableWith(table: Table | undefined, column: string): Table {
  if (!table || columnIndex(table, column) === undefined)
    throw new DatabaseFailure('rejected', `the ${table ? 'column' : 'table'} is not in the database`)
  return table
}

async function readRetyping(reader: Reader, evolution: Evolution, retyping: Retyping): Promise<void> {
  const { object, field, column, from, to, category, conversion } = retyping
  const rows = await rowsWithValue(reader, evolution, column)
  const losses = conversion
    ? await attempt(reader, object, column, () => countUnconvertible(reader, evolution, retyping))
    : { covered: 0, all: 0 }
  reader.review.readings.fields.push({
    object,
    field: column,
    change: 'retyped',
    rows,
    unconvertible: losses?.covered ?? null,
  })
  if (category === 'destructive') {
    reader.review.hazards.push({
      kind: 'destructive_type_change',
      object,
      field,
      message: `${object}.${field} changes from ${from} to ${to}, which is computed: its column stays, unused`,
    })
    return
  }
  const isAnnounced = evolution.object.fields
    .get(field)
    ?.convertedFrom.some((type) => type === from || `${type}[]` === from)
  if (isAnnounced && losses?.all === 0) return
  const loss = losses?.all
    ? `; ${count(losses.all, 'value')} will not convert, and will be left only in a backup column`
    : ''
  const hint = losses?.all
    ? undefined
    : `If that is intended, give the field convertedFrom: ${quoted(from.replace('[]', ''))}.`
  reader.review.hazards.push({
    kind: 'type_change',
    object,
    field,
    ...(losses?.all && { rows: losses.all }),
    message: `${object}.${field} changes from ${from} to ${to}${loss}`,
    hint,
  })
}

/** A column is converted for all tenants at once, whichever of them the run covers. */
async function countUnconvertible(
  { session, tenants }: Reader,
  { before }: Evolution,
  { column, conversion }: Retyping,
): Promise<{ covered: number; all: number }> {
  const table = tableWith(before, column)
  const covered = tenants && table.tenancy.by !== 'nothing' ? new Set<string | null>(tenants) : undefined
  const losses = { covered: 0, all: 0 }
  for await (const page of session.dialect.scanColumn(
    session.query,
    table,
    columnAt(table, columnIndex(table, column) as number),
  )) {
    for (const [, tenant, value] of page) {
      if (convert(value, conversion ? [conversion] : [], typesIn(session.dialect)) !== null) continue
      losses.all++
      if (!covered || covered.has(tenant)) losses.covered++
    }
  }
  return losses
}

function renameHazards({ fields }: Evolution): Hazard[] {
  return fields.suspectedRenames
    .filter(({ intended }) => !intended)
    .map(({ object, field, candidates }) => ({
      kind: 'suspected_rename',
      object,
      field,
      message: `${object}.${field} is removed while ${candidates.join(', ')} ${candidates.length === 1 ? 'is' : 'are'} added: its values would stay behind in the old column`,
      hint: `If it is a rename, use renamedFrom or --rename ${object}.${field}=${candidates[0]}. If not, list it in removedFields.`,
    }))
}

async function attempt<T>(
  { session, review }: Reader,
  object: string,
  field: string | undefined,
  read: () => Promise<T>,
): Promise<T | null> {
  try {
    return await underSavepoint(session, read)
  } catch (error) {
    if (!(error instanceof DatabaseFailure) || error.kind === 'unavailable') throw error
    const isKnown = review.warnings.some((warning) => warning.object === object && warning.field === field)
    if (!isKnown)
      review.warnings.push({
        code: 'READING_FAILED',
        object,
        field,
        message: `its rows could not be counted: ${error.reason}`,
      })
    return null
  }
}
