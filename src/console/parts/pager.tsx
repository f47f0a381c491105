import type { JSX } from 'hono/jsx/jsx-runtime'
import type { Query } from '../links.js'
import type { Frame } from '../visit.js'

export const PAGE_SIZE = 50
/** How many pages back an address remembers. */
const TRAIL = 15
/** Stands for the first page in that trail. */
const FIRST = '-'

type Turns = Partial<Record<'first' | 'previous' | 'next', string | false | null>>

export function PageLinks({ first, previous, next }: Turns): JSX.Element {
  const links = Object.entries({ 'First page': first, 'Previous page': previous, 'Next page': next })
  return (
    <div class="row pager">
      {links.map(
        ([text, href]) =>
          href && (
            <a class="button" href={href}>
              {text}
            </a>
          ),
      )}
    </div>
  )
}

/** For a list whose cursors lead only forwards. The address keeps those of the pages before it, as `back`. */
export function Pager(props: { visit: Frame; path: string; query?: Query; next: string | null }): JSX.Element {
  const { visit, path, query, next } = props
  const [cursor, back] = [visit.c.req.query('cursor'), visit.c.req.queries('back') ?? []]
  const page = (more: Query = {}): string => visit.link(path, { ...query, ...more })
  const before = back.at(-1)
  // An id may be any text, so each cursor in the trail has a mark in front.
  const trail = [...back, cursor ? `.${cursor}` : FIRST].slice(-TRAIL)
  return (
    <PageLinks
      first={cursor && before !== FIRST && page()}
      previous={cursor && before && page({ cursor: before.slice(1), back: back.slice(0, -1) })}
      next={next && page({ cursor: next, back: trail })}
    />
  )
}
