import { describe, expect, it } from 'vitest'
import { dataset, lookup, object, pack } from '../../test/support/packages.js'
import { comparePackageVersions } from '../index.js'

const suspectsOf = (before, after, objects = []) =>
  comparePackageVersions(pack({ objects, data: before }), pack({ objects, data: after })).datasets.changed.flatMap(
    ({ suspectedRenames }) => suspectedRenames.map(({ from, to }) => `${from} → ${to}`),
  )
const among = (before, after, more = {}) => suspectsOf([dataset('role', before, more)], [dataset('role', after, more)])

describe('a dropped and an added record', () => {
  it.for([
    ['Admin', 'Administrator'],
    ['Administrator', 'Admin'],
    ['Admin', 'Site Admin'],
    ['admin', 'Admin'],
    ['in_progress', 'InProgress'],
    ['Cancelled', 'Canceled'],
    ['Recieved', 'Received'],
    ['Cote d’Ivoire', "Côte d'Ivoire"],
    ['Админ', 'Администратор'],
  ])('are suspected by their keys: %s, %s', ([from, to]) => {
    expect(among({ [from]: {} }, { [to]: {} })).toEqual([`${from} → ${to}`])
  })

  it.for([
    ['Admin', 'Billing'],
    ['Editor', 'Auditor'],
    ['Viewer', 'Reviewer'],
    ['Active', 'Inactive'],
    ['Iran', 'Iraq'],
    ['Gambia', 'Zambia'],
    ['Plan A', 'Plan B'],
    ['Tier 1', 'Tier 10'],
    ['users.read', 'users.write'],
    ['C++', 'C#'],
  ])('are not, though their plain values agree: %s, %s', ([from, to]) => {
    const values = { color: 'red', active: true, rank: 1 }
    expect(among({ [from]: values }, { [to]: values })).toEqual([])
  })

  it('are suspected by a text that only they have', () => {
    const [own, common] = [{ about: 'Can do everything' }, { about: 'An ordinary role' }]
    expect(among({ Root: own }, { Owner: own })).toEqual(['Root → Owner'])
    expect(among({ Root: common, Guest: common }, { Owner: common, Guest: common })).toEqual([])
    expect(among({ Root: own }, { Owner: own, Root: own })).toEqual([])
  })

  it('are not where their values tell them apart', () => {
    const [niger, nigeria] = [
      { code: 'NE', dial: 227, capital: 'Niamey' },
      { code: 'NG', dial: 234, capital: 'Abuja' },
    ]
    expect(among({ Niger: niger }, { Nigeria: nigeria })).toEqual([])
  })

  it('are paired once, with the likeliest', () => {
    expect(among({ Admin: { rank: 1 } }, { Admins: { rank: 2 }, Administrator: { rank: 1 } })).toEqual([
      'Admin → Administrator',
    ])
  })

  it('are not with $was, in insert mode, or where one has moved to another dataset', () => {
    expect(among({ Admin: {} }, { Administrator: { $was: 'Admin' } })).toEqual([])
    expect(among({ Admin: {} }, { Administrator: {} }, { mode: 'insert' })).toEqual([])
    const after = [dataset('role', { Administrator: {} }), dataset('role', { Admin: {} }, { env: 'dev' })]
    expect(suspectsOf([dataset('role', { Admin: {} })], after)).toEqual([])
  })

  it('are not where their keys differ in a reference, which follows its target', () => {
    const version = (role, more) => [
      dataset('role', { [role]: more }),
      dataset('grant', [{ role, action: 'read' }], { externalId: ['role', 'action'] }),
    ]
    const declared = [object('role', { name: 'text' }), object('grant', { role: lookup('role'), action: 'text' })]
    for (const objects of [[], declared])
      expect(suspectsOf(version('Admin', {}), version('Administrator', { $was: 'Admin' }), objects)).toEqual([])
  })

  it('are found among too many to compare each with each', () => {
    const many = (word) => Array.from({ length: 3000 }, (_, at) => ({ name: `${word} ${at}` }))
    expect(among([...many('old'), { name: 'Admin' }], [...many('new'), { name: 'Administrator' }])).toEqual([
      'Admin → Administrator',
    ])
  })
})
