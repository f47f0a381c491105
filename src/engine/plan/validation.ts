import { findColumn } from '../../catalog/binding.js'
import type { BoundDataset } from '../../catalog/catalog.js'
import { judge } from '../../catalog/check.js'
import { type ExternalReference, externalReferences, unresolved, unresolvedAmong } from '../../catalog/external.js'
import { chunks, groupBy, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { schemaInUrl } from '../../database/sources.js'
import { invalidPackage, SeedkeepError } from '../../errors/error.js'
import { isAdvice, type Problem } from '../../errors/problem.js'
import { count, didYouMean, quoted } from '../../errors/wording.js'
import { externalName } from '../../merge/facts.js'
import { traceColumn } from '../../package/column-changes.js'
import { type Dataset, isSystemObject } from '../../package/definition.js'
import { isFailedTrial } from '../../package/expression.js'
import { assertTransactional, assertVisible } from '../../schema/site-tables.js'
import { looseName, matchName } from '../../table/names.js'
import { isLimited } from '../../table/table.js'
import { findExternal } from '../batch/external.js'
import type { Request } from '../request.js'
import { rowsAfterSchemaSteps } from '../store/rows.js'
import { adviceOn } from './advice.js'
import { unknownConditionColumns, unknownLabels } from './conditions.js'
import { incompleteMoves, movesTurnedAway, withWayBack } from './moved-records.js'
import type { CoveredPackage } from './packages.js'
import type { Release } from './release.js'
import type { Target } from './target.js'

const TENANTS_PER_LOOKUP = 100

interface Validation {
  session: Session
  target: Target
  tenants: readonly string[]
  /** What a table or column that the database lacks counts as, where it is no error. */
  missingColumns: 'tolerated' | 'pending' | undefined
}

/** Throws with every problem that the covered packages have with this database, or returns the warnings. */
export async function validate(validation: Validation, request: Request): Promise<Problem[]> {
  const { session, target, missingColumns } = validation
  const { packages, related, state } = target
  const installed = state.packages.filter(
    ({ id, uninstalled }) => !uninstalled && !packages.some((one) => one.installed.id === id),
  )
  const verdict = judge(
    packages.map(({ release }) => release),
    { installed, related: related.map(({ release }) => release), declared: state.declared.map(({ name }) => name) },
  )
  // Seedkeep 1.0 took infinities and any cost. Where such an expression is installed, new rows go without its value.
  const excused = packages.flatMap(({ arrival, release }) =>
    arrival ? [] : release.compiled.problems.filter(isFailedTrial),
  )
  const found: Problem[][] = [
    ...packages.map(({ incoming }) => incoming?.problems ?? []),
    verdict.problems.filter((problem) => !excused.includes(problem)).map((problem) => withWayBack(problem, request)),
    renameProblems(target, request),
    movesTurnedAway(target, request),
  ]
  const warnings: Problem[][] = [
    target.evolutions.flatMap((evolution) => evolution.warnings),
    request.incoming.length > 0 ? [...unusedSettings(target), ...target.tables.unusedColumns()] : [],
    tablesOutsideUrl(target),
    adviceOn(target),
    await incompleteMoves(session, target),
    excused.map((problem) => ({ ...problem, code: 'SUSPECT_VALUE' })),
    request.incoming.length > 0 ? verdict.warnings : [],
  ]
  // What becomes of a declared table's values, and whether they break an index, cannot be told from some of its rows.
  for (const { before, steps, newUniqueIndexes } of target.evolutions)
    if (before && (newUniqueIndexes.length > 0 || steps.some(({ step }) => step === 'convertColumn')))
      assertVisible(before)
  for (const one of target.packages) {
    const { compiled, catalog } = one.release
    for (const { table } of catalog.datasets) target.tables.assertReadable(table)
    assertTransactional(catalog.datasets.map(({ table }) => table))
    const tableless = await missingTableProblems(validation, compiled.tableless)
    const references = one.arrival && !request.takesOverFrom ? await referenceProblems(validation, one) : undefined
    found.push(
      idProblems(one.release),
      unknownConditionColumns(one.release, target.tables),
      one.arrival ? unknownLabels(one.release, target.tables) : [],
      tableless.filter(({ code }) => code !== 'OBJECT_SKIPPED'),
      references?.problems ?? [],
    )
    if (one.incoming)
      warnings.push(
        tableless.filter(({ code }) => code === 'OBJECT_SKIPPED'),
        references?.warnings ?? [],
      )
  }
  const [problems, tolerated] = [false, true].map((wanted) =>
    found.flat().filter((problem) => (missingColumns !== undefined && isMissing(problem, target)) === wanted),
  ) as [Problem[], Problem[]]
  if (request.strict) problems.push(...warnings.flat().filter((warning) => !isAdvice(warning)))
  if (problems.length > 0)
    throw invalidPackage([...problems, ...(request.strict ? [] : tolerated), ...target.conflicts])
  if (target.conflicts.length > 0)
    throw new SeedkeepError('SCHEMA_CONFLICT', 'The package does not fit the tables that are there:', {
      problems: target.conflicts,
    })
  return [
    ...tolerated.map((problem) => (missingColumns === 'pending' ? asPending(problem) : problem)),
    ...warnings.flat(),
  ]
}

/** A dataset names a table of the app's, or a column of one, that is not there. */
function isMissing({ code, object = '', field, path, line, message }: Problem, { tables }: Target): boolean {
  const [isInDataset, table] = [line !== undefined || /\bdata\[/.test(path ?? ''), tables.find(object)]
  if (!isInDataset || !object || table?.declared) return false
  if (code === 'UNKNOWN_OBJECT') return message !== IS_A_VIEW
  return code === 'UNKNOWN_COLUMN' && !(table && field !== undefined && typeof findColumn(table, field) === 'number')
}

const IS_A_VIEW = 'it is a view, or a foreign or virtual table, and only tables can be seeded'

function asPending(problem: Problem): Problem {
  return {
    ...problem,
    code: 'PENDING_MIGRATION',
    message: `${problem.message}; apply refuses this until a migration adds it`,
  }
}

async function missingTableProblems({ session, target }: Validation, datasets: readonly Dataset[]): Promise<Problem[]> {
  const isSystem = ({ object }: Dataset): boolean => isSystemObject(object)
  const names = datasets.every(isSystem)
    ? []
    : [...target.state.declared.map(({ name }) => name), ...(await session.dialect.tableNames(session.query))]
  const views = datasets.every(isSystem) ? [] : await session.dialect.viewNames(session.query)
  return datasets.map((authored): Problem => {
    const { object, place, records } = authored
    const candidates = target.tables.candidates(object)
    if (candidates.length > 1)
      return {
        code: 'INVALID_SHAPE',
        ...place,
        message: `it could mean ${candidates.map(quoted).join(' or ')}`,
        hint: "Write the table's exact name.",
      }
    if (isSystem(authored))
      return {
        code: 'OBJECT_SKIPPED',
        ...place,
        message: `skipped ${count(records.length, 'record')}: this database has no such table`,
      }
    if (matchName(object, views, String).length > 0)
      return { code: 'UNKNOWN_OBJECT', ...place, message: IS_A_VIEW, hint: 'Seed the tables that it reads.' }
    return {
      code: 'UNKNOWN_OBJECT',
      ...place,
      message: 'the package declares no such object, and the database has no such table',
      hint: didYouMean(
        object,
        names.filter((name) => !authored.renamedFrom.includes(name)),
      ),
    }
  })
}

function idProblems({ catalog }: Release): Problem[] {
  const hint = 'Give it a primary key or a unique index, or key the dataset by its columns.'
  return catalog.datasets
    .filter(({ table }) => table.id.length === 0)
    .map(({ authored }) => ({
      code: 'MISSING_KEY',
      ...authored.place,
      message: "nothing tells the table's rows apart",
      hint,
    }))
}

function renameProblems({ evolutions, packages, tables }: Target, { renames = [] }: Request): Problem[] {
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
        looseName(traceColumn(from, tables.history(table).changes).name) ===
          looseName(table.columns.find(({ alias }) => alias === to)?.name ?? to))
    )
  }
  const hint =
    'It takes OBJECT.OLD=NEW, where the incoming version removes OLD and adds NEW, or a migration has renamed that column.'
  return renames
    .filter(({ object, from, to }) => packages.length > 0 && !isDone(object, from, to))
    .map(({ object, from, to }) => ({
      code: 'INVALID_RENAME',
      object,
      field: from,
      message: `it cannot be renamed to ${quoted(to)}`,
      hint,
    }))
}

