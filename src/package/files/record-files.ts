import { isAbsolute, join } from 'node:path'
import type { Problem } from '../../errors/problem.js'
import { isJsonObject, type Json } from '../../table/json.js'
import type { RecordSource } from '../definition.js'
import { FileProblem, readTextFile, unreadable } from './text-file.js'

/** Replaces each dataset's `file` with its records, and returns where they came from, by dataset. */
export async function inlineRecordFiles(
  body: Json | undefined,
  folder: string,
  problems: Problem[],
): Promise<Map<number, RecordSource>> {
  const sources = new Map<number, RecordSource>()
  const datasets = isJsonObject(body) && Array.isArray(body.data) ? body.data : []
  for (const [index, dataset] of datasets.entries()) {
    if (!isJsonObject(dataset) || typeof dataset.file !== 'string' || dataset.records !== undefined) continue
    const file = isAbsolute(dataset.file) ? dataset.file : join(folder, dataset.file)
    try {
      if (!/\.csv$/i.test(file)) throw unreadable(file, 'records are read from .csv files')
      const { readCsv } = await import('./csv.js')
      const { records, lines } = readCsv(file, await readTextFile(file))
      Object.assign(dataset, { records, values: 'text' })
      delete dataset.file
      sources.set(index, { file, lines })
    } catch (error) {
      if (!(error instanceof FileProblem)) throw error
      problems.push(error.problem)
    }
  }
  return sources
}
