import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { figure } from '../../errors/wording.js'
import { pairsOf, type Query } from '../links.js'
import type { Tone } from '../verdict.js'

/** By a tenant's, a site's or a row's state. */
const TONES: Record<string, Tone> = {
  current: 'good',
  lagging: 'warn',
  conflict: 'warn',
  uncertain: 'warn',
  'held back': 'warn',
  failed: 'bad',
  unreachable: 'bad',
  deleted: 'bad',
}

const toneOf = (state: string): Tone => TONES[state] ?? 'plain'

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

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone}`}>{state}</span>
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

/** How many are in each state, as a bar and as links to them. */
export function States({ counts, href }: { counts: [string, number][]; href(state: string): string }): JSX.Element {
  const total = counts.reduce((sum, [, amount]) => sum + amount, 0)
  return (
    <>
      <Bar parts={counts.map(([state, amount]) => [toneOf(state), amount])} total={total} />
      <ul class="legend">
        {counts.map(([state, amount]) => (
          <li class={toneOf(state)}>
            <a href={href(state)}>
              <b>{figure(amount)}</b> {state}
            </a>
          </li>
        ))}
      </ul>
    </>
  )
}

export function Time({ at, seconds }: { at: string; seconds?: boolean }): JSX.Element {
  return <time datetime={at}>{at.slice(0, seconds ? 19 : 16).replace('T', ' ')} UTC</time>
}

export function Fields({ values }: { values: Query }): JSX.Element {
  return (
    <>
      {pairsOf(values).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
    </>
  )
}

/** A button that posts `values`. */
export function Button(props: { to: string; values: Query; label?: string; children?: Child }): JSX.Element {
  return (
    <form method="post" action={props.to}>
      <Fields values={props.values} />
      <button type="submit" aria-label={props.label}>
        {props.children}
      </button>
    </form>
  )
}

interface ChoiceProps {
  name: string
  label: string
  /** The text of the option that chooses none. */
  any: string
  options: readonly string[]
  chosen: string | undefined
}

export function Choice({ name, label, any, options, chosen }: ChoiceProps): JSX.Element {
  return (
    <select name={name} aria-label={label}>
      <option value="">{any}</option>
      {options.map((option) => (
        <option selected={option === chosen}>{option}</option>
      ))}
    </select>
  )
}

interface FiltersProps {
  to: string
  /** The text box. */
  search?: { name: string; label: string; value: string | undefined }
  children?: Child
}

export function Filters({ to, search, children }: FiltersProps): JSX.Element {
  return (
    <search>
      <form class="row filters" action={to}>
        {search && (
          <input
            type="search"
            name={search.name}
            value={search.value}
            aria-label={search.label}
            placeholder={search.label}
          />
        )}
        {children}
        <button type="submit">Search</button>
      </form>
    </search>
  )
}
