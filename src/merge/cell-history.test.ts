import { expect, it } from 'vitest'
import { reverseCell } from './cell-history.js'

const [NOW, LATER] = [{ source: 'now()' }, { source: 'daysFromNow(1)' }]
/** The earlier release ships "a" in merge mode, and the withdrawn one delivered "b". */
const USUAL = { earlier: 'a', isShipped: true, delivers: true, last: 'b', withdrawn: ['b'] }
const UNSHIPPED = { earlier: null, isShipped: false, delivers: false }

it.each([
  ['a delivered value', {}, { shipped: 'a' }],
  ['a cell that no withdrawn release changed', { last: 'a', withdrawn: ['a'] }, undefined],
  ['an overwritten edit', { edit: 'own' }, { shipped: 'a', edit: 'own' }],
  [
    'an overwritten edit of an unchanged cell',
    { last: 'a', withdrawn: ['a'], edit: 'own' },
    { shipped: 'a', edit: 'own' },
  ],
  ['a column that was not shipped before', UNSHIPPED, { shipped: null }],
  [
    'a default that the database had computed',
    { ...UNSHIPPED, noted: { shipped: null, stored: '7', withdrawnBefore: [] } },
    { shipped: null, stored: '7' },
  ],
  ["a newcomer's value, in a mode that delivers nothing", { delivers: false }, { shipped: 'a' }],
  ['an older value that such a mode has left', { delivers: false, last: 'old' }, undefined],
  [
    'an older value that was replaced',
    { delivers: false, noted: { shipped: 'old', withdrawnBefore: [] } },
    { shipped: 'old' },
  ],
  [
    'the value of a release that the tenant skipped from',
    { noted: { shipped: 'old', withdrawnBefore: [] } },
    { shipped: 'a' },
  ],
  [
    "an expression's result",
    { earlier: NOW, noted: { shipped: NOW, stored: 'then', withdrawnBefore: [] } },
    { shipped: NOW, stored: 'then' },
  ],
  [
    "a withdrawn expression's result",
    { delivers: false, withdrawn: [LATER, 'b'], noted: { shipped: LATER, stored: 'x', withdrawnBefore: [LATER] } },
    { shipped: 'a' },
  ],
  [
    "a trigger's work on a shipped text",
    { noted: { shipped: 'a', stored: 'A', withdrawnBefore: [] } },
    { shipped: 'a' },
  ],
  [
    'an earlier conflict',
    { noted: { shipped: 'a', conflict: true, withdrawnBefore: [] } },
    { shipped: 'a', conflict: true },
  ],
])('reverses %s', (_, history, expected) => {
  expect(reverseCell({ ...USUAL, ...history })).toEqual(expected)
})
