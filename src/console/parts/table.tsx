import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { figure } from '../../errors/wording.js'
import type { Tone } from '../verdict.js'

/** A heading, or one that stands over numbers. */
export type Heading = string | { numbers: string }

interface TableProps {
  label: string
  head: readonly Heading[]
  /** A row's first cell names it. */
  rows: readonly Child[][]
}

/** On a narrow screen each row becomes a block, whose cells carry their headings. */
export function Table({ label, head, rows }: TableProps): JSX.Element {
  const columns = head.map((one) => (typeof one === 'string' ? { name: one } : { name: one.numbers, class: 'number' }))
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th scope="col" class={column.class}>
              {column.name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([first, ...cells]) => (
          <tr>
            <th scope="row">{first}</th>
            {cells.map((cell, at) => (
              <td class={columns[at + 1]?.class} data-label={columns[at + 1]?.name || undefined}>
                {cell}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}

export function Count({ amount, tone }: { amount: number; tone?: Tone }): JSX.Element {
  return <span class={`count ${amount === 0 ? 'muted' : (tone ?? '')}`}>{figure(amount)}</span>
}
