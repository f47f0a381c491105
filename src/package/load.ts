import { dirname } from 'node:path'
import type { Problem } from '../errors/problem.js'
import type { JsonObject } from '../table/json.js'
import type { Package } from './artifact.js'
import type { Definition, Origin } from './definition.js'
import { loadCurrent } from './files/isolated.js'
import { inlineRecordFiles } from './files/record-files.js'
import { FOLDER, type Source } from './files/source-file.js'
import { readArtifact } from './read.js'
import { toJson } from './to-json.js'

/** A package, or the path of its file. */
export type PackageSource = Package | string | object

/** `advice` is about the files that were read. It is kept here because the artifact alone no longer shows it. */
type FileOrigin = Origin & { advice?: Problem[] }

/** Lets a problem that only a database reveals still name the file and line that a loaded package came from. */
const origins = new WeakMap<object, FileOrigin>()

export interface ReadPackage {
  /** Plain JSON, with the record files inlined. */
  artifact: JsonObject
  /** Its packages, each after those that it depends on. */
  definitions: Definition[]
  problems: Problem[]
  recordFiles: string[]
}

export async function readPackage(source: PackageSource): Promise<ReadPackage> {
  if (typeof source === 'string') return readPackageFrom(await loadCurrent(source))
  return read(source, origins.get(source) ?? {}, '.')
}

export function readPackageFrom({ file, value, lines, advice }: Source): Promise<ReadPackage> {
  return read(
    value,
    { file, advice, sources: lines && new Map([...lines].map(([path, lines]) => [path, { file, lines }])) },
    dirname(file),
  )
}

async function read(value: unknown, origin: FileOrigin, folder: string): Promise<ReadPackage> {
  const problems: Problem[] = []
  const artifact = toJson(value, origin.file ? { file: origin.file } : {}, problems)
  const { sources, files, advice } = await inlineRecordFiles(
    artifact,
    (value as { [FOLDER]?: string } | null | undefined)?.[FOLDER] ?? folder,
    problems,
  )
  const complete = {
    ...origin,
    sources: new Map([...(origin.sources ?? []), ...sources]),
    advice: [...(origin.advice ?? []), ...advice],
  }
  problems.push(...complete.advice)
  const definitions = readArtifact(artifact, complete, problems)
  origins.set(artifact as JsonObject, complete)
  return { artifact: artifact as JsonObject, definitions, problems, recordFiles: files }
}
