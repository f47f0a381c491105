import type { Place, Problem } from '../errors/problem.js'
import type { Json, JsonObject } from '../table/json.js'
import type { FieldType, Storage } from './field-types.js'
import type { Env, MergeSetting, Mode } from './modes.js'

/** A package once read: extensions folded in, and every default made explicit. */
export interface Definition {
  id: string
  version: string
  objects: Map<string, DeclaredObject>
  /** What it adds to other packages' objects, by their names. */
  extensions: Map<string, DeclaredObject>
  /** Semver ranges, by package id. */
  dependencies?: Record<string, string>
  datasets: Dataset[]
  /** What reading it found that is worth a warning. */
  advice: Problem[]
  /** The package as it is stored: as it was written, with ObjectStack's own spellings translated. */
  body: JsonObject
  /** The package as it was written, where that differs. Seedkeep 1.0 stored this. */
  untranslated?: JsonObject
  place: Place
}

export interface DeclaredObject {
  name: string
  /** It lives in another datasource, and gets no table. */
  external: boolean
  global: boolean
  /** A field that holds the tenant's id too. */
  tenantField?: string
  fields: Map<string, Field>
  /** `unique: 'global'` holds across tenants, and `true` within each. */
  indexes: { fields: string[]; unique: boolean | 'global' }[]
  removedFields: string[]
  /** As they were written. */
  settings: JsonObject
  place: Place
}

export interface Field {
  name: string
  type: FieldType
  multiple: boolean
  /** Absent for a computed field. */
  storage?: Storage
  required: boolean
  reference?: string
  options?: string[]
  default?: Json
  renamedFrom: string[]
  convertedFrom: string[]
  /** Nobody declared it: ObjectStack gives it to every object, and the package uses it. */
  implied?: true
  /** As they were written. */
  settings: JsonObject
}

type OnRemove = 'keep' | 'delete' | { set: JsonObject }

export interface Dataset {
  object: string
  key: string[]
  mode: Mode
  env: Env[]
  /** Empty: every locale. */
  locales: string[]
  scope?: 'tenant' | 'global'
  /** The source of the condition that a tenant must meet to get its records. */
  when?: string
  /** Its records take what they leave out from their versions without a locale. Absent where the author has not said. */
  inherit?: boolean
  applyOn: Map<string, 'create' | 'always'>
  merges: Map<string, MergeSetting>
  /** The author gave no `mode`, or no `onRemove`. */
  hasDefaultMode?: boolean
  hasDefaultOnRemove?: boolean
  renamedFrom: string[]
  renamedColumns: { from: string; to: string }[]
  onRemove: OnRemove
  records: JsonObject[]
  /** Its records are in a file that has not been read. */
  isUnread?: boolean
  spelled: boolean
  decimal?: '.' | ','
  dateOrder?: 'dmy' | 'mdy'
  delimiter?: string
  /** Its position in the package's `data`. */
  index: number
  place: Place
  /** Where the records came from, if not from the package's own file. */
  source?: RecordSource
}

export interface RecordSource {
  file?: string
  lines: number[]
  /** For nested records: where each stands inside its parent. */
  places?: Place[]
  /** It is a record file, and the dataset has not said that text such as `NULL` is meant. */
  mayHideNulls?: boolean
  /** It has quotes around every field, and so no way to tell null from the empty string. */
  isAllQuoted?: boolean
}

/** Where an artifact was read from and, by the path of each list of records, where those came from. */
export interface Origin {
  file?: string
  sources?: Map<string, RecordSource>
}

export const DEFAULT_KEY = 'name'

/** A record's own label, which can key it and is stored in no column. */
export const LABEL = '$key'
export const FORMER_KEYS = '$was'
export const CONDITION = '$when'

export function placeOfRecord({ object, place, source }: Dataset, record: number): Place {
  if (source?.places) return { ...source.places[record], record, object }
  if (source) return { file: source.file, line: source.lines[record], record, object }
  return { ...place, path: `${place.path}.records[${record}]`, record, object }
}

/** ObjectStack's own objects, whose rows are skipped where the database has no table for them. */
export function isSystemObject(name: string): boolean {
  return name.startsWith('sys_')
}
