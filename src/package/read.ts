import { asList } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'
import type { Place, Problem } from '../errors/problem.js'
import { checkShape } from '../errors/shape.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import { type Dataset, type Definition, placeOfRecord, type RecordSource } from './definition.js'
import { DEFAULT_MODE, ENV_NAMES } from './modes.js'
import { readObjects } from './read-objects.js'
import { datasetSchema, envelopeSchema } from './schemas.js'

const DEFAULT_KEY = 'name'

/** Where a package and its datasets' records were read from. */
export interface Origin {
  file?: string
  sources?: Map<number, RecordSource>
}

/** Reads as much of a package as is well formed, and adds a problem for the rest. Throws if it is no package at all. */
export function readDefinition(body: Json | undefined, origin: Origin, problems: Problem[]): Definition {
  const place = origin.file ? { file: origin.file } : {}
  const envelope = isJsonObject(body) ? checkShape(envelopeSchema, body, place, problems) : undefined
  if (!envelope) {
    const hint = 'A package is an object with a manifest ({ id, version }), and objects or data.'
    problems.push({ code: 'INVALID_PACKAGE', ...place, message: 'this is not a package', hint })
    throw new SeedkeepError('INVALID_PACKAGE', 'The package cannot be read:', { problems })
  }
  const objects = readObjects(envelope.objects ?? [], envelope.objectExtensions ?? [], place, problems)
  const datasets = (envelope.data ?? []).flatMap((input, index) => {
    return readDataset(input, index, { ...place, path: `data[${index}]` }, origin.sources?.get(index), problems) ?? []
  })
  return { ...envelope.manifest, objects, datasets, body: body as JsonObject, ...place }
}

function readDataset(
  input: Json,
  index: number,
  at: Place,
  source: RecordSource | undefined,
  problems: Problem[],
): Dataset | undefined {
  const place = isJsonObject(input) && typeof input.object === 'string' ? { ...at, object: input.object } : at
  const parsed = checkShape(datasetSchema, input, place, problems) ?? wellFormedPart(input)
  if (!parsed) return undefined
  if (isJsonObject(input) && (input.records === undefined) === (input.file === undefined)) {
    problems.push({ code: 'INVALID_SHAPE', ...place, message: 'a dataset needs either records or a file' })
  }
  const dataset: Dataset = {
    object: parsed.object,
    key: asList(parsed.externalId ?? DEFAULT_KEY),
    mode: parsed.mode ?? DEFAULT_MODE,
    env: asList(parsed.env ?? ENV_NAMES),
    locales: asList(parsed.locale),
    scope: parsed.scope,
    applyOn: new Map(
      Object.entries(parsed.columns ?? {}).flatMap(([name, { applyOn }]) =>
        applyOn ? [[name, applyOn] as const] : [],
      ),
    ),
    onRemove: parsed.onRemove ?? 'keep',
    records: [],
    spelled: parsed.values === 'text',
    index,
    place,
    source,
  }
  dataset.records = (parsed.records ?? []).map((record, at) => {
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
