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
import { type ChangedField, changedFields } from './field-settings.js'
import { compareFields, type FieldComparison, type RenamedField } from './fields.js'
import { declaredSecrets, type Secret, type SecretSettings, secretsInSettings } from './secrets.js'
import type { Suspect } from './suspects.js'
import { ALL_ROOM, type Room, USUAL_ROOM } from './values.js'

export interface PackageComparison {
  version: { from: string | null; to: string; downgrade: boolean }
  objects: { added: string[]; removed: string[] }
  /** Within the objects that both versions declare. */
  fields: FieldComparison & { changed: ChangedField[] }
  datasets: DatasetComparison
  collections: Record<string, CollectionChange>
}

export interface CompareOptions {
  /** List every changed cell and new record, and not just the first of each dataset. */
  full?: boolean
  /** The `tables` setting. Its `secret` columns are neither compared nor shown. */
  tables?: SecretSettings
}

/** A comparison, and all its suspected renames of records with their places. */
export interface Review {
  comparison: PackageComparison
  suspects: Suspect[]
}

/** What differs between two versions of a package. With no installed version, everything is added. */
export function comparePackageVersions(
  installed: Package | object | null | undefined,
  incoming: Package | object,
  { full, tables }: CompareOptions = {},
): PackageComparison {
  const problems: Problem[] = []
  const read = (artifact: object): Definition =>
    combined(readArtifact(toJson(artifact, {}, problems), {}, problems), manifestOf(artifact))
  const [before, after] = [installed ? read(installed) : undefined, read(incoming)]
  if (problems.length > 0) throw invalidPackage(problems)
  const terms = { secrets: secretsInSettings(tables), room: full ? ALL_ROOM : USUAL_ROOM }
  return reviewDefinitions(before, after, terms).comparison
}

/** `links` are the operator's renames of fields, and `secrets` those that the two versions don't declare themselves. */
export function reviewDefinitions(
  installed: Definition | undefined,
  incoming: Definition,
  { links = [], secrets, room }: { links?: readonly RenamedField[]; secrets: readonly Secret[]; room: Room },
): Review {
  const shared = [...incoming.objects.keys()].filter((name) => installed?.objects.has(name))
  const extended = new Set([...(installed?.extensions.keys() ?? []), ...incoming.extensions.keys()])
  const perObject = [...shared, ...extended].map((name) => {
    const [before, after] = [installed, incoming].map(
      (definition) => definition?.objects.get(name) ?? definition?.extensions.get(name),
    )
    const fields = compareFields(
      [...(before?.fields.values() ?? [])],
      after ?? { name, fields: new Map(), removedFields: [] },
      links,
    )
    // An extension that only adds an index has no fields to show for it.
    const old = before ?? (after && { ...after, fields: new Map(), indexes: [] })
    return { ...fields, changed: old && after ? changedFields(old, after, fields.renamed) : [] }
  })
  const fields: PackageComparison['fields'] = {
    added: perObject.flatMap(({ added }) => added),
    removed: perObject.flatMap(({ removed }) => removed),
    retyped: perObject.flatMap(({ retyped }) => retyped),
    renamed: perObject.flatMap(({ renamed }) => renamed),
    suspectedRenames: perObject.flatMap(({ suspectedRenames }) => suspectedRenames),
    changed: perObject.flatMap(({ changed }) => changed),
  }
  const { datasets, suspects } = compareDatasets(installed, incoming, {
    renames: [...links, ...fields.renamed],
    secrets: [...secrets, ...(installed ? declaredSecrets(installed) : []), ...declaredSecrets(incoming)],
    room,
  })
  const comparison = {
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
    datasets,
    collections: compareCollections(installed?.body ?? {}, incoming.body),
  }
  return { comparison, suspects }
}

export function noDifferences(version: string): PackageComparison {
  return {
    version: { from: version, to: version, downgrade: false },
    objects: { added: [], removed: [] },
    fields: { added: [], removed: [], retyped: [], renamed: [], suspectedRenames: [], changed: [] },
    datasets: { added: [], removed: [], changed: [] },
    collections: {},
  }
}

/** Versions with no number in them have no order. */
export function isLower(version: string, than: string): boolean {
  const [one, other] = [version, than].map((text) => semverParse(text) ?? semverCoerce(text, { loose: true }))
  return Boolean(one && other && one.compare(other) < 0)
}
