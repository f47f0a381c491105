import { dirname } from 'node:path'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { Package } from './artifact.js'
import { problemsWithoutDatabase } from './check.js'
import type { Definition } from './definition.js'
import { inlineRecordFiles } from './files/record-files.js'
import { readSourceFile } from './files/source-file.js'
import { type Origin, readDefinition } from './read.js'
import { toJson } from './to-json.js'

/** A package, or the path of its file. */
export type PackageSource = Package | string | object

/** Lets a problem that only a database reveals still name the file and line that a loaded package came from. */
const origins = new WeakMap<object, Origin>()

export interface ReadPackage {
  definition: Definition
  problems: Problem[]
}

/** Reads a package's file and its record files, and throws with every problem that shows without a database. */
export async function loadPackage(path: string): Promise<Package> {
  const { definition, problems } = await readPackage(path)
  const all = problemsWithoutDatabase(definition, problems)
  if (all.length > 0) throw invalidPackage(all)
  return definition.body as unknown as Package
}

export async function readPackage(source: PackageSource): Promise<ReadPackage> {
  const problems: Problem[] = []
  const isPath = typeof source === 'string'
  const origin: Origin = isPath ? { file: source } : (origins.get(source) ?? {})
  const body = toJson(
    isPath ? await readSourceFile(source, 'INVALID_PACKAGE') : source,
    origin.file ? { file: origin.file } : {},
    problems,
  )
  const inlined = await inlineRecordFiles(body, isPath ? dirname(source) : '.', problems)
  const complete = { ...origin, sources: new Map([...(origin.sources ?? []), ...inlined]) }
  const definition = readDefinition(body, complete, problems)
  origins.set(definition.body, complete)
  return { definition, problems }
}
