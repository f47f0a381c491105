import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { count, quoted } from '../errors/wording.js'
import { hintOfNull, isSuspect } from '../package/cleaning.js'
import { placeOfRecord } from '../package/definition.js'
import { looseName } from '../table/names.js'
import { type Column, columnAt } from '../table/table.js'
import type { BoundDataset } from './catalog.js'

// Warnings about how a file was read. They quote its values, so they wait until its table says which are secrets.

const QUOTED_EMPTY = 'every field is quoted, so in a text column an empty one is "" and not null'
const LOOKS_NULL = 'a value that looks like a way to write null'
const LIST_IT = "If it stands for no value, list it in the dataset's nulls."
/** The first word with a letter outside ASCII. */
const WORD = /[a-z]{0,20}\P{ASCII}[a-z\P{ASCII}]{0,19}/iu

/**
 * The field is known to be no secret. Without the database that is known only of a declared table's fields, and of an
 * existing table's key.
 */
function mayQuote({ table, authored }: BoundDataset, field: string, hasDatabase: boolean): boolean {
  const isField = (name: string | undefined): boolean => name !== undefined && looseName(name) === looseName(field)
  const namesField = ({ name, alias }: Column): boolean => isField(name) || isField(alias)
  return table.declared || hasDatabase
    ? !table.secrets.some((column) => namesField(columnAt(table, column)))
    : authored.mode !== 'insert' && authored.key.some(isField)
}

/** A warning for each text such as `NULL` in a record file, at the first record that has it. */
export function suspectValues(dataset: BoundDataset, hasDatabase: boolean): Problem[] {
  const { authored } = dataset
  if (dataset.dropped || !authored.source?.mayHideNulls) return []
  const { isAllQuoted } = authored.source
  const quotable = new Map<string, boolean>()
  const found = new Map<string | undefined, { record: number; field: string; cells: number }>()
  for (const [record, values] of authored.records.entries()) {
    for (const field in values) {
      const value = values[field]
      if (typeof value !== 'string' || !(value === '' ? isAllQuoted : isSuspect(value))) continue
      const isShown = value === '' || getOrAdd(quotable, field, () => mayQuote(dataset, field, hasDatabase))
      getOrAdd(found, isShown ? value : undefined, () => ({ record, field, cells: 0 })).cells++
    }
  }
  return [...found].map(([text, { record, field, cells }]) => {
    const finding = text === '' ? QUOTED_EMPTY : `${text ? quoted(text) : LOOKS_NULL} is read as text`
    return {
      code: 'SUSPECT_VALUE',
      ...placeOfRecord(authored, record),
      field,
      message: cells > 1 ? `${finding} (and in ${count(cells - 1, 'more cell')})` : finding,
      hint: `${text === undefined ? LIST_IT : hintOfNull(text)} If it is meant, nulls: [] says so.`,
    }
  })
}

/** Adds to an `ENCODING_ASSUMED` a word from the file's records, by which the author can tell whether it was read right. */
export function withWordAsRead(problem: Problem, datasets: readonly BoundDataset[], hasDatabase: boolean): Problem {
  if (problem.code !== 'ENCODING_ASSUMED') return problem
  for (const dataset of datasets) {
    const { source, place, records } = dataset.authored
    for (const record of (source ?? place).file === problem.file ? records : []) {
      for (const [field, value] of Object.entries(record)) {
        const word = typeof value === 'string' ? WORD.exec(value)?.[0] : undefined
        if (word && mayQuote(dataset, field, hasDatabase))
          return { ...problem, message: `${problem.message}, which gives ${quoted(word)}` }
      }
    }
  }
  return problem
}
