import { extname, isAbsolute, join } from 'node:path'
import { asList } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { itemsIn, unnested } from '../bodies.js'
import { cleaned } from '../cleaning.js'
import { DEFAULT_KEY, type RecordSource } from '../definition.js'
import { LIMITS } from '../limits.js'
import { hasNested } from '../nested/expand.js'
import { datasetSchema } from '../schemas.js'
import { toJson } from '../to-json.js'
import { assumedEncoding, decode } from './encoding.js'
import { readJsonLines, readJsonRecords } from './json.js'
import type { FileRecords, FileSettings, Reader } from './reader.js'
import { checkHasContent, FileProblem, readBytes, unreadable } from './text-file.js'

const NAME_ENCODING =
  "If that is right, give the dataset encoding: 'windows-1252'. If not, name another, such as 'windows-1250', or save the file as UTF-8."

type TextReader = (file: string, text: string, settings: FileSettings) => FileRecords | Promise<FileRecords>

function ofText(read: TextReader, limit?: number): Reader {
  return async (file, settings) => {
    const { text, isAssumed } = decode(file, await readBytes(file, limit), settings.encoding)
    checkHasContent(file, text)
    const result = await read(file, text, settings)
    return isAssumed ? { ...result, advice: [assumedEncoding(file, NAME_ENCODING, text)] } : result
  }
}

const delimited = ofText(async (file, text, settings) => (await import('./csv.js')).readDelimited(file, text, settings))
const jsonLines = ofText(readJsonLines)
const yaml = ofText(
  async (file, text, settings) => (await import('./yaml.js')).readYamlRecords(file, text, settings),
  LIMITS.yamlBytes,
)

/** Each reader's library is loaded only when a file needs it. */
const READERS = new Map<string, Reader>([
  ['.csv', delimited],
  ['.tsv', delimited],
  ['.txt', delimited],
  ['.json', ofText(readJsonRecords)],
  ['.jsonl', jsonLines],
  ['.ndjson', jsonLines],
  ['.yaml', yaml],
  ['.yml', yaml],
  ['.xlsx', async (file, settings) => (await import('./xlsx.js')).readXlsx(file, await readBytes(file), settings)],
])

export const RECORD_EXTENSIONS = [...READERS.keys()]

/** The settings that say how a file is written. They are used up when it is read. */
const FILE_SETTINGS = {
  delimiter: true,
  encoding: true,
  sheet: true,
  formulaGuard: true,
  nulls: true,
  skipColumns: true,
} as const

const fileSettingsSchema = datasetSchema.pick({ object: true, externalId: true, ...FILE_SETTINGS }).strip()

/** Replaces each dataset's `file` with its records. Returns where they came from, by the dataset's path, and every file named. */
export async function inlineRecordFiles(
  artifact: Json | undefined,
  folder: string,
  problems: Problem[],
): Promise<{ sources: Map<string, RecordSource>; files: string[]; advice: Problem[] }> {
  const advice: Problem[] = []
  const sources = new Map<string, RecordSource>()
  const files: string[] = []
  for (const [path, dataset] of datasetsIn(artifact)) {
    // A dataset with bad settings is reported when it is read.
    const settings = fileSettingsSchema.safeParse(dataset).data
    if (!settings || typeof dataset.file !== 'string' || dataset.records !== undefined) continue
    const file = isAbsolute(dataset.file) ? dataset.file : join(folder, dataset.file)
    files.push(file)
    try {
      const key = asList(settings.externalId ?? DEFAULT_KEY)
      const read = await readRecords(file, { ...settings, key, isNested: hasNested(dataset) }, problems)
      inline(dataset, read)
      advice.push(...(read.advice ?? []))
      const { lines, isAllQuoted } = read
      sources.set(path, { file, lines, isAllQuoted, mayHideNulls: settings.nulls?.length !== 0 })
      for (const [list, lines] of read.innerLines ?? []) sources.set(`${path}.records${list}`, { file, lines })
    } catch (error) {
      if (!(error instanceof FileProblem)) throw error
      if (!problems.some(({ file, message }) => file === error.problem.file && message === error.problem.message))
        problems.push(error.problem)
    }
  }
  return { sources, files, advice }
}

async function readRecords(file: string, settings: FileSettings, problems: Problem[]): Promise<FileRecords> {
  const reader = READERS.get(extname(file).toLowerCase())
  if (!reader) throw unreadable(file, `records are read from ${RECORD_EXTENSIONS.join(', ')} files`)
  const read = await reader(file, settings)
  const records = read.isText ? read.records : ((toJson(read.records, { file }, problems) ?? []) as Json[])
  return { ...read, records: cleaned(records, settings) }
}

/**
 * Puts a file's records into its dataset, and drops the settings on how the file was written. Only a semicolon
 * delimiter stays, as a sign that a point in a number may not be a decimal point.
 */
function inline(dataset: JsonObject, { records, isText, delimiter }: FileRecords): void {
  // Nested records are cleaned later, so they keep the `nulls` that they inherit.
  for (const child of hasNested(dataset) && dataset.nulls ? Object.values(dataset.nested) : [])
    if (isJsonObject(child)) child.nulls ??= dataset.nulls
  for (const setting of ['file', ...Object.keys(FILE_SETTINGS)]) delete dataset[setting]
  Object.assign(dataset, isText && { values: 'text' }, delimiter === ';' && { delimiter }, { records })
}

export function datasetsIn(artifact: Json | undefined, prefix = ''): [string, JsonObject][] {
  if (!isJsonObject(artifact)) return []
  return [
    ...itemsIn(artifact, 'data').flatMap((dataset, at): [string, JsonObject][] =>
      isJsonObject(dataset) ? [[`${prefix}data[${at}]`, dataset]] : [],
    ),
    ...itemsIn(artifact, 'packages').flatMap((entry, at) =>
      isJsonObject(entry) && !prefix ? datasetsIn(unnested(entry), `packages[${at}].manifest.`) : [],
    ),
  ]
}
