import type { JSX } from 'hono/jsx/jsx-runtime'
import type { SeedkeepError } from '../errors/error.js'
import { Notice, Problems } from './parts.js'

export function Failure({ error: { code, message, problems } }: { error: SeedkeepError }): JSX.Element {
  const isListed = problems[0]?.message !== message
  const summary =
    code === 'CONFIRMATION_REQUIRED'
      ? 'Nothing was written: there are hazards that you have not confirmed. Preview it again.'
      : isListed
        ? message.split('\n')[0]
        : message
  return (
    <Notice tone="bad" title={summary}>
      {isListed && <Problems problems={problems} />}
      <small>{code}</small>
    </Notice>
  )
}
