import { getOrAdd } from '../../collections.js'
import type { Problem } from '../../errors/problem.js'
import { count, quoted } from '../../errors/wording.js'
import { isJsonObject } from '../../table/json.js'
import { hintOfNull, isSuspect } from '../cleaning.js'
import type { FileRecords } from './reader.js'

const QUOTED_EMPTY = 'every field is quoted, so in a text column an empty one is "" and not null'

/** A warning for each text such as `NULL` in a file, at the first record that has it. */
export function suspectValues(file: string, object: string, { records, lines, isAllQuoted }: FileRecords): Problem[] {
  const found = new Map<string, { record: number; field: string; cells: number }>()
  records.forEach((values, record) => {
    if (!isJsonObject(values)) return
    for (const field in values) {
      const value = values[field]
      if (typeof value === 'string' && (value === '' ? isAllQuoted : isSuspect(value)))
        getOrAdd(found, value, () => ({ record, field, cells: 0 })).cells++
    }
  })
  return [...found].map(([text, { record, field, cells }]) => ({
    code: 'SUSPECT_VALUE',
    file,
    line: lines[record],
    record,
    object,
    field,
    message: `${text === '' ? QUOTED_EMPTY : `${quoted(text)} is read as text`}${cells > 1 ? ` (and in ${count(cells - 1, 'more cell')})` : ''}`,
    hint: `${hintOfNull(text)} If it is meant, nulls: [] says so.`,
  }))
}
