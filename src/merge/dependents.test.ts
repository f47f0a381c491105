import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { isLink, requiredLinks } from '../catalog/catalog.js'
import { nameOf, tenant } from '../fixtures.js'
import { dependentsOf } from './dependents.js'
import { slotOf } from './facts.js'

/** The reply R needs the ticket T, which needs the status A and can do without B. */
const DESK = seeds(
  dataset('reply', { R: { ticket: 'T' } }),
  dataset('ticket', { T: { status: 'A', fallback: 'B' } }),
  dataset('status', { A: {}, B: {} }),
)
const allLinks = ({ cells }) => cells.filter(isLink)

it.each([
  ['all the way down', requiredLinks, 'A', 'RT', 'RT'],
  ['a row that does not pass it on, and no further', requiredLinks, 'A', '', 'T'],
  ['no row along a link that it does not travel', requiredLinks, 'B', 'RT', ''],
  ['a row along an optional link', allLinks, 'B', 'RT', 'RT'],
  ['a row that it also starts at', requiredLinks, 'AT', '', 'RT'],
  ['nothing if it starts nowhere', allLinks, '', 'RT', ''],
])('reaches %s', (_, linksOf, starts, passes, expected) => {
  const facts = tenant([DESK], {})
  const among = (names) => (one) => names.includes(nameOf(one.task.record))
  const reached = dependentsOf(facts, { linksOf, startsAt: among(starts), passesOn: among(passes) })
  const names = facts.rows.filter((one) => reached.has(slotOf(one))).map(({ task }) => nameOf(task.record))
  expect(names.join('')).toBe(expected)
})
