import type { RowUpdate } from '../../database/row-writes.js'
import type { RowWrite } from '../../merge/order.js'
import { isSoftDeleted } from '../../table/table.js'
import { rejection } from './rejection.js'
import { byId, findAll, type RowReader } from './store.js'

// A trigger, a rule or a policy can make a write pass over its row without an error. The count of touched rows shows
// that something may be amiss, and the rows themselves whether it is.

type Sent = RowUpdate & RowWrite

const CAUSE = 'a trigger, a rule or a policy passes over it'

/** A row that a trigger has only soft-deleted counts as deleted. */
export async function assertDeleted(reader: RowReader, deletes: readonly Sent[], touched: number): Promise<void> {
  if (isExact(deletes, touched)) return
  const found = await findAll(
    reader,
    deletes.map(({ table, id, change }) => ({ ...byId(table, id), change })),
  )
  const [stayed] = [...found].find(([{ table }, [row = []]]) => !isSoftDeleted(table, row)) ?? []
  if (stayed) throw rejection(stayed.change, `it is not deleted, since ${CAUSE}`)
}

export async function assertUpdated(reader: RowReader, updates: readonly Sent[], touched: number): Promise<void> {
  const written = updates.filter(({ values }) => values.some((value) => value !== undefined))
  if (isExact(written, touched)) return
  const searches = written.map((update) => {
    const { table, id, values } = update
    const idAfter = table.id.map((column, at) => (values[column] === undefined ? (id[at] ?? null) : values[column]))
    return { ...byId(table, idAfter), update }
  })
  const found = await findAll(reader, searches)
  for (const search of searches) {
    const [{ change, values }, [row] = []] = [search.update, found.get(search)]
    const changing = [...values.keys()].filter(
      (column) => values[column] !== undefined && values[column] !== change.row[column],
    )
    const isAsBefore = changing.length > 0 && changing.every((column) => row?.[column] === change.row[column])
    if (!row || isAsBefore) throw rejection(change, `it is not updated, since ${CAUSE}`)
  }
}

function isExact(writes: readonly Sent[], touched: number): boolean {
  const [first] = writes
  if (first && touched > writes.length)
    throw rejection(first.change, 'the write touches other rows too, which have the same id')
  return touched === writes.length
}
