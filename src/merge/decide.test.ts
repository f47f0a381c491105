import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { named, STATUS, TICKET, tenant } from '../fixtures.js'
import { decideRows } from './decide.js'
import { placeMissing } from './placement.js'

const version = (records, more) => seeds(dataset('status', records, more))
const colored = (color, more) => version({ A: { color } }, more)
const decide = (...story) => decideRows(placeMissing(tenant(...story)))
const written = ({ kind, table, values = [] }) => [kind, named(table, values)]
const [NOTHING, SKIP] = [
  ['unchanged', {}],
  ['skip', {}],
]
const BLUE = ['update', { color: 'blue' }]
const NEW = ['insert', { name: 'A', color: 'blue', org: 't1' }]

it.each([
  // mode: the record is new, the cell is unedited, the cell is edited, the customer deleted the row
  ['ignore', NEW, NOTHING, NOTHING, SKIP],
  ['merge', NEW, BLUE, NOTHING, SKIP],
  ['upsert', NEW, BLUE, BLUE, SKIP],
  ['update', SKIP, BLUE, BLUE, SKIP],
  ['replace', NEW, BLUE, BLUE, NEW],
])('turns red to blue under %s', (mode, ...expected) => {
  const versions = ['red', 'blue'].map((color) => colored(color, { mode }))
  const states = [undefined, { row: { color: 'red' } }, { row: { color: 'mine' } }, {}]
  expect(states.map((A) => written(decide(versions, { A })[0]))).toEqual(expected)
})

const base = (base) => ({ bases: new Map([[2, base]]) })
it.each([
  [
    'a delivered value needs no base',
    [colored('red'), colored('blue')],
    { row: { color: 'red' } },
    BLUE,
    { bases: undefined },
  ],
  [
    'a conflict is remembered',
    [colored('red'), colored('blue')],
    { row: { color: 'mine' } },
    NOTHING,
    base({ conflict: true }),
  ],
  [
    'ignore keeps the old base',
    [colored('red'), colored('blue', { mode: 'ignore' })],
    { row: { color: 'red' } },
    NOTHING,
    base({ shipped: 'red' }),
  ],
  [
    'merge delivers what was held back',
    [colored('blue'), colored('blue')],
    { row: { color: 'red' }, entry: base({ shipped: 'red' }) },
    BLUE,
    { bases: undefined, run: 'r2' },
  ],
  [
    "a trigger's value is no edit",
    [colored('red'), colored('blue')],
    { row: { color: 'RED' }, entry: base({ stored: 'RED' }) },
    BLUE,
    {},
  ],
  ['a new column has null as its base', [version({ A: {} }), colored('blue')], { row: {} }, BLUE, {}],
  [
    'a column that is no longer shipped stays',
    [colored('red'), version({ A: {} })],
    { row: { color: 'red' } },
    NOTHING,
    { run: 'r1' },
  ],
  [
    'a matched row has the record as its base',
    [colored('red'), colored('blue')],
    { row: { color: 'red' }, isMatch: true },
    NOTHING,
    { status: 'matched' },
  ],
  ['a deleted row is noted', [colored('red'), colored('blue')], {}, SKIP, { status: 'deleted', row: 'a' }],
])('%s', (_, versions, A, expected, entry) => {
  const [change] = decide(versions, { A })
  expect(written(change)).toEqual(expected)
  expect(change.entry).toMatchObject(entry)
})

const retiring = version({}, { onRemove: { set: { color: 'grey' } } })
const retired = { retired: new Map([[2, { before: 'red', set: 'grey' }]]) }
it.each([
  ['sets an unedited cell', [colored('red'), retiring], { row: { color: 'red' } }, 'grey', 'removed'],
  ['leaves an edited one', [colored('red'), retiring], { row: { color: 'mine' } }],
  ['leaves a matched row', [colored('red'), retiring], { row: { color: 'red' }, entry: { status: 'matched' } }],
  ['acts only once', [colored('red'), retiring, retiring], { row: { color: 'red' } }],
  [
    'is undone when the record returns',
    [colored('red'), retiring, colored('red')],
    { row: { color: 'grey' }, entry: retired },
    'red',
    'updated',
  ],
  [
    'is not undone over an edit',
    [colored('red'), retiring, colored('red')],
    { row: { color: 'mine' }, entry: retired },
  ],
])('onRemove %s', (_, versions, A, color = undefined, counts = undefined) => {
  const [change] = decide(versions, { A })
  expect([...written(change), change.counts]).toEqual([...(color ? ['update', { color }] : NOTHING), counts])
})

it.each([
  ['has missed a change', 'blue', [], { kind: 'skip', isPending: true }],
  ['has missed nothing', 'red', [], { kind: 'skip', isPending: false }],
  [
    'is reseeded',
    'blue',
    ['A'],
    { counts: 'inserted', values: STATUS.columns.map(({ name }) => ({ color: 'blue', deleted_at: null })[name]) },
  ],
])('a soft-deleted row that %s', (_, color, restore, expected) => {
  const A = { row: { color: 'red', deleted_at: 'then' } }
  expect(decide([colored('red'), colored(color)], { A }, { restore })[0]).toMatchObject(expected)
})

it.each([
  ['is there', { row: {} }, 'b'],
  ['was deleted', {}, null],
])('inserts a row whose optional link has a target that %s', (_, B, fallback) => {
  const linked = seeds(dataset('ticket', { T: { status: 'A', fallback: 'B' } }), dataset('status', { A: {}, B: {} }))
  const [{ values }] = decide([version({ A: {}, B: {} }), linked], { A: { row: {} }, B })
  expect(named(TICKET, values)).toEqual({ name: 'T', status: 'a', fallback, org: 't1' })
})

it('warns of a key that is taken, and tries again next time', () => {
  const [change] = decideRows(tenant([colored('red')], { A: { placement: { kind: 'skip', blocker: 'x' } } }))
  expect(change).toMatchObject({ kind: 'skip', isPending: true, warning: { code: 'KEY_TAKEN', tenant: 't1' } })
})
