import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { factsOf, nameOf, TICKET, tenant } from '../fixtures.js'
import { placeMissing } from './placement.js'
import { linksToUnseen, wentWithTarget, withdrawOrphans } from './withdrawal.js'

/** The reply R needs the ticket T, which needs the status A and can do without B. */
const desk = (ticket) =>
  seeds(
    dataset('reply', { R: { ticket: ticket ? ['T', 'B'] : 'T' } }),
    dataset('ticket', { T: { status: 'A', fallback: 'B' } }, ticket),
    dataset('status', { A: {}, B: {} }),
  )
const [THERE, GONE, TRASHED] = [{ row: {} }, {}, { row: { deleted_at: 'then' } }]
const gone = (status) => ({ entry: { status } })
const placed = ({ rows }, kind) =>
  rows.flatMap(({ task, placement }) => (placement?.kind === kind ? nameOf(task.record) : [])).join('')

it.each([
  ['everything is new', undefined, {}, ''],
  ['the targets are there', undefined, { A: THERE, B: THERE }, ''],
  ['an optional target is gone', undefined, { A: THERE, B: GONE }, ''],
  ['a target in the key is gone', { externalId: ['name', 'fallback'] }, { A: THERE, B: GONE }, 'RT'],
  ['a NOT NULL target is gone', undefined, { A: GONE, B: THERE }, 'RT'],
  ['it is in the trash', undefined, { A: TRASHED, B: THERE }, 'RT'],
  ['it is gone, but the row between is there', undefined, { A: GONE, T: THERE }, ''],
])('withdraws new records if %s', (_, ticket, states, expected) => {
  expect(placed(withdrawOrphans(placeMissing(tenant([desk(ticket)], states))), 'skip')).toBe(expected)
})

it.each([
  ['its target is gone too', { T: GONE, A: GONE }, [], true],
  ['its target has been replaced', { T: GONE, A: { ...THERE, hasNewRow: true } }, [], true],
  ['the ledger says so', { T: gone('withdrawn'), A: THERE }, [], true],
  ['it is still there', { T: THERE, A: GONE }, [], false],
  ['only an optional target is gone', { T: GONE, A: THERE, B: GONE }, [], false],
  ['it was deleted before', { T: gone('deleted'), A: GONE }, [], false],
  ['Seedkeep removed the target', { T: GONE, A: gone('removed') }, [], false],
  ['its table is declared, so that nothing cascades', { T: GONE, A: GONE }, [{ ...TICKET, declared: true }], false],
])('knows whether a row went with its target if %s', (_, states, tables, expected) => {
  const facts = tenant([desk()], states, { tables })
  expect(wentWithTarget(facts, factsOf(facts, 'T'))).toBe(expected)
})

it.each([
  ['nothing unasked', {}, [], ''],
  ['a target with all that went with it', {}, ['A'], 'RTA'],
  ['what an earlier run found withdrawn', { R: gone('withdrawn'), T: gone('withdrawn') }, ['A'], 'RTA'],
  ['no row that the customer deleted by itself', { T: gone('deleted') }, ['A'], 'A'],
  ['nothing with an optional target', { B: GONE }, ['B'], 'B'],
])('brings back %s', (_, states, restore, expected) => {
  const facts = tenant([desk()], { R: GONE, T: GONE, A: GONE, B: THERE, ...states }, { restore })
  expect(placed(placeMissing(facts), 'insert')).toBe(expected)
})

it('tells a link to a row in the trash from other links', () => {
  const facts = [THERE, GONE, TRASHED].map((B) => tenant([desk()], { A: THERE, B }))
  expect(facts.map((one) => linksToUnseen(one, factsOf(one, 'T')))).toEqual([false, false, true])
})
