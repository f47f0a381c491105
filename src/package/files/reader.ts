import type { Problem } from '../../errors/problem.js'
import type { Json } from '../../table/json.js'
import type { Cleaning } from '../cleaning.js'

export interface FileRecords {
  records: Json[]
  lines: number[]
  /** The values are spelled as text, for their columns to read. */
  isText?: boolean
  delimiter?: string
  /** It has quotes around every field, and so no way to tell null from the empty string. */
  isAllQuoted?: boolean
  advice?: Problem[]
}

export interface FileSettings extends Cleaning {
  object: string
  /** The header is known by the key's fields. */
  key: string[]
  delimiter?: string
  encoding?: string
  sheet?: string
  formulaGuard?: boolean
}

/** Reads the records of a file in one format. */
export type Reader = (file: string, settings: FileSettings) => Promise<FileRecords>
