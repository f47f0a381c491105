import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { keyLabel } from '../../catalog/keys.js'
import type { NotableCell, NotableRow } from '../../operations/queries/notable-rows.js'
import type { Finding } from '../../operations/queries/reasons.js'
import { Badge, Card } from './basics.js'
import { CellValue, keysText, markedPair, readablePair, Spelled } from './values.js'

const UNKNOWN = <span class="muted">no value, or not known</span>

/** The buttons of a row's card. */
export interface RowButtons {
  row: Child
  reason(reason: Finding): Child
  cell(cell: NotableCell): Child
}

/** The cells that are not just as shipped. */
export function notableCells({ cells, heldUp, hasRow, kinds }: NotableRow): NotableCell[] {
  if (!hasRow || kinds.length === 0) return []
  return cells.filter(({ column, edited, conflict }) => edited || conflict || heldUp.includes(column))
}

export function rowName({ object, key }: Pick<NotableRow, 'object' | 'key'>): string {
  return `${object} ${keyLabel(key)}`
}

/** One record's row: why it is as it is, and what it holds beside what was shipped. */
export function RowCard({ row, buttons }: { row: NotableRow; buttons?: RowButtons }): JSX.Element {
  const { object, key, kinds, hasRow, origin } = row
  const cells = notableCells(row)
  // The cells show an edit and a conflict, and the page says once that the tenant's last run failed.
  const reasons = row.reasons.filter(({ reason }) => !['edited', 'conflict', 'failed'].includes(reason))
  const title = (
    <>
      <span class="muted">{object}</span>{' '}
      <bdi>
        <Spelled text={keyLabel(key)} />
      </bdi>{' '}
      {kinds.map((kind) => (
        <>
          <Badge state={kind} />{' '}
        </>
      ))}
      {kinds.length === 0 && hasRow && row.isShipped && <Badge state="as shipped" tone="good" />}
    </>
  )
  return (
    <Card title={title} aside={buttons?.row}>
      {origin === 'matched' && hasRow && (
        <p class="muted">This row was not seeded: the record took it for its own, by its key.</p>
      )}
      {reasons.map((reason) => (
        <div class="reason">
          <span>{reason.message.replace(/^(?!applyOn)./, (first) => first.toUpperCase())}.</span>
          {buttons?.reason(reason)}
        </div>
      ))}
      {cells.map((cell) => (
        <Cell row={row} cell={cell} buttons={buttons?.cell(cell)} />
      ))}
      {cells.length === 0 && <Shipped cells={row.cells} />}
    </Card>
  )
}

function Cell({ row, cell, buttons }: { row: NotableRow; cell: NotableCell; buttons: Child }): JSX.Element {
  const { column, conflict, overlaps, ancestor, edited, written } = cell
  const [shipped, current] = readablePair(cell)
  const origin = (typeof ancestor === 'string' && keysText(cell.ancestorKeys ?? [], ancestor)) || ancestor
  const [shippedMarked, currentMarked] = markedPair(shipped, current)
  const sides: [string, Child][] = conflict
    ? [
        ['Both started from', origin == null ? UNKNOWN : <CellValue value={origin} />],
        ["The customer's", origin == null ? currentMarked : markedPair(origin, current)[1]],
        ["The author's", origin == null ? shippedMarked : markedPair(origin, shipped)[1]],
      ]
    : edited
      ? [
          ['Shipped', shippedMarked],
          ['Current', currentMarked],
        ]
      : markedPair(current, shipped).map((value, at) => [at === 0 ? 'Current' : 'Shipped, and not delivered', value])
  if (written) sides.push(['Shipped, with keys for ids', <CellValue value={written} />])
  return (
    <div class="cell">
      <div class="cell-head">
        <div>
          <code>{column}</code>
          {conflict && <small>The author changed {overlaps?.join(', ') ?? 'it'} too</small>}
          {edited && row.heldUp.includes(column) && <small>The author's latest change has not arrived</small>}
          {edited && row.enforced.includes(column) && <small>The next upgrade overwrites this edit</small>}
        </div>
        <div class="row">{buttons}</div>
      </div>
      <div class="sides">
        {sides.map(([name, value]) => (
          <div class="side">
            <small>{name}</small>
            {value}
          </div>
        ))}
      </div>
    </div>
  )
}

function Shipped({ cells }: { cells: readonly NotableCell[] }): JSX.Element {
  return (
    <div class="side">
      <small>Shipped</small>
      <dl class="shipped">
        {cells.map((cell) => (
          <>
            <dt>
              <code>{cell.column}</code>
            </dt>
            <dd>
              <CellValue value={cell.written ?? keysText(cell.keys?.shipped ?? [], cell.shipped)} />
            </dd>
          </>
        ))}
      </dl>
    </div>
  )
}
