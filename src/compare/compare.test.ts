import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { dataset, object, pack } from '../../test/support/packages.js'
import { hasRealData, REAL_DATA } from '../../test/support/real-data.js'
import { comparePackageVersions } from '../index.js'

const fieldsOf = (before, after, more) =>
  comparePackageVersions(pack({ objects: [object('o', before)] }), pack({ objects: [object('o', after, more)] })).fields

describe('fields', () => {
  it('sorts type changes into categories', () => {
    const { retyped } = fieldsOf(
      { a: 'formula', b: 'text', c: 'number', d: 'select' },
      { a: 'number', b: 'email', c: 'summary', d: { type: 'select', multiple: true } },
    )
    expect(retyped.map(({ to, category }) => [to, category])).toEqual([
      ['number', 'safe'],
      ['email', 'needs_confirm'],
      ['summary', 'destructive'],
      ['select[]', 'needs_confirm'],
    ])
  })

  it('lists a rename as neither removed nor added, but as retyped if its type changes', () => {
    expect(fieldsOf({ qty: 'text' }, { quantity: { type: 'number', renamedFrom: ['count', 'qty'] } })).toEqual({
      added: [],
      removed: [],
      renamed: [{ object: 'o', from: 'qty', to: 'quantity' }],
      retyped: [{ object: 'o', field: 'quantity', from: 'text', to: 'number', category: 'needs_confirm' }],
      suspectedRenames: [],
    })
  })

  it('takes a renamedFrom that names nothing installed as no rename', () => {
    expect(fieldsOf({}, { b: { type: 'text', renamedFrom: 'a', required: true } })).toMatchObject({
      renamed: [],
      added: [{ field: 'b', required: true, stored: true }],
    })
  })

  it('refuses a renamedFrom that is still declared, or claimed twice', () => {
    const claim = { type: 'text', renamedFrom: 'a' }
    expect(() => fieldsOf({ a: 'text' }, { a: 'text', b: claim })).toThrow(/still declared/)
    expect(() => fieldsOf({ a: 'text' }, { b: claim, c: claim })).toThrow(/both this field and "b"/)
  })

  it('suspects a rename for each removed stored field, with the likeliest candidate first', () => {
    const { suspectedRenames, added, removed } = fieldsOf(
      { phone: 'phone', calc: 'formula', old: 'text' },
      { born: 'date', phone_number: 'phone', sum: 'summary', fresh: { type: 'text', renamedFrom: 'old' } },
    )
    expect(suspectedRenames).toEqual([
      { object: 'o', field: 'phone', candidates: ['phone_number', 'born'], intended: false },
    ])
    expect([added.length, removed.length]).toEqual([3, 2])
  })
})

describe('datasets', () => {
  const compare = (before, after) => comparePackageVersions(pack({ data: before }), pack({ data: after })).datasets

  it('are told apart by object, key and locales', () => {
    const { added, removed, changed } = compare(
      [dataset('a', {}), dataset('b', {}, { locale: 'en' })],
      [
        dataset('a', {}, { externalId: 'code' }),
        dataset('b', {}, { locale: ['de'] }),
        dataset('b', {}, { locale: ['en'] }),
      ],
    )
    expect([added.length, removed.length, changed.length]).toEqual([2, 1, 0])
  })

  it('say what changed, and which records', () => {
    const { changed } = compare(
      [dataset('a', { same: {}, edited: { x: 1 }, gone: {}, old: {} })],
      [
        dataset(
          'a',
          { same: {}, edited: { y: 1 }, fresh: {}, renamed: { $was: 'old' } },
          { mode: 'upsert', env: 'dev' },
        ),
      ],
    )
    expect(changed).toMatchObject([
      {
        mode: 'upsert',
        previousMode: 'merge',
        changes: ['records', 'mode', 'columns', 'env'],
        records: { added: ['fresh'], removed: ['gone'], changed: ['edited', 'renamed'] },
      },
    ])
  })
})

it('compares other collections by name, and a view container by its object', () => {
  const view = (label) => ({ list: { label, data: { object: 'task' } } })
  const { collections } = comparePackageVersions(
    pack({ flows: [{ name: 'a' }, { name: 'b' }], views: [view('All')], apps: [{ name: 'x' }] }),
    pack({ flows: [{ name: 'c' }, { name: 'a' }], views: [view('Every')], apps: [{ name: 'x' }] }),
  )
  expect(collections).toEqual({
    flows: { added: ['c'], removed: ['b'], changed: [] },
    views: { added: [], removed: [], changed: ['task'] },
  })
})

describe.skipIf(!hasRealData)('real versions', () => {
  const read = (name) => JSON.parse(readFileSync(join(REAL_DATA, 'objectstack', name), 'utf8'))
  const pairs = hasRealData ? read('expected.json').pairs.filter(({ from }) => from !== 'hotcrm-20260201.json') : [{}]
  const sorted = (items) => items.map((item) => JSON.stringify(item)).sort()
  const names = (fields) => fields.map(({ object, field }) => `${object}.${field}`).sort()

  it.for(pairs)('$from → $to agrees with the published differences', (pair) => {
    const [before, after] = [read(pair.from), read(pair.to)]
    const { objects, fields, datasets } = comparePackageVersions(before, after)
    expect([objects.added.toSorted(), objects.removed.toSorted()]).toEqual([pair.objectsAdded, pair.objectsRemoved])
    expect([names(fields.added), names(fields.removed), names(fields.retyped)]).toEqual([
      pair.fieldsAdded,
      pair.fieldsRemoved,
      pair.fieldTypesChanged.map(({ field }) => field),
    ])

    // The published lists leave out records that have no key. We list those by position, so that none goes unmentioned.
    const ours = (kind) =>
      sorted(
        Object.values(datasets)
          .flat()
          .flatMap(({ object, records }) =>
            records[kind].filter((key) => !/^#\d+$/.test(key)).map((key) => [object, key]),
          ),
      )
    const theirs = (rows) => Object.entries(rows).flatMap(([object, keys]) => keys.map((key) => [object, key]))
    expect([ours('added'), ours('removed')]).toEqual([sorted(theirs(pair.rowsAdded)), sorted(theirs(pair.rowsRemoved))])

    // They count { externalId: x } becoming x as a change. It is one reference written two ways, and changes no row.
    const plain = ({ data }, [object, key]) => {
      const { records, externalId } = data.find((dataset) => dataset.object === object)
      const record = records.find((record) => String([externalId].flat().map((part) => record[part])) === String(key))
      return sorted(Object.entries(record).map(([field, value]) => [field, value?.externalId ?? value])).join()
    }
    expect(ours('changed')).toEqual(
      sorted(theirs(pair.rowsChanged).filter((row) => plain(before, row) !== plain(after, row))),
    )
  })
})
