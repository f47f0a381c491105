import { getOrAdd } from '../collections.js'
import { isJsonObject, type Json } from '../table/json.js'
import { looseName } from '../table/names.js'
import { asWritten } from './literal.js'

/** A dataset's settings for what to take out of its records: texts that stand for null, and columns to skip. */
export interface Cleaning {
  nulls?: readonly string[]
  skipColumns?: readonly string[]
}

/** What databases write for null, and spreadsheets for a failed formula. Hardly anyone means these as text. */
const SUSPECT = /^(NULL|null|\\N|\(null\)|<null>|#(N\/A|REF!|VALUE!|DIV\/0!|NAME\?|NUM!|NULL!))$/
const LONGEST_SUSPECT = '#DIV/0!'.length

/** These too stand for null where they don't fit, though `NA` is a fine code for Namibia. */
const PLACEHOLDER = /^(null|n\/?a|nan|nat|none|nil|-+|[–—?.])$/i

export function isSuspect(text: string): boolean {
  return text.length <= LONGEST_SUSPECT && SUSPECT.test(text)
}

/** The way out for a value that was refused, if it looks like a way to write null. */
export function nullsHint(value: Json): string | undefined {
  const text = typeof value === 'string' ? value.trim() : ''
  return isSuspect(text) || PLACEHOLDER.test(text) ? hintOfNull(text) : undefined
}

export function hintOfNull(text: string): string {
  return `If it stands for no value, give the dataset nulls: ${listOf(text)}.`
}

export function skipColumnsHint(name: string): string {
  return `To leave it out, give the dataset skipColumns: ${listOf(name)}.`
}

/** As it is typed in a package: `\N` needs its backslash doubled. */
function listOf(text: string): string {
  return `['${text.replace(/[\\']/g, '\\$&')}']`
}

export function isSkipped(name: string, { skipColumns = [] }: Cleaning): boolean {
  return skipColumns.some((skipped) => looseName(skipped) === looseName(name))
}

/** A number counts by its spelling, so that `-999` is null in a workbook as it is in a CSV file. */
export function isNull(value: Json | undefined, { nulls = [] }: Cleaning): boolean {
  const written = value && asWritten(value)
  return (typeof written === 'string' || typeof written === 'number') && nulls.includes(String(written).trim())
}

/** The records without the skipped columns, and with null for each of the `nulls`. */
export function cleaned(records: Json[], cleaning: Cleaning): Json[] {
  if (!cleaning.nulls?.length && !cleaning.skipColumns?.length) return records
  const skipped = new Map<string, boolean>()
  return records.map((record) =>
    isJsonObject(record)
      ? Object.fromEntries(
          Object.entries(record)
            .filter(([name]) => !getOrAdd(skipped, name, () => isSkipped(name, cleaning)))
            .map(([name, value]) => [name, isNull(value, cleaning) ? null : value]),
        )
      : record,
  )
}
