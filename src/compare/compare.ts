import semverCoerce from 'semver/functions/coerce.js'
import semverParse from 'semver/functions/parse.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { Package } from '../package/artifact.js'
import { manifestOf } from '../package/bodies.js'
import type { Definition } from '../package/definition.js'
import { combined } from '../package/extensions.js'
import { readArtifact } from '../package/read.js'
import { toJson } from '../package/to-json.js'
import { type CollectionChange, compareCollections } from './collections.js'
import { compareDatasets, type DatasetComparison } from './datasets.js'
import { compareFields, type FieldComparison, type RenamedField } from './fields.js'

export interface PackageComparison {
  version: { from: string | null; to: string; downgrade: boolean }
  objects: { added: string[]; removed: string[] }
  /** Within the objects that both versions declare. */
  fields: FieldComparison
  datasets: DatasetComparison
  collections: Record<string, CollectionChange>
}

/** What differs between two versions of a package. With no installed version, everything is added. */
export function comparePackageVersions(
  installed: Package | object | null | undefined,
  incoming: Package | object,
): PackageComparison {
  const problems: Problem[] = []
  const read = (artifact: object): Definition =>
    combined(readArtifact(toJson(artifact, {}, problems), {}, problems), manifestOf(artifact))
  const [before, after] = [installed ? read(installed) : undefined, read(incoming)]
  if (problems.length > 0) throw invalidPackage(problems)
  return compareDefinitions(before, after, [])
}

export function compareDefinitions(
  installed: Definition | undefined,
  incoming: Definition,
  links: readonly RenamedField[],
): PackageComparison {
  const shared = [...incoming.objects.keys()].filter((name) => installed?.objects.has(name))
  const extended = new Set([...(installed?.extensions.keys() ?? []), ...incoming.extensions.keys()])
  const perObject = [...shared, ...extended].map((name) => {
    const [before, after] = [installed, incoming].map(
      (definition) => definition?.objects.get(name) ?? definition?.extensions.get(name),
    )
    return compareFields(
      [...(before?.fields.values() ?? [])],
      after ?? { name, fields: new Map(), removedFields: [] },
      links,
    )
  })
  const fields: FieldComparison = {
    added: perObject.flatMap(({ added }) => added),
    removed: perObject.flatMap(({ removed }) => removed),
    retyped: perObject.flatMap(({ retyped }) => retyped),
    renamed: perObject.flatMap(({ renamed }) => renamed),
    suspectedRenames: perObject.flatMap(({ suspectedRenames }) => suspectedRenames),
  }
  return {
    version: {
      from: installed?.version ?? null,
      to: incoming.version,
      downgrade: installed !== undefined && isLower(incoming.version, installed.version),
    },
    objects: {
      added: [...incoming.objects.keys()].filter((name) => !installed?.objects.has(name)),
      removed: [...(installed?.objects.keys() ?? [])].filter((name) => !incoming.objects.has(name)),
    },
    fields,
    datasets: compareDatasets(installed, incoming, [...links, ...fields.renamed]),
    collections: compareCollections(installed?.body ?? {}, incoming.body),
  }
}

export function noDifferences(version: string): PackageComparison {
  return {
    version: { from: version, to: version, downgrade: false },
    objects: { added: [], removed: [] },
    fields: { added: [], removed: [], retyped: [], renamed: [], suspectedRenames: [] },
    datasets: { added: [], removed: [], changed: [] },
    collections: {},
  }
}

/** Versions with no number in them have no order. */
export function isLower(version: string, than: string): boolean {
  const [one, other] = [version, than].map((text) => semverParse(text) ?? semverCoerce(text, { loose: true }))
  return Boolean(one && other && one.compare(other) < 0)
}
