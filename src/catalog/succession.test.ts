import { describe, expect, it } from 'vitest'
import { dataset, pack, seeds } from '../../test/support/packages.js'
import { install, named, nameOf, STATUS, TICKET } from '../fixtures.js'
import { RecordIndex } from './record-index.js'

/** "B<A,Z C" is a record B whose `$was` lists A and Z, and a record C. */
const records = (text) =>
  (text.match(/\S+/g) ?? []).map((word) => {
    const [name, was] = word.split('<')
    return { name, ...(was && { $was: was.split(',') }) }
  })
const status = (given, more) => dataset('status', typeof given === 'string' ? records(given) : given, more)
const version = (given, more) => seeds(status(given, more))
const from = (id, ...data) => pack({ id, data })
const recordsIn = (catalogs) => catalogs.flatMap(({ datasets }) => datasets.flatMap(({ records }) => records))

/** Says of each record in the end whose row it has: "B=A1" is the row that was made for A in the first run. */
function heirs(runs, options) {
  const history = install(runs, options).map(recordsIn)
  const origins = new Map()
  for (const [at, all] of history.entries())
    for (const record of all)
      if (!origins.has(record.identity.slot)) origins.set(record.identity.slot, `${nameOf(record)}${at + 1}`)
  const told = (record) => `${record.dataset.dropped ? '-' : ''}${nameOf(record)}=${origins.get(record.identity.slot)}`
  return history.at(-1).map(told).join(' ')
}

describe('keys', () => {
  it.each([
    ['the same key, in any order', ['A B', 'B A'], 'B=B1 A=A1'],
    ['a new key with no $was', ['A', 'B'], 'B=B2 -A=A1'],
    ['a rename', ['A', 'B<A'], 'B=A1'],
    ['a $was that names nothing', ['A', 'A B<Z'], 'A=A1 B=B2'],
    ['a list in $was', ['A', 'C<Z,A'], 'C=A1'],
    ['a $was that is dropped later', ['A', 'B<A', 'B'], 'B=A1'],
    ['a left-over $was', ['A', 'B<A', 'B<A'], 'B=A1'],
    ['two renames', ['A', 'B<A', 'C<B,A'], 'C=A1'],
    ['a $was that names only the first key', ['A', 'B<A', 'C<A'], 'C=A1'],
    ['a key that is reused at once', ['A', 'A B<A'], 'A=A2 B=A1'],
    ['a key that is reused later', ['A', 'B<A', 'A B'], 'A=A3 B=A1'],
    ['a reused key beside a left-over $was', ['A', 'A B<A', 'A B<A'], 'A=A2 B=A1'],
    ['a $was on a record that has its own row', ['A B', 'B<A'], 'B=B1 -A=A1'],
    ['a chain', ['A B', 'B<A C<B'], 'B=A1 C=B1'],
    ['a chain from its other end', ['A B', 'C<B B<A'], 'C=B1 B=A1'],
    ['a chain that the next version repeats', ['A B', 'B<A C<B', 'B<A C<B'], 'B=A1 C=B1'],
    ['a repeated chain with a new head', ['A B', 'A B<A C<B', 'A B<A C<B'], 'A=A2 B=A1 C=B1'],
    ['a swap', ['A B', 'A<B B<A'], 'A=B1 B=A1'],
    ['a left-over swap', ['A B', 'A<B B<A', 'A<B B<A'], 'A=B1 B=A1'],
    ['a swap that is stated anew', ['A B', 'A<B B<A', 'A B', 'A<B B<A'], 'A=A1 B=B1'],
    ['a swap beside a left-over $was', ['A B', 'B<A D<B A', 'D<A,B B<D A'], 'D=A1 B=B1 A=A2'],
    ['a rotation', ['A B C', 'B<A C<B A<C'], 'B=A1 C=B1 A=C1'],
    ['going back with $was', ['A', 'B<A', 'A<B'], 'A=A1'],
    ['going back without $was', ['A', 'B<A', 'A'], 'A=A1'],
    ['a drop that later versions carry on', ['A B', 'A', 'A'], 'A=A1 -B=B1'],
    ['a dropped record that returns', ['A B', 'A', 'A B'], 'A=A1 B=B1'],
    ['a dropped record that returns renamed', ['A B', 'A', 'A C<B'], 'A=A1 C=B1'],
    ["a rename to a dropped record's key", ['A B', 'A', 'B<A'], 'B=A1 -B=B1'],
  ])('%s', (_, versions, expected) => {
    expect(heirs(versions.map((text) => version(text)))).toBe(expected)
  })

  const swapped = (a, b) => version({ A: { $was: 'B', color: a }, B: { $was: 'A', color: b } })
  const first = version({ A: { color: 'red' }, B: { color: 'blue' } })
  it.each([
    ['stay with their keys', swapped('blue', 'red'), 'A=B1 B=A1'],
    ['swap again', swapped('red', 'blue'), 'A=A1 B=B1'],
    ['are all new', swapped('green', 'pink'), 'A=B1 B=A1'],
  ])('judges a repeated swap by the other values, which %s', (_, third, expected) => {
    expect(heirs([first, swapped('blue', 'red'), third])).toBe(expected)
  })

  it('takes the swap in a version that was installed before for the old one', () => {
    const versions = ['A B', 'A<B B<A', 'A B', 'A<B B<A'].map((text) => version(text))
    expect(heirs(versions, { returning: ['app'] })).toBe('A=B1 B=A1')
  })
})

