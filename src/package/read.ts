import { asList } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import { isAdvice, type Place, type Problem } from '../errors/problem.js'
import { checkShape } from '../errors/shape.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import { type Body, itemsIn, splitArtifact } from './bodies.js'
import { cleaned } from './cleaning.js'
import {
  type Dataset,
  DEFAULT_KEY,
  type Definition,
  type Origin,
  placeOfRecord,
  type RecordSource,
} from './definition.js'
import { inInstallOrder } from './dependencies.js'
import { LIMITS, TOO_MANY_RECORDS } from './limits.js'
import { DEFAULT_MODE, ENV_NAMES } from './modes.js'
import { expandNested } from './nested/expand.js'
import { ignoredSettings } from './objectstack/ignored-settings.js'
import { ignoredInRecords } from './objectstack/ignored-values.js'
import { withManifestData } from './objectstack/manifest-data.js'
import { translateRecords } from './objectstack/record-values.js'
import { readObjects } from './read-objects.js'
import { bundleSchema, collectionsSchema, datasetSchema, envelopeSchema, manifestSchema } from './schemas.js'

/**
 * Reads as much of an artifact as is well formed, and adds a problem for the rest. Throws if it is no package at all.
 * Its packages come each after those that it depends on. Advice is moved from `problems` to the first of them.
 */
export function readArtifact(artifact: Json | undefined, origin: Origin, problems: Problem[]): Definition[] {
  const place = origin.file ? { file: origin.file } : {}
  const nested = isJsonObject(artifact) ? bodiesOf(artifact, place, problems) : []
  const [bodies, flatOrigin] = expandNested(nested, origin, problems)
  const written = bodies.flatMap((body) => readBody(body, flatOrigin, place, problems) ?? [])
  const definitions = written.map((definition) => translateRecords(definition, written, problems))
  for (const one of definitions) problems.push(...ignoredSettings(one, written), ...ignoredInRecords(one, written))
  const found = problems.splice(0)
  for (const problem of found) (isAdvice(problem) ? definitions[0]?.advice : problems)?.push(problem)
  if (definitions.length > 0 && definitions.length === bodies.length) return inInstallOrder(definitions)
  const hint = 'A package is an object with a manifest ({ id, version }), and objects or data.'
  problems.push({ code: 'INVALID_PACKAGE', ...place, message: 'this is not a package', hint })
  throw new SeedkeepError('INVALID_PACKAGE', 'The package cannot be read:', { problems })
}

/** Reads a body that the ledger holds. Nothing in it is translated, since it must mean what it meant when it was installed. */
export function readStored(artifact: JsonObject): Definition {
  const [body] = splitArtifact(artifact, {}, []) as [Body]
  return readBody(body, {}, {}, []) as Definition
}

function bodiesOf(artifact: JsonObject, place: Place, problems: Problem[]): readonly Body[] {
  const schema = itemsIn(artifact, 'packages').length > 0 ? bundleSchema : envelopeSchema
  if (!checkShape<object>(schema, artifact, place, problems)) return []
  return withManifestData(artifact, splitArtifact(artifact, place, problems), place, problems)
}

function readBody(
  { artifact, untranslated, manifestPath, paths }: Body,
  origin: Origin,
  file: Place,
  problems: Problem[],
): Definition | undefined {
  const place = { ...file, path: manifestPath }
  const manifest = checkShape(manifestSchema, artifact.manifest, place, problems)
  const collections =
    manifest &&
    checkShape(
      collectionsSchema,
      { ...(manifestPath !== 'manifest' && (artifact.manifest as object)), ...artifact },
      place,
      problems,
    )
  if (!manifest || !collections) return undefined
  const placed = (name: keyof typeof collections): [Json, Place][] =>
    (collections[name] ?? []).map((item, at) => [item, { ...file, path: paths.get(name)?.[at] }])
  const datasets = placed('data').flatMap(
    ([input, at], index) => readDataset(input, index, at, origin.sources?.get(at.path ?? ''), problems) ?? [],
  )
  return {
    ...manifest,
    ...readObjects(placed('objects'), placed('objectExtensions'), datasets, problems),
    datasets,
    advice: [],
    body: artifact,
    untranslated,
    place,
  }
}

function readDataset(
  input: Json,
  index: number,
  at: Place,
  source: RecordSource | undefined,
  problems: Problem[],
): Dataset | undefined {
  const place = isJsonObject(input) && typeof input.object === 'string' ? { ...at, object: input.object } : at
  // Names that start with an underscore are the stamps that ObjectStack's build leaves.
  const settings = isJsonObject(input)
    ? Object.fromEntries(Object.entries(input).filter(([name]) => !name.startsWith('_')))
    : input
  const parsed = checkShape(datasetSchema, settings, place, problems) ?? wellFormedPart(input)
  if (!parsed) return undefined
  if (isJsonObject(input) && (input.records === undefined) === (input.file === undefined)) {
    problems.push({ code: 'INVALID_SHAPE', ...place, message: 'a dataset needs either records or a file' })
  }
  const isTooLong = (parsed.records?.length ?? 0) > LIMITS.records
  if (isTooLong) problems.push({ code: 'INVALID_SHAPE', ...place, message: TOO_MANY_RECORDS })
  const dataset: Dataset = {
    object: parsed.object,
    key: asList(parsed.externalId ?? DEFAULT_KEY),
    mode: parsed.mode ?? DEFAULT_MODE,
    env: asList(parsed.env ?? ENV_NAMES),
    locales: asList(parsed.locale),
    scope: parsed.scope,
    when: typeof parsed.when === 'object' ? parsed.when.source : parsed.when,
    inherit: parsed.inherit,
    applyOn: new Map(
      Object.entries(parsed.columns ?? {}).flatMap(([name, { applyOn }]) =>
        applyOn ? [[name, applyOn] as const] : [],
      ),
    ),
    merges: new Map(
      Object.entries(parsed.columns ?? {}).flatMap(([name, { merge }]) => (merge ? [[name, merge] as const] : [])),
    ),
    hasDefaultMode: parsed.mode === undefined,
    hasDefaultOnRemove: parsed.onRemove === undefined,
    renamedFrom: asList(parsed.renamedFrom),
    renamedColumns: Object.entries(parsed.columns ?? {}).flatMap(([to, { renamedFrom }]) =>
      asList(renamedFrom).map((from) => ({ from, to })),
    ),
    onRemove: parsed.onRemove ?? 'keep',
    records: [],
    isUnread: parsed.records === undefined || isTooLong,
    spelled: parsed.values === 'text',
    decimal: parsed.decimal,
    dateOrder: parsed.dateOrder,
    delimiter: parsed.delimiter,
    index,
    place,
    source,
  }
  dataset.records = cleaned(isTooLong ? [] : (parsed.records ?? []), parsed).map((record, at) => {
    if (isJsonObject(record)) return record
    problems.push({ code: 'INVALID_SHAPE', ...placeOfRecord(dataset, at), message: 'a record must be an object' })
    return {}
  })
  return dataset
}

/** The dataset without its bad settings, so that its records are checked in the same pass. */
function wellFormedPart(input: Json): ReturnType<typeof datasetSchema.parse> | undefined {
  if (!isJsonObject(input)) return undefined
  const settings = Object.entries(datasetSchema.shape).filter(([name, schema]) => schema.safeParse(input[name]).success)
  return datasetSchema.safeParse(Object.fromEntries(settings.map(([name]) => [name, input[name]]))).data
}
