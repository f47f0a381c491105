import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import type { Hazard } from '../errors/hazard.js'
import { formatProblem, type Problem } from '../errors/problem.js'
import { figure } from '../errors/wording.js'
import type { Value } from '../table/table.js'
import type { Query } from './links.js'

const PROBLEMS_SHOWN = 50
const VALUE_SHOWN = 2000

export type Tone = 'good' | 'warn' | 'bad' | 'plain'

/** By a tenant's, a row's or a rollout's state. */
const TONES: Record<string, Tone> = {
  current: 'good',
  done: 'good',
  lagging: 'warn',
  paused: 'warn',
  conflict: 'warn',
  failed: 'bad',
  halted: 'bad',
  deleted: 'bad',
}

export const toneOf = (state: string): Tone => TONES[state] ?? 'plain'

export function Card({ title, aside, children }: { title?: Child; aside?: Child; children?: Child }): JSX.Element {
  return (
    <section class="card">
      {title && (
        <div class="card-head">
          <h2>{title}</h2>
          {aside && <div class="row">{aside}</div>}
        </div>
      )}
      {children}
    </section>
  )
}

export function Notice({ tone, title, children }: { tone: Tone; title: Child; children?: Child }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <strong>{title}</strong>
      {children}
    </div>
  )
}

export function Empty({ title, children }: { title: string; children?: Child }): JSX.Element {
  return (
    <section class="card empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </section>
  )
}

export function Badge({ state }: { state: string }): JSX.Element {
  return <span class={`badge ${toneOf(state)}`}>{state}</span>
}

/** A heading that starts with `#` is over numbers. The table scrolls on a narrow screen, also by keyboard. */
export function Table({
  label,
  head,
  children,
}: {
  label: string
  head: readonly string[]
  children?: Child
}): JSX.Element {
  return (
    <section class="scroll" tabindex={0} aria-label={label}>
      <table>
        <thead>
          <tr>
            {head.map((name) => (
              <th scope="col" class={name.startsWith('#') ? 'number' : undefined}>
                {name.replace(/^#/, '')}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  )
}

export function Count({ amount, tone }: { amount: number; tone?: Tone }): JSX.Element {
  return <td class={`number ${amount === 0 ? 'muted' : (tone ?? '')}`}>{amount === 0 ? '·' : figure(amount)}</td>
}

/** It is drawn in SVG, since the content security policy allows no inline style. A part that is not zero always shows. */
export function Bar({ parts, total }: { parts: readonly (readonly [Tone, number])[]; total: number }): JSX.Element {
  const widths = parts.map(([, amount]) => (amount === 0 ? 0 : Math.max(0.8, (100 * amount) / total)))
  const before = (at: number): number => widths.slice(0, at).reduce((sum, width) => sum + width, 0)
  return (
    <svg
      class="bar"
      viewBox={`0 0 ${Math.max(100, before(parts.length))} 1`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      {parts.map(([tone], at) => (
        <rect class={tone} x={before(at)} width={widths[at]} height="1" />
      ))}
    </svg>
  )
}

export function CellValue({ value }: { value: Value }): JSX.Element {
  if (!value) return <span class="muted">{value === null ? 'no value' : 'empty text'}</span>
  return <bdi class="value">{value.length > VALUE_SHOWN ? `${value.slice(0, VALUE_SHOWN)}…` : value}</bdi>
}

export function Problems({ problems }: { problems: readonly (Problem | Hazard)[] }): JSX.Element {
  return (
    <ul class="problems">
      {problems.slice(0, PROBLEMS_SHOWN).map((problem) => (
        <li>
          {'tenant' in problem && problem.tenant && <b>{problem.tenant}: </b>}
          {'code' in problem ? formatProblem({ ...problem, hint: undefined }) : problem.message}
          {problem.hint && <small>{problem.hint}</small>}
        </li>
      ))}
      {problems.length > PROBLEMS_SHOWN && <li>…and {figure(problems.length - PROBLEMS_SHOWN)} more</li>}
    </ul>
  )
}

export function Time({ at }: { at: string }): JSX.Element {
  return <time datetime={at}>{at.slice(0, 16).replace('T', ' ')} UTC</time>
}

export function Fields({ values }: { values: Query }): JSX.Element {
  return (
    <>{Object.entries(values).map(([name, value]) => value && <input type="hidden" name={name} value={value} />)}</>
  )
}

/** A button that posts `values`. */
export function Action(props: { to: string; values: Query; label?: string; children?: Child }): JSX.Element {
  return (
    <form method="post" action={props.to}>
      <Fields values={props.values} />
      <button type="submit" aria-label={props.label}>
        {props.children}
      </button>
    </form>
  )
}

export function More({ href }: { href: string | null }): JSX.Element {
  return (
    <>
      {href && (
        <p>
          <a class="button" href={href}>
            Next page
          </a>
        </p>
      )}
    </>
  )
}