function tablesOutsideUrl({ packages, tables }: Target): Problem[] {
  const { database, schema } = tables.context.settings
  const named = schema === undefined ? schemaInUrl(database) : undefined
  const seeded = named ? packages.flatMap(({ release }) => release.catalog.datasets.map(({ table }) => table)) : []
  return unique(seeded)
    .filter((table) => table.schema !== undefined && table.schema !== named && table.label === table.name)
    .map((table) => ({
      code: 'SETTING_IGNORED',
      object: table.label,
      message: `the URL's schema, ${named}, has no such table, so the one in ${table.schema} is seeded`,
    }))
}

function unusedSettings(target: Target): Problem[] {
  return Object.keys(target.tables.context.settings.tables)
    .filter((name) => target.tables.find(name)?.declared !== false)
    .map((name) => ({
      code: 'UNUSED_SETTING',
      path: `tables.${name}`,
      message: 'the database has no existing table of this name',
      hint: didYouMean(
        name,
        target.tables.facts.map(({ label }) => label),
      ),
    }))
}

const WITHDRAWN_HINT =
  'The release that shipped that record was rolled back. Ship it in a new version, or change the reference.'

/** A reference that resolves for no tenant is the package's fault. One that fails only for some fails those tenants. */
async function referenceProblems(
  { session, target, tenants }: Validation,
  { release, predecessor, incoming }: CoveredPackage,
): Promise<{ problems: Problem[]; warnings: Problem[] }> {
  const { index } = target
  const nameOf = ({ link, key }: ExternalReference): string => externalName(link, key)
  const datasetOf = ({ link, key }: ExternalReference): BoundDataset | undefined =>
    index.byKeyAsOf(link.object, key, release.catalog.order)?.dataset
  // Until the app's migration has renamed a table, its records have no place to be found in.
  const awaited = release.compiled.tableless.flatMap(({ renamedFrom }) => renamedFrom.map(looseName))
  const active = externalReferences(release.catalog).filter(
    ({ record, link }) =>
      record.dataset.authored.env.includes(target.tables.context.settings.env) &&
      !awaited.includes(looseName(link.object)),
  )
  const toDropped = active.filter((reference) => datasetOf(reference)?.dropped)
  const toWithdrawn = incoming?.restores ? [] : toDropped.filter((reference) => datasetOf(reference)?.isWithdrawn)
  const left = groupBy(
    active.filter((reference) => !datasetOf(reference)),
    nameOf,
  )
  // Under a policy, only a tenant's own pass can look.
  for (const [name, [first]] of left) {
    const table = target.tables.find(first?.link.object ?? '')
    if (table && isLimited(table) && target.tables.context.settings.rowSecurity) left.delete(name)
  }
  // These have resolved before, and customers may have renamed their targets since.
  for (const reference of predecessor ? externalReferences(predecessor.catalog) : []) left.delete(nameOf(reference))
  for (const chunk of chunks([null, ...tenants], TENANTS_PER_LOOKUP)) {
    const wanted = [...left.values()].map(([first]) => first as ExternalReference)
    const found = await findExternal(rowsAfterSchemaSteps(session, target), target, wanted, chunk)
    for (const known of found.values()) for (const name of known.keys()) left.delete(name)
  }
  // With no tenant to try, a row that the app makes at sign-up may yet be there for each.
  const mayAppear = ({ link }: ExternalReference): boolean => {
    const table = target.tables.find(link.object)
    return (
      tenants.length === 0 &&
      table !== undefined &&
      !table.declared &&
      table.tenancy.by !== 'nothing' &&
      index.datasetsOf(table.label).length === 0
    )
  }
  const hint = 'This version drops that record, so seeding a new tenant will fail. Ship it, or change the reference.'
  return {
    problems: [
      ...unresolvedAmong(
        release.catalog,
        [...left.values()].flat().filter((reference) => !mayAppear(reference)),
      ),
      ...toWithdrawn.map((reference) => unresolved(reference, WITHDRAWN_HINT)),
    ],
    warnings: toDropped.map((reference) => unresolved(reference, hint)),
  }
}
