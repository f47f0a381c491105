import type { Problem } from '../../errors/problem.js'
import type { Json } from '../../table/json.js'
import type { Cleaning } from '../cleaning.js'

export interface FileRecords {
  records: Json[]
  lines: number[]
  /** The lines of the items of the lists inside the records, by paths such as `[2].hints`. */
  innerLines?: Map<string, number[]>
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
  /** The records hold others, whose lines are wanted too. */
  isNested?: boolean
  delimiter?: string
  encoding?: string
  sheet?: string
  formulaGuard?: boolean
}

/** Reads the records of a file in one format. */
export type Reader = (file: string, settings: FileSettings) => Promise<FileRecords>
