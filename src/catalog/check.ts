import { groupBy } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { didYouMean, quoted } from '../errors/wording.js'
import type { Definition } from '../package/definition.js'
import { checkDependencies, type Dependent } from '../package/dependencies.js'
import { fieldClashes } from '../package/read-objects.js'
import { likelyTypos } from '../package/typos.js'
import { type Catalog, placeOf, type Tables } from './catalog.js'
import { type Compiled, compile } from './compile.js'
import { externalReferences, unresolvedAmong } from './external.js'
import { suspectValues, withWordAsRead } from './file-advice.js'
import { bySlot, identityText, keyOf, quotedKey } from './keys.js'
import { contestedChoices } from './merge-settings.js'
import { RecordIndex } from './record-index.js'
import { similarKeys } from './similar-keys.js'
import { standInTables } from './stand-in-tables.js'

export interface Verdict {
  problems: Problem[]
  warnings: Problem[]
}

export interface Judged {
  definition: Definition
  compiled: Compiled
}

/** The site's other packages, which are known only where there is a database. */
export interface Site {
  /** The other installed packages. */
  installed: readonly Dependent[]
  /** Those of them that seed the same tables. */
  related: readonly Judged[]
  /** The objects that any package has declared. */
  declared: readonly string[]
}

/** Finds all the problems and warnings in packages that were compiled against tables: the database's, or stand-ins. */
export function judge(packages: readonly Judged[], site?: Site): Verdict {
  const definitions = packages.map(({ definition }) => definition)
  const datasets = packages.flatMap(({ compiled }) => compiled.catalog.datasets)
  const dependencies = checkDependencies(definitions, site?.installed)
  const othersOf = (at: number): Judged[] => [...packages.slice(0, at), ...(site?.related ?? [])]
  const problems = packages.flatMap((one, at) => [
    ...one.compiled.problems,
    ...extensionProblems(one.definition, definitions, site),
    ...othersOf(at).flatMap((other) => rivalProblems(one.compiled.catalog, other)),
  ])
  return {
    problems: [...twinProblems(definitions), ...problems, ...dependencies.problems],
    warnings: [
      ...packages.flatMap(({ definition, compiled }, at) => [
        ...likelyTypos(definition),
        ...definition.advice.map((problem) => withWordAsRead(problem, datasets, site !== undefined)),
        ...compiled.catalog.datasets.flatMap((dataset) => suspectValues(dataset, site !== undefined)),
        ...compiled.warnings,
        ...othersOf(at).flatMap((other) => contestedChoices(compiled.catalog, other.compiled.catalog)),
      ]),
      ...dependencies.warnings,
    ],
  }
}

/** The verdict as far as it needs no database, beginning with the `known` problems. */
export function checkWithoutDatabase(definitions: readonly Definition[], known: readonly Problem[]): Verdict {
  const tables: Tables = standInTables(definitions)
  const packages = definitions.map((definition) => ({ definition, compiled: compile(definition, tables) }))
  const verdict = judge(packages)
  const problems = [...known, ...verdict.problems]
  const skipped = packages.flatMap(({ compiled }) => compiled.tableless)
  const catalog = { datasets: packages.flatMap(({ compiled }) => compiled.catalog.datasets) }
  const index = new RecordIndex(catalog.datasets)
  const unread = new Set(
    [...definitions.flatMap(({ datasets }) => datasets.filter(({ isUnread }) => isUnread)), ...skipped].map(
      ({ object }) => object,
    ),
  )
  const dangling = externalReferences(catalog).filter(
    ({ link, key }) =>
      tables.find(link.object)?.declared &&
      !unread.has(link.object) &&
      !index.byKey(index.datasetsOf(link.object), key),
  )
  // A tenant's own rows could satisfy these references. So they are warnings, unless the package is refused anyway.
  const doubts = unresolvedAmong(catalog, dangling)
  return problems.length > 0
    ? { ...verdict, problems: [...problems, ...doubts] }
    : {
        problems,
        warnings: [
          ...verdict.warnings,
          ...doubts,
          ...packages.flatMap(({ compiled }) => similarKeys(compiled.catalog)),
        ],
      }
}

export function twinProblems(definitions: readonly Definition[]): Problem[] {
  return definitions.flatMap((definition, at) => twinsOf(definition, definitions.slice(0, at)))
}

function twinsOf({ id, place, objects }: Definition, earlier: readonly Definition[]): Problem[] {
  if (earlier.some((other) => other.id === id))
    return [
      {
        code: 'INVALID_SHAPE',
        ...place,
        message: `the package ${quoted(id)} is given twice, and one run installs one version of it`,
      },
    ]
  return [...objects.values()].flatMap((object): Problem[] => {
    const rival = earlier.find((other) => other.objects.has(object.name))
    return rival
      ? [
          {
            code: 'OWNED_ELSEWHERE',
            ...object.place,
            message: `the package ${quoted(rival.id)} declares this object too`,
            hint: 'Extend it with objectExtensions instead.',
          },
        ]
      : []
  })
}

/** Without a database, an object may yet be declared by a dependency that is not in the artifact. */
function extensionProblems(
  { extensions, dependencies = {} }: Definition,
  all: readonly Definition[],
  site: Site | undefined,
): Problem[] {
  const objects = groupBy(
    all.flatMap((definition) => [...definition.objects.values()]),
    ({ name }) => name,
  )
  const mayBeElsewhere = !site && Object.keys(dependencies).some((needed) => !all.some(({ id }) => id === needed))
  return [...extensions.values()].flatMap((extension): Problem[] => {
    const [target] = objects.get(extension.name) ?? []
    if (target) return fieldClashes(target, extension)
    const isDeclared = mayBeElsewhere || site?.declared.includes(extension.name)
    const message = 'it extends an object that neither this package nor one of its dependencies declares'
    return isDeclared
      ? []
      : [
          {
            code: 'UNKNOWN_OBJECT',
            ...extension.place,
            message,
            hint: didYouMean(extension.name, [...objects.keys(), ...(site?.declared ?? [])]),
          },
        ]
  })
}

/** The records that another package ships too. Only one package may own a row. */
function rivalProblems({ datasets }: Catalog, other: Judged): Problem[] {
  return datasets.flatMap((dataset) => {
    const rivals = other.compiled.catalog.datasets.filter(
      ({ table, global, dropped }) => table === dataset.table && global === dataset.global && !dropped,
    )
    if (dataset.dropped || dataset.key.length === 0 || rivals.length === 0) return []
    const theirs = new Set(
      rivals.flatMap(({ records }) => records.flatMap((record) => identityText(record, dataset.key, bySlot) ?? [])),
    )
    return dataset.records
      .filter((record) => theirs.has(identityText(record, dataset.key, bySlot) as string))
      .map((record): Problem => {
        const message = `the package ${quoted(other.definition.id)} ships ${quotedKey(keyOf(record))} already`
        return {
          code: 'OWNED_ELSEWHERE',
          ...placeOf(record),
          message,
          hint: 'Reference its row instead of shipping it again.',
        }
      })
  })
}
