import { extname, isAbsolute, join } from 'node:path'
import { asList } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { unnested } from '../bodies.js'
import { DEFAULT_KEY, type RecordSource } from '../definition.js'
import { LIMITS } from '../limits.js'
import { datasetSchema } from '../schemas.js'
import { toJson } from '../to-json.js'
import { readJsonLines, readJsonRecords } from './json.js'
import type { FileRecords, FileSettings, Reader } from './reader.js'
import { decodeText, FileProblem, readBytes, unreadable } from './text-file.js'

const textOf = async (file: string, { encoding }: FileSettings, limit?: number): Promise<string> =>
  decodeText(file, await readBytes(file, limit), encoding)
const delimited: Reader = async (file, settings) =>
  (await import('./csv.js')).readDelimited(file, await textOf(file, settings), settings)
const jsonLines: Reader = async (file, settings) => readJsonLines(file, await textOf(file, settings))
const yaml: Reader = async (file, settings) =>
  (await import('./yaml.js')).readYamlRecords(file, await textOf(file, settings, LIMITS.yamlBytes), settings.key)

/** Each reader's library is loaded only when a file needs it. */
const READERS = new Map<string, Reader>([
  ['.csv', delimited],
  ['.tsv', delimited],
  ['.txt', delimited],
  ['.json', async (file, settings) => readJsonRecords(file, await textOf(file, settings), settings.key)],
  ['.jsonl', jsonLines],
  ['.ndjson', jsonLines],
  ['.yaml', yaml],
  ['.yml', yaml],
  ['.xlsx', async (file, settings) => (await import('./xlsx.js')).readXlsx(file, await readBytes(file), settings)],
])

export const RECORD_EXTENSIONS = [...READERS.keys()]

const fileSettingsSchema = datasetSchema
  .pick({ object: true, externalId: true, delimiter: true, encoding: true, sheet: true, formulaGuard: true })
  .strip()

/** Replaces each dataset's `file` with its records. Returns where they came from, by the dataset's path, and every file named. */
export async function inlineRecordFiles(
  artifact: Json | undefined,
  folder: string,
  problems: Problem[],
): Promise<{ sources: Map<string, RecordSource>; files: string[] }> {
  const sources = new Map<string, RecordSource>()
  const files: string[] = []
  for (const [path, dataset] of datasetsIn(artifact)) {
    // A dataset with bad settings is reported when it is read.
    const settings = fileSettingsSchema.safeParse(dataset).data
    if (!settings || typeof dataset.file !== 'string' || dataset.records !== undefined) continue
    const file = isAbsolute(dataset.file) ? dataset.file : join(folder, dataset.file)
    files.push(file)
    try {
      const reader = READERS.get(extname(file).toLowerCase())
      if (!reader) throw unreadable(file, `records are read from ${RECORD_EXTENSIONS.join(', ')} files`)
      const read = await reader(file, { ...settings, key: asList(settings.externalId ?? DEFAULT_KEY) })
      inline(
        dataset,
        read.isText ? read : { ...read, records: (toJson(read.records, { file }, problems) ?? []) as Json[] },
      )
      sources.set(path, { file, lines: read.lines })
    } catch (error) {
      if (!(error instanceof FileProblem)) throw error
      if (!problems.some(({ file, message }) => file === error.problem.file && message === error.problem.message))
        problems.push(error.problem)
    }
  }
  return { sources, files }
}

/** Only a semicolon is kept of how the file was written: it casts doubt on what a point in a number means. */
function inline(dataset: JsonObject, { records, isText, delimiter }: FileRecords): void {
  for (const setting of ['file', 'delimiter', 'encoding', 'sheet', 'formulaGuard']) delete dataset[setting]
  Object.assign(dataset, isText && { values: 'text' }, delimiter === ';' && { delimiter }, { records })
}

export function datasetsIn(artifact: Json | undefined, prefix = ''): [string, JsonObject][] {
  if (!isJsonObject(artifact)) return []
  const list = (name: string): Json[] => (Array.isArray(artifact[name]) ? artifact[name] : [])
  return [
    ...list('data').flatMap((dataset, at): [string, JsonObject][] =>
      isJsonObject(dataset) ? [[`${prefix}data[${at}]`, dataset]] : [],
    ),
    ...list('packages').flatMap((entry, at) =>
      isJsonObject(entry) && !prefix ? datasetsIn(unnested(entry), `packages[${at}].manifest.`) : [],
    ),
  ]
}
