import { isDeepStrictEqual } from 'node:util'
import { ensure, show } from './failure.js'
import { PARTS, partsIn, textOf } from './parts.js'
import { isMarker } from './tenant.js'

/* What merging inside a cell promises, place by place. */

const COLUMNS = Object.keys(PARTS)
const placesIn = (...parts) => Object.keys(Object.assign({}, ...parts))

/** The noted edits that the row still shows. */
function editsIn(tenant, { name, cells }, column) {
  const parts = partsIn(column, cells[column])
  return tenant.partsOf(name, column).filter(({ place, value }) => parts[place] === value)
}

/** Whether the run was asked to replace the customer's value in this cell. */
export function overwrites({ author }, run, { name, isOwn }, column) {
  const isReverted = run.operation === 'revert' && run.object === 'rules' && (run.columns?.includes(column) ?? true)
  return (
    ['upsert', 'replace'].includes(author.modes.rules) ||
    (isReverted && (isOwn || column === 'is_default' || run.chooses(author.shipped.get(name))))
  )
}

export function checkPartsKept(world, tenant, run) {
  for (const row of run.before.of(tenant.id, 'rules')) {
    const now = run.after.find(tenant.id, row.name)
    const isStranger = row.isOwn && !tenant.remade.has(row.name)
    const isSame = (column) => now.cells[column] === row.cells[column]
    if (now && isStranger)
      ensure([...COLUMNS, 'is_default'].every(isSame), 'own rows are not written', () => `${tenant.id}'s ${row.name}`)
    for (const column of COLUMNS) {
      const lost = editsIn(tenant, row, column).filter((edit) => isLost(world, row, now, column, edit))
      if (lost.length === 0) continue
      const mayGo = now
        ? overwrites(world, run, row, column)
        : run.operation === 'purge' || world.author.modes.rules === 'replace'
      // An undo puts back the whole value that the customer had then.
      ensure(mayGo || run.undone, 'no part lost', () => `${tenant.id}'s ${row.name}.${column} lost ${show(lost)}`)
      for (const edit of lost) edit.wasTaken = true
      if (!run.undone) run.losses.push({ tenant, row, columns: [column], isDeleted: !now })
    }
  }
}

/** A removal stands unless the author has made the same one, and may since have put something new in the place. */
function isLost({ author }, { name }, now, column, { place, value, from, wasTaken }) {
  const held = now && partsIn(column, now.cells[column])[place]
  if (value !== undefined) return isMarker(value) && held !== value
  if (wasTaken || from === undefined || (now && held === undefined)) return false
  return held === from || author.past.every(({ tag, parts }) => tag !== name || parts[column][place])
}

/** What a resolved text has not got of the author's changes is the customer's choice from then on. */
export function noteResolved({ author }, tenant, { chooses, after }) {
  for (const row of after.of(tenant.id, 'rules')) {
    const record = author.shipped.get(row.name)
    if (!chooses(record)) continue
    const [held, edits] = [partsIn('body', row.cells.body), editsIn(tenant, row, 'body')]
    if (!edits.some(({ place, from }) => from !== record.parts.body[place])) continue
    for (const place of PARTS.body.places)
      if (held[place] !== record.parts.body[place] && !edits.some((edit) => edit.place === place))
        tenant
          .partsOf(row.name, 'body')
          .push({ place, value: held[place], from: record.parts.body[place], wasTaken: true })
  }
}

/** Each place holds the customer's edit or what is shipped. Only a text in which both changed one line may lag. */
export function checkPartsArrive(world, tenant, { tag, parts }, row, run) {
  for (const column of COLUMNS) {
    const [held, shipped] = [partsIn(column, row.cells[column]), parts[column]]
    const isReverted = run.operation === 'revert' && run.done.includes(tenant) && overwrites(world, run, row, column)
    const edits = isReverted && world.author.modes.rules === 'merge' ? [] : editsIn(tenant, row, column)
    if (column === 'body' && edits.some(({ place, from }) => from !== shipped[place])) continue
    // The other modes merge nothing, and the run that takes a tenant back leaves its edits even there.
    if (edits.length > 0 && world.author.modes.rules !== 'merge') continue
    const isRight = (place) => held[place] === shipped[place] || edits.some((edit) => edit.place === place)
    const isWellFormed = isDeepStrictEqual(
      ...[row.cells[column], textOf(column, held)].map((text) => shapeOf(column, text)),
    )
    ensure(
      placesIn(held, shipped).every(isRight) && isWellFormed,
      tenant.isPristine ? 'untouched tenant equals a fresh install' : 'parts arrive',
      () => `${tenant.id}'s ${tag}.${column} is ${show(row.cells[column])}, and ${show(shipped)} is shipped`,
    )
  }
}

const shapeOf = (column, text) => (column === 'body' ? text : JSON.parse(text))
