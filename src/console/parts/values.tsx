import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import type { DriftCell } from '../../operations/queries/drift.js'
import type { Value } from '../../table/table.js'
import { marked, type Stretch, spelledOut } from '../marks.js'

/** Of a long stretch that did not change, this much shows on each side of a change. The rest is folded. */
const CONTEXT = 160

/** A text with signs for the characters that could not be seen. */
export function Spelled({ text, isChanged = false }: { text: string; isChanged?: boolean }): JSX.Element {
  return (
    <>
      {spelledOut({ text, isChanged }).map(({ text, sign }) =>
        sign ? (
          <>
            <span class="unseen">{sign}</span>
            {text === '\n' ? '\n' : <wbr />}
          </>
        ) : (
          text
        ),
      )}
    </>
  )
}

/** A whole value. */
export function CellValue({ value }: { value: Value }): JSX.Element {
  return <Stretches value={value} stretches={[{ text: value ?? '', isChanged: false }]} mark="ins" />
}

/** Two whole values, each with a mark on what the other lacks. */
export function markedPair(before: Value, after: Value): [before: JSX.Element, after: JSX.Element] {
  const [old, now] = marked(before ?? '', after ?? '')
  return [
    <Stretches value={before} stretches={old} mark="del" />,
    <Stretches value={after} stretches={now} mark="ins" />,
  ]
}

function Stretches(props: { value: Value; stretches: Stretch[]; mark: 'ins' | 'del' }): JSX.Element {
  const { value, stretches, mark: Mark } = props
  if (!value) return <span class="muted">{value === null ? 'no value' : 'empty text'}</span>
  return (
    <div class="value" dir="auto">
      {stretches.map(({ text, isChanged, codes }) =>
        isChanged ? (
          <Mark>
            <Spelled text={text} isChanged />
            {codes && <span class="unseen">{codes}</span>}
          </Mark>
        ) : (
          folded(text)
        ),
      )}
    </div>
  )
}

function folded(text: string): Child {
  if (text.length < 4 * CONTEXT) return <Spelled text={text} />
  // By code points, so that no cut falls inside a character.
  const letters = [...text]
  const part = (from: number, to?: number): JSX.Element => <Spelled text={letters.slice(from, to).join('')} />
  return (
    <>
      {part(0, CONTEXT)}
      <details>
        <summary>the middle of a long text</summary>
        {part(CONTEXT, -CONTEXT)}
      </details>
      {part(-CONTEXT)}
    </>
  )
}

/** What a link's cell shows in the place of ids. */
export function keysText(keys: readonly (string | null)[], ids: Value): Value {
  if (keys.length === 0) return ids
  const missing = keys.length === 1 ? `the row ${ids}, which has no key or is gone` : 'a row that has no key or is gone'
  return keys.map((key) => key ?? `(${missing})`).join('\n')
}

/** A cell's shipped and current values, a link's as keys. Where two rows have one key, their ids tell them apart. */
export function readablePair({
  shipped,
  current,
  keys,
}: Pick<DriftCell, 'shipped' | 'current' | 'keys'>): [Value, Value] {
  const [one, other] = [keysText(keys?.shipped ?? [], shipped), keysText(keys?.current ?? [], current)]
  return one === other && shipped !== current ? [`${one} (id ${shipped})`, `${other} (id ${current})`] : [one, other]
}
