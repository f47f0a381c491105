import { type Key, keyLabel, quotedKey } from '../catalog/keys.js'
import type { DatasetChange } from '../compare/datasets.js'
import { type CellChange, type NewRecord, USUAL_ROOM } from '../compare/values.js'
import { count } from '../errors/wording.js'
import { type DetailLine, valueChange, valueText } from './value-changes.js'

const RECORDS_SHOWN = 10
const VALUES_SHOWN = 12

/** The lines under a dataset: its changed cells, its new records with their values, and the records that it drops. */
export function recordLines({ records, cells, newRecords, omitted }: DatasetChange, full: boolean): DetailLine[] {
  const added = full ? newRecords : newRecords.slice(0, RECORDS_SHOWN)
  const removed = full ? records.removed : records.removed.slice(0, USUAL_ROOM.items)
  return [
    ...cells.flatMap((cell) => cellLines(cell, full)),
    ...notShown(cells.length, omitted.cells, 'changed cell'),
    ...added.map((record) => newRecordLine(record, full)),
    ...notShown(added.length, records.added.length - added.length, 'new record'),
    ...removed.map((key): DetailLine => ({ sign: '-', text: keyText(key, full) })),
    ...notShown(removed.length, records.removed.length - removed.length, 'dropped record'),
  ]
}

function keyText(key: Key, full: boolean): string {
  return full ? JSON.stringify(key) : typeof key === 'string' ? quotedKey(key) : keyLabel(key)
}

function cellLines({ key, column, from, to }: CellChange, full: boolean): DetailLine[] {
  const { summary, lines } = valueChange(from, to, full)
  return [
    { sign: '~', text: `${keyText(key, full)} ${column}:${summary ? ` ${summary}` : ''}` },
    ...lines.map(({ sign, text }) => ({ sign, text: `    ${text}` })),
  ]
}

function newRecordLine({ key, values }: NewRecord, full: boolean): DetailLine {
  const given = Object.entries(values)
  const shown = given
    .slice(0, full ? undefined : VALUES_SHOWN)
    .map(([name, value]) => `${name}: ${valueText(value, full)}`)
  const rest = given.length > shown.length ? [`…and ${count(given.length - shown.length, 'more value')}`] : []
  return { sign: '+', text: `${keyText(key, full)} ${[...shown, ...rest].join(', ')}`.trimEnd() }
}

function notShown(shown: number, amount: number, noun: string): DetailLine[] {
  if (amount === 0) return []
  return [
    { sign: ' ', text: shown > 0 ? `…and ${count(amount, `more ${noun}`)}` : `…${count(amount, noun)}, not shown` },
  ]
}