describe('settings', () => {
  const [byCode, keyless] = [{ externalId: 'code' }, { mode: 'insert' }]
  const coded = (name, code, more) => version({ [name]: { code } }, more)
  const [de, fr] = [{ locale: 'de' }, { locale: 'fr' }]
  const note = (text, more) => seeds(dataset('note', [{ text }], more))

  it.each([
    ['another externalId, with the old key kept', [coded('A', 'x'), coded('A', 'y', byCode)], 'A=A1'],
    ['another externalId, with the new key kept', [coded('A', 'x'), coded('B', 'x', byCode)], 'B=A1'],
    ['another externalId, with neither kept', [coded('A', 'x'), coded('B', 'y', byCode)], 'B=B2 -A=A1'],
    ['a key that gains a part', [version('A'), coded('A', 'x', { externalId: ['name', 'code'] })], 'A=A1'],
    ['a $key', ['A', 'B'].map((name) => version({ [name]: { $key: 'k' } }, { externalId: '$key' })), 'B=A1'],
    ['another table', [version('A'), seeds(dataset('label', records('A')))], 'A=A2 -A=A1'],
    ['another scope', [version('A'), version('A', { scope: 'global' })], 'A=A2 -A=A1'],
    ['a new locale', [version('A'), seeds(status('A'), status('A', de))], 'A=A1 A=A1'],
    ['a split into locales', [version('A'), seeds(status('A', de), status('A', fr))], 'A=A1 A=A1'],
    ['a rename for each locale', [version('A'), seeds(status('D<A', de), status('F<A', fr))], 'D=A1 F=A1'],
    ['a locale that goes', [seeds(status('A'), status('A', de)), version('A')], 'A=A1'],
    ['a drop from every locale', [seeds(status('A B'), status('B', de)), version('A')], 'A=A1 -B=B1'],
  ])('%s', (_, versions, expected) => {
    expect(heirs(versions)).toBe(expected)
  })

  it.each([
    ['is the same', note('a', keyless), true],
    ['has changed', note('b', keyless), false],
    ['is given a key', note('a', { externalId: 'text' }), true],
  ])('a keyless record that %s', (_, next, keepsRow) => {
    const [[before], [after]] = install([note('a', keyless), next]).map(recordsIn)
    expect(after.identity.slot === before.identity.slot).toBe(keepsRow)
  })
})

describe('onRemove', () => {
  const deletes = { onRemove: 'delete' }
  it.each([
    ['of the version that drops', [version('A B'), version('A', deletes)], 'delete'],
    ['not of the one before', [version('A B', deletes), version('A')], 'keep'],
    ['not of a later one', [version('A B'), version('A'), version('A', deletes)], 'keep'],
    ['its own where the dataset goes too', [version('B', deletes), seeds()], 'delete'],
    [
      'of the dataset for its locale',
      [version('B', { locale: 'de' }), seeds(status('A'), status('C', { locale: 'de', ...deletes }))],
      'delete',
    ],
  ])('is that %s', (_, versions, expected) => {
    const dropped = recordsIn(install(versions).at(-1)).filter(({ dataset }) => dataset.dropped)
    expect(dropped.map((record) => [nameOf(record), record.dataset.onRemove])).toEqual([['B', expected]])
  })
})

describe('several packages', () => {
  const [core, extra] = ['core', 'extra'].map((id) => (text) => from(id, status(text)))

  it.each([
    ['a record moves in one run', [core('A B'), [core('A'), extra('B')]], 'A=A1 B=B1'],
    ['it moves and is renamed', [core('A B'), [core('A'), extra('C<B')]], 'A=A1 C=B1'],
    ['it moves in two runs', [core('A B'), core('A'), extra('B')], 'A=A1 -B=B1 B=B1'],
    ['it moves back', [core('A B'), [core('A'), extra('B C')], [core('A B'), extra('C')]], 'A=A1 B=B1 C=C2'],
    [
      'it moves to a package that once had its key',
      [[core('A'), extra('B')], extra(''), core('B<A'), [core(''), extra('B')]],
      'B=A1 -B=B1',
    ],
    [
      'it moves to a package that lost its key in a run of both',
      [[core('A'), extra('B')], extra(''), [core('B<A'), extra('C')], [core(''), extra('B C')]],
      'B=A1 C=C3 -B=B1',
    ],
    ['a package that stays keeps what it ships', [core('A'), extra('B<A')], 'A=A1 B=B2'],
  ])('%s', (_, runs, expected) => {
    expect(heirs(runs)).toBe(expected)
  })

  const linking = (key) => from('desk', dataset('ticket', { T: { status: key } }))
  it.each([
    ['its key', [core('A B'), linking('B')], 'B'],
    ['a package of the same run', [[linking('B'), core('A B')]], 'B'],
    ['a former key', [core('A'), core('B<A'), linking('A')], 'B'],
    ['a key that has been reused', [core('A'), core('A B<A'), linking('A')], 'A'],
    ['a key that is reused afterwards', [core('A'), linking('A'), core('A B<A')], 'B'],
    ['a key that is swapped afterwards', [core('A B'), linking('A'), core('A<B B<A')], 'B'],
    ['a key that no package has', [core('A'), linking('Z')], undefined],
  ])('links to a record by %s', (_, runs, expected) => {
    const catalogs = install(runs, { tables: [STATUS, TICKET] }).at(-1)
    const all = recordsIn(catalogs)
    const [target] = named(TICKET, all.find((record) => nameOf(record) === 'T').cells).status.targets
    const nameAt = (identity) => identity && nameOf(all.find((record) => record.identity.slot === identity.slot))
    expect([nameAt(target.identity), target.foreign]).toEqual([expected, true])

    // A release that is read back from the ledger finds the same record again.
    const { order } = catalogs.find((catalog) => catalog.package === 'desk')
    const index = new RecordIndex(catalogs.flatMap(({ datasets }) => datasets))
    expect(nameAt(index.byKeyAsOf('status', target.key, order)?.identity)).toBe(expected)
  })
})
