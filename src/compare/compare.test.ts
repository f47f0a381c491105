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
      changed: [],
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

describe("a field's settings", () => {
  const text = (settings) => ({ a: { type: 'text', ...settings }, b: 'text' })

  it.for([
    [{ label: 'A' }, { label: 'B' }, [{ setting: 'label', from: 'A', to: 'B' }]],
    [{}, { required: true }, [{ setting: 'required', from: false, to: true }]],
    [{ unique: true }, { unique: 'global' }, [{ setting: 'unique', from: true, to: 'global' }]],
    [{}, { defaultValue: '' }, [{ setting: 'default', to: '' }]],
    [{ options: [{ value: 1 }] }, {}, [{ setting: 'options', from: [{ value: 1 }] }]],
    [{ type: 'secret', defaultValue: 'a' }, { defaultValue: 'b' }, [{ setting: 'default', from: '***', to: '***' }]],
    [{ required: false, unique: null }, { index: true }, []],
  ])('%j to %j', ([before, after, changes]) => {
    expect(fieldsOf(text(before), text(after)).changed).toEqual(
      changes.map((one) => ({ object: 'o', field: 'a', ...one })),
    )
  })

  it('include unique indexes, however they are written', () => {
    const indexes = (...fields) => ({ indexes: [{ fields, unique: true }] })
    expect(fieldsOf(text(), text(), indexes('a', 'b')).changed).toMatchObject([{ field: 'a, b', to: true }])
    expect(fieldsOf(text({ unique: true }), text(), indexes('a')).changed).toEqual([])
    expect(fieldsOf(text({ unique: true }), { c: { type: 'text', unique: true, renamedFrom: 'a' } }).changed).toEqual(
      [],
    )
  })
})

describe('values', () => {
  const changeOf = (before, after, options) =>
    comparePackageVersions(pack({ data: [before] }), pack({ data: [after] }), options).datasets.changed[0]

  it('are listed for changed cells and new records, as plain JSON', () => {
    const { cells, newRecords } = changeOf(
      dataset('a', { A: { on: false, gone: null, link: 'x' }, B: {} }),
      dataset('a', { A: { on: true, link: { externalId: 'x' } }, C: { $was: 'B' }, D: { big: [2n ** 70n] } }),
    )
    expect(cells).toStrictEqual([
      { key: 'A', column: 'on', from: false, to: true },
      { key: 'A', column: 'gone', from: null },
      { key: 'C', column: 'name', from: 'B', to: 'C' },
    ])
    expect(newRecords).toEqual([{ key: 'D', values: { big: ['1180591620717411303424'] } }])
  })

  it('that are too large are only counted, unless all are asked for', () => {
    const [before, after] = ['a', 'b'].map((letter) => dataset('a', { A: { x: letter.repeat(200_000), y: letter } }))
    expect(changeOf(before, after)).toMatchObject({ cells: [{ column: 'y' }], omitted: { cells: 1 } })
    expect(changeOf(before, after, { full: true }).cells).toHaveLength(2)
  })

  it.for([
    ['stays', { pin: 'password' }, { pin: 'password' }],
    ['stops being one', { pin: 'secret' }, { pin: 'text' }],
    ['becomes one', { pin: 'text' }, { pin: 'secret' }],
    ['is renamed', { pin: 'secret' }, { code: { type: 'text', renamedFrom: 'pin' } }],
    ['is removed', { pin: 'secret' }, { other: 'formula' }],
  ])('leave out a secret field that %s', ([, before, after]) => {
    const version = (fields, word) => {
      const values = Object.fromEntries(Object.keys(fields).map((name) => [name, name === 'other' ? undefined : word]))
      const data = [dataset('o', { Same: values, [word.length]: values })]
      return pack({ objects: [object('o', { name: 'text', ...fields })], data })
    }
    expect(JSON.stringify(comparePackageVersions(version(before, 'hush'), version(after, 'hush!')))).not.toContain(
      'hush',
    )
  })

  it("leave out the settings' secrets, through renames of the table and the column", () => {
    const before = dataset('keys', { A: { token: 'hush', n: 1 } })
    const after = dataset(
      'api',
      { A: { hash: 'hush!', n: 2 } },
      { renamedFrom: 'keys', columns: { hash: { renamedFrom: 'token' } } },
    )
    for (const tables of [{ 'public.keys': { secret: ['Token'] } }, { api: { secret: ['hash'] } }])
      expect(changeOf(before, after, { tables }).cells).toEqual([{ key: 'A', column: 'n', from: 1, to: 2 }])
    const back = comparePackageVersions(pack({ data: [after] }), pack({ data: [before] }), {
      tables: { api: { secret: ['hash'] } },
    })
    expect(JSON.stringify(back)).not.toContain('hush')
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

describe('the records of a renamed parent', () => {
  const recordsOf = (before, after) =>
    Object.fromEntries(comparePackageVersions(before, after).datasets.changed.map((one) => [one.object, one.records]))
  const nested = {
    hints: { object: 'hint', parent: 'role', nested: { tags: { object: 'tag', parent: 'hint', value: 'word' } } },
  }
  const roles = (role, tags = ['new']) =>
    pack({ data: [dataset('role', [{ ...role, hints: [{ name: 'intro', tags }] }], { nested })] })
  const changed = (key) => ({ added: [], removed: [], changed: [key] })
  const allOf = (role) => ({
    role: changed(role),
    hint: changed([role, 'intro']),
    tag: changed([`["${role}","intro"]`, 'new']),
  })
  const [admin, owner] = [roles({ name: 'Admin' }), roles({ name: 'Owner', $was: 'Admin' })]

  it('are changed, and not removed and added, at any depth and on the way back too', () => {
    expect(recordsOf(admin, owner)).toEqual(allOf('Owner'))
    expect(recordsOf(owner, admin)).toEqual(allOf('Admin'))
  })

  it('go by their keys, and not their positions, where the parent has a composite one', () => {
    expect(recordsOf(roles({ name: 'Admin' }, ['old', 'new']), admin)).toEqual({
      tag: { added: [], removed: [['["Admin","intro"]', 'old']], changed: [] },
    })
  })

  it('are not those whose key only has the same text', () => {
    const version = (name, more) =>
      pack({
        objects: [object('role', { name: 'text' }), object('hint', { role: 'text', name: 'text' })],
        data: [
          dataset('role', [{ name, ...more }]),
          dataset('hint', [{ role: name, name: 'intro' }], { externalId: ['role', 'name'] }),
          dataset('page', [{ name }]),
        ],
      })
    expect(recordsOf(version('Admin'), version('Owner', { $was: 'Admin' }))).toMatchObject({
      hint: { changed: [] },
      page: { changed: [] },
    })
  })
})
