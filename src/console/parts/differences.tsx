import type { JSX } from 'hono/jsx/jsx-runtime'
import { count, figure } from '../../errors/wording.js'
import { type Difference, SIGN_WORDS } from '../../site/differences.js'
import type { Tone } from '../verdict.js'
import { Card } from './basics.js'
import { Spelled } from './values.js'

const DIFFERENCES_SHOWN = 12

/** Each value is set apart, or the arrow between two that run from right to left would point the wrong way. */
const QUOTED = /("(?:[^"\\]|\\.)*")/

const SIGN_TONES: Record<Difference['sign'], Tone> = { '+': 'good', '-': 'bad', '~': 'plain', '?': 'warn' }

/** What can break something comes first, and always shows. Plain additions come last, and a long tail is folded away. */
export function Differences({ differences }: { differences: Difference[] }): JSX.Element {
  const rank = ({ isBreaking, sign }: Difference): number => (isBreaking ? 0 : sign === '+' ? 2 : 1)
  const sorted = differences.toSorted((one, other) => rank(one) - rank(other))
  const breaking = differences.filter(({ isBreaking }) => isBreaking).length
  const rest = sorted.splice(Math.max(breaking, DIFFERENCES_SHOWN))
  return (
    <Card
      title="What differs"
      aside={<span class="muted">{`${count(differences.length, 'change')}, ${breaking} breaking`}</span>}
    >
      <Diff differences={sorted} />
      {rest.length > 0 && (
        <details>
          <summary>{figure(rest.length)} more</summary>
          <Diff differences={rest} />
        </details>
      )}
    </Card>
  )
}

function Diff({ differences }: { differences: Difference[] }): JSX.Element {
  return (
    <ul class="diff">
      {differences.map(({ sign, what, detail, isBreaking, lines }) => (
        <li class={SIGN_TONES[sign]}>
          <span class="sign" role="img" aria-label={SIGN_WORDS[sign]}>
            {sign === '-' ? '−' : sign}
          </span>
          <span>
            <code>{what}</code> <span class="detail">{detail}</span>
          </span>
          {isBreaking && <span class="badge bad">breaking</span>}
          {lines.length > 0 && <DetailLines lines={lines} />}
        </li>
      ))}
    </ul>
  )
}

function DetailLines({ lines }: Pick<Difference, 'lines'>): JSX.Element {
  return (
    <div class="lines">
      {lines.map(({ sign, text }) => (
        <div class={sign === '+' || sign === '-' ? SIGN_TONES[sign] : sign === ' ' ? 'muted' : undefined}>
          {sign}{' '}
          {text.split(QUOTED).map((part, at) =>
            at % 2 === 1 ? (
              <bdi>
                <Spelled text={part} />
              </bdi>
            ) : (
              <Spelled text={part} />
            ),
          )}
        </div>
      ))}
    </div>
  )
}
