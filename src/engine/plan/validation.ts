import { judge } from '../../catalog/check.js'
import { type OutsideReference, outsideReferences, unresolved, unresolvedAmong } from '../../catalog/external.js'
import { RecordIndex } from '../../catalog/links.js'
import { chunks, groupBy } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { invalidPackage, SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { count, didYouMean, quoted } from '../../errors/wording.js'
import { traceColumn } from '../../package/column-changes.js'
import type { Dataset } from '../../package/definition.js'
import { isSystemObject } from '../../package/definition.js'
import { assertVisible } from '../../schema/site-tables.js'
import { looseName } from '../../table/names.js'
import { lookUpOutside, outsideName } from '../batch/outside.js'
import type { Rows } from '../batch/rows.js'
import type { Context } from '../context.js'
import type { Request } from '../request.js'
import type { Subject } from './packages.js'
import type { Release } from './release.js'
import type { Prepared } from './target.js'

const TENANTS_PER_LOOKUP = 100

interface Validation {
  session: Session
  context: Context
  prepared: Prepared
  rows: Rows
  tenants: readonly string[]
}

/** Throws with every problem that the covered packages have with this database, or returns the warnings. */
export async function validate(validation: Validation, request: Request): Promise<Problem[]> {
  const { prepared } = validation
  const { subjects, neighbours, state } = prepared
  const installed = state.packages.filter(
    ({ id, uninstalled }) => !uninstalled && !subjects.some((subject) => subject.installed.id === id),
  )
  const verdict = judge(
    subjects.map(({ release }) => release),
    { installed, neighbours, declared: state.declared.map(({ name }) => name) },
  )
  const found: Problem[][] = [
    ...subjects.map(({ incoming }) => incoming?.problems ?? []),
    verdict.problems,
    renameProblems(prepared, request),
  ]
  const warnings: Problem[][] = [
    prepared.evolutions.flatMap((evolution) => evolution.warnings),
    unusedSettings(validation),
    request.incoming.length > 0 ? verdict.warnings : [],
  ]
  for (const subject of prepared.subjects) {
    const { compiled, catalog } = subject.release
    for (const { table } of catalog.feeds) assertVisible(table)
    const homeless = await homelessProblems(validation, compiled.homeless)
    const references =
      subject.arrival && request.intent.kind !== 'adopt' ? await referenceProblems(validation, subject) : undefined
    found.push(
      idProblems(subject.release),
      homeless.filter(({ code }) => code !== 'OBJECT_SKIPPED'),
      references?.problems ?? [],
    )
    if (subject.incoming)
      warnings.push(
        homeless.filter(({ code }) => code === 'OBJECT_SKIPPED'),
        references?.warnings ?? [],
      )
  }
  const [problems, tolerated] = [false, true].map((wanted) =>
    found.flat().filter((problem) => isTolerated(problem, prepared, request) === wanted),
  ) as [Problem[], Problem[]]
  if (request.strict) problems.push(...warnings.flat())
  if (problems.length > 0)
    throw invalidPackage([...problems, ...(request.strict ? [] : tolerated), ...prepared.conflicts])
  if (prepared.conflicts.length > 0)
    throw new SeedkeepError('SCHEMA_CONFLICT', 'The package does not fit the tables that are there:', {
      problems: prepared.conflicts,
    })
  return [
    ...tolerated.map((problem) => (request.intent.kind === 'apply' ? asPending(problem) : problem)),
    ...warnings.flat(),
  ]
}

/**
 * A plan may run ahead of the app's migration, and the versions that adopt takes may be older than the tables.
 * The operations that write no shipped value have no quarrel with a column that is gone.
 */
function isTolerated(
  { code, object, path, line }: Problem,
  { tables }: Prepared,
  { intent, dryRun, strict }: Request,
): boolean {
  const isInDataset = line !== undefined || /\bdata\[/.test(path ?? '')
  const isMissing = isInDataset && (code === 'UNKNOWN_OBJECT' || code === 'UNKNOWN_COLUMN')
  const isExisting = object !== undefined && !tables.find(object)?.declared
  const isLenient =
    intent.kind === 'apply' ? dryRun && !strict : ['adopt', 'purge', 'claim', 'undo'].includes(intent.kind)
  return isMissing && isExisting && Boolean(isLenient)
}

function asPending(problem: Problem): Problem {
  return {
    ...problem,
    code: 'PENDING_MIGRATION',
    message: `${problem.message}; apply refuses this until a migration adds it`,
  }
}

async function homelessProblems({ session, prepared }: Validation, datasets: readonly Dataset[]): Promise<Problem[]> {
  const isSystem = ({ object }: Dataset): boolean => isSystemObject(object)
  const names = datasets.every(isSystem)
    ? []
    : [...prepared.state.declared.map(({ name }) => name), ...(await session.dialect.tableNames(session.query))]
  return datasets.map((dataset): Problem => {
    const { object, place, records } = dataset
    const candidates = prepared.tables.candidates(object)
    if (candidates.length > 1)
      return {
        code: 'INVALID_SHAPE',
        ...place,
        message: `it could mean ${candidates.map(quoted).join(' or ')}`,
        hint: "Write the table's exact name.",
      }
    if (isSystem(dataset))
      return {
        code: 'OBJECT_SKIPPED',
        ...place,
        message: `skipped ${count(records.length, 'record')}: this database has no such table`,
      }
    return {
      code: 'UNKNOWN_OBJECT',
      ...place,
      message: 'the package declares no such object, and the database has no such table',
      hint: didYouMean(
        object,
        names.filter((name) => !dataset.renamedFrom.includes(name)),
      ),
    }
  })
}

function idProblems({ catalog }: Release): Problem[] {
  const hint = 'Give it a primary key or a unique index, or key the dataset by its columns.'
  return catalog.feeds
    .filter(({ table }) => table.id.length === 0)
    .map(({ dataset }) => ({
      code: 'MISSING_KEY',
      ...dataset.place,
      message: "nothing tells the table's rows apart",
      hint,
    }))
}

function renameProblems({ evolutions, subjects, tables }: Prepared, { renames = [] }: Request): Problem[] {
  // The same command must work again once the rename is done, to finish the tenants that failed.
  const isDone = (object: string, from: string, to: string): boolean => {
    const table = tables.find(object)
    const isLinked = evolutions.some(({ fields }) =>
      fields.renamed.some((link) => link.object === object && link.from === from && link.to === to),
    )
    return (
      isLinked ||
      (table !== undefined &&
        from !== to &&
        looseName(traceColumn(from, tables.history(table).changes).name) === looseName(to))
    )
  }
  const hint =
    'It takes OBJECT.OLD=NEW, where the incoming version removes OLD and adds NEW, or a migration has renamed that column.'
  return renames
    .filter(({ object, from, to }) => subjects.length > 0 && !isDone(object, from, to))
    .map(({ object, from, to }) => ({
      code: 'INVALID_RENAME',
      object,
      field: from,
      message: `it cannot be renamed to ${quoted(to)}`,
      hint,
    }))
}

function unusedSettings({ context, prepared }: Validation): Problem[] {
  return Object.keys(context.settings.tables)
    .filter((name) => prepared.tables.find(name)?.declared !== false)
    .map((name) => ({
      code: 'UNUSED_SETTING',
      path: `tables.${name}`,
      message: 'the database has no existing table of this name',
      hint: didYouMean(
        name,
        prepared.tables.facts.map(({ label }) => label),
      ),
    }))
}

/** A reference that resolves for no tenant is the package's fault. One that fails only for some fails those tenants. */
async function referenceProblems(
  { context, prepared, rows, tenants }: Validation,
  { release, outside, predecessor }: Subject,
): Promise<{ problems: Problem[]; warnings: Problem[] }> {
  const feeds = [...prepared.subjects.map((subject) => subject.release), ...prepared.neighbours].flatMap(
    ({ catalog }) => catalog.feeds,
  )
  const index = new RecordIndex(feeds)
  const isDropped = ({ link, key }: OutsideReference): boolean | undefined =>
    index.byAnyKey(link.object, key)?.feed.dropped
  // Until the app's migration has renamed a table, its records have no place to be found in.
  const awaited = release.compiled.homeless.flatMap(({ renamedFrom }) => renamedFrom.map(looseName))
  const active = outside.filter(
    ({ record, link }) =>
      record.feed.dataset.env.includes(context.settings.env) && !awaited.includes(looseName(link.object)),
  )
  const toDropped = active.filter((reference) => isDropped(reference) === true)
  const left = groupBy(
    active.filter((reference) => isDropped(reference) === undefined),
    outsideName,
  )
  // These have resolved before, and customers may have renamed their targets since.
  for (const reference of predecessor ? outsideReferences(predecessor.catalog) : []) left.delete(outsideName(reference))
  for (const chunk of chunks([null, ...tenants], TENANTS_PER_LOOKUP)) {
    const found = await lookUpOutside(
      rows,
      prepared.tables,
      index,
      [...left.values()].map(([first]) => first as OutsideReference),
      chunk,
    )
    for (const known of found.values()) for (const name of known.keys()) left.delete(name)
  }
  // With no tenant to try, a row that the app makes at sign-up may yet be there for each.
  const mayAppear = ({ link }: OutsideReference): boolean => {
    const table = prepared.tables.find(link.object)
    return (
      tenants.length === 0 &&
      table !== undefined &&
      !table.declared &&
      table.tenancy.by !== 'nothing' &&
      index.feedsOf(table.label).length === 0
    )
  }
  const hint = 'This version drops that record, so seeding a new tenant will fail. Ship it, or change the reference.'
  return {
    problems: unresolvedAmong(
      release.catalog,
      [...left.values()].flat().filter((reference) => !mayAppear(reference)),
    ),
    warnings: toDropped.map((reference) => unresolved(reference, hint)),
  }
}
