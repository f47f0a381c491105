import { describe, expect, it } from 'vitest'
import type { Problem } from '../../errors/problem.js'
import type { Json, JsonObject } from '../../table/json.js'
import { itemsIn, splitArtifact } from '../bodies.js'
import { expandNested } from './expand.js'

const cel = (source: string): JsonObject => ({ dialect: 'cel', source })
const HINTS = { object: 'hint', parent: 'role' }
const GRANTS = { object: 'grant', parent: 'role', value: 'right' }

function expand(dataset: JsonObject, objects: Json[] = []): { data: JsonObject[]; problems: Problem[] } {
  const problems: Problem[] = []
  const artifact = { manifest: { id: 'app' }, objects, data: [{ object: 'role', records: [], ...dataset }] }
  const written = JSON.stringify(artifact)
  const [bodies] = expandNested(splitArtifact(artifact, {}, problems), {}, problems)
  expect(JSON.stringify(artifact)).toBe(written)
  return { data: bodies.flatMap((body) => itemsIn(body.artifact, 'data')) as JsonObject[], problems }
}

describe("a child dataset's settings", () => {
  const shared = { mode: 'merge', env: 'dev', locale: 'de', scope: 'global', onRemove: 'delete' }
  const text = { values: 'text', decimal: ',', dateOrder: 'dmy', delimiter: ';' }
  const conditions = { when: cel('a'), inherit: true }

  it.each<[string, JsonObject, JsonObject, JsonObject]>([
    ["are the parent's", { ...shared, ...text, ...conditions }, {}, { ...shared, ...text, ...conditions }],
    ['are its own first', { mode: 'merge', env: 'dev' }, { mode: 'upsert' }, { mode: 'upsert', env: 'dev' }],
    ['have its own conditions', conditions, { when: cel('b'), inherit: false }, { when: cel('b'), inherit: false }],
    ["leave out what names the parent's table", { onRemove: { set: {} }, columns: {}, renamedFrom: 'a' }, {}, {}],
    ['leave out a bad one', { mode: 'merg' }, {}, {}],
    ['key by the parent and externalId', {}, { externalId: ['a', 'b'] }, { externalId: ['role', 'a', 'b'] }],
    ['key by the parent and the value', {}, { value: 'a' }, { externalId: ['role', 'a'] }],
    ['keep the order of a whole key', {}, { externalId: ['a', 'role'] }, { externalId: ['a', 'role'] }],
  ])('%s', (_, parent, own, expected) => {
    const [, child] = expand({ ...parent, nested: { hints: { ...HINTS, ...own } } }).data
    expect(child).toEqual({ object: 'hint', externalId: ['role', 'name'], records: [], ...expected })
  })
})

describe('a child record', () => {
  const ref = { dialect: 'ref', object: 'right', key: 'r' }

  it.each<[string, JsonObject, JsonObject, Json, JsonObject]>([
    ['is a value', {}, { name: 'A' }, 'r', { role: 'A', right: 'r' }],
    ['is a composite key', {}, { name: 'A' }, ['r', 1], { role: 'A', right: ['r', 1] }],
    ['is a ref', {}, { name: 'A' }, ref, { role: 'A', right: ref }],
    ['is a wrapped key', {}, { name: 'A' }, { externalId: 'r' }, { role: 'A', right: { externalId: 'r' } }],
    ['has more fields', {}, { name: 'A' }, { right: 'r', note: 1 }, { role: 'A', right: 'r', note: 1 }],
    ['names a label', { externalId: '$key' }, { $key: 'a' }, 'r', { role: 'a', right: 'r' }],
    ['names a composite key', { externalId: ['a', 'b'] }, { a: 1, b: null }, 'r', { role: [1, null], right: 'r' }],
    ['leaves out the tenant', { externalId: ['org', 'name'] }, { name: 'A' }, 'r', { role: 'A', right: 'r' }],
    [
      'unwraps a reference',
      { externalId: ['a', 'b'] },
      { a: ref, b: [1, 'x'] },
      'r',
      { role: ['r', '["1","x"]'], right: 'r' },
    ],
    [
      'was under this parent',
      {},
      { name: 'A' },
      { right: 'r', $was: 'q' },
      { role: 'A', right: 'r', $was: [['A', 'q']] },
    ],
    [
      'was under its former key',
      {},
      { name: 'A', $was: 'Z' },
      { right: 'r', $was: 'q' },
      {
        role: 'A',
        right: 'r',
        $was: [
          ['A', 'q'],
          ['Z', 'q'],
        ],
      },
    ],
    ["has its parent's condition", {}, { name: 'A', $when: cel('a') }, 'r', { role: 'A', right: 'r', $when: cel('a') }],
    ['has its own condition', {}, { name: 'A', $when: null }, { $when: 'b' }, { role: 'A', $when: 'b' }],
    ['has both', {}, { name: 'A', $when: 'a || c' }, { $when: cel('b') }, { role: 'A', $when: cel('(a || c) && (b)') }],
    ['keeps a bad condition', {}, { name: 'A', $when: 'a' }, { $when: 7 }, { role: 'A', $when: 7 }],
  ])('%s', (_, settings, parent, child, expected) => {
    const { data, problems } = expand({
      ...settings,
      nested: { rights: GRANTS },
      records: [{ ...parent, rights: [child] }],
    })
    expect(problems).toEqual([])
    expect(data.map(({ records }) => records)).toEqual([[parent], [expected]])
  })

  it('is cleaned, so that the flat dataset needs no settings for that', () => {
    const { data } = expand({
      nulls: ['-'],
      nested: { hints: { ...HINTS, skipColumns: ['note'] } },
      records: [{ name: 'A', hints: [{ name: 'h', text: '-', note: 1 }] }],
    })
    expect(data[1]).toEqual({
      object: 'hint',
      externalId: ['role', 'name'],
      records: [{ role: 'A', name: 'h', text: null }],
    })
  })

  it('passes settings and conditions on to its own children', () => {
    const { data } = expand({
      when: cel('w'),
      nested: { hints: { ...HINTS, mode: 'merge', nested: { steps: { object: 'step', parent: 'hint', value: 'n' } } } },
      records: [{ name: 'A', $when: 'a', hints: [{ name: 'h', $when: 'b', steps: [{ n: 1, $when: 'c' }] }] }],
    })
    expect(data[2]).toEqual({
      object: 'step',
      mode: 'merge',
      when: cel('w'),
      externalId: ['hint', 'n'],
      records: [{ hint: ['A', 'h'], n: 1, $when: cel('((a) && (b)) && (c)') }],
    })
  })
})

describe('bad input', () => {
  const one = (record: JsonObject): JsonObject => ({ records: [{ name: 'A', ...record }] })
  const own = (settings: JsonObject): JsonObject => ({ nested: { hints: { ...HINTS, ...settings } } })

  it.each<[JsonObject, string, string]>([
    [one({ hints: 'a' }), 'records[0].hints', 'expected a list'],
    [{ ...one({ hints: 'a, b' }), values: 'text' }, 'records[0].hints', 'expected a list'],
    [one({ hints: ['a'] }), 'records[0].hints[0]', 'must be an object'],
    [one({ hints: [{ name: 'a', Role: 'A' }] }), 'records[0].hints[0]', 'refers to the parent'],
    [one({ hints: [{ name: 'a' }], name: cel('1') }), 'records[0]', 'no key'],
    [{ mode: 'insert', records: [{ name: 'A', hints: [{}] }, { name: 'A' }] }, 'records[0]', 'no key'],
    [
      { ...own({ externalId: ['a', 'b'] }), ...one({ hints: [{ a: 1, b: 2, $was: 'x' }] }) },
      'records[0].hints[0]',
      'own key',
    ],
    [{ ...own({ parent: ['a', 'b'] }), ...one({ hints: [{}] }) }, 'records[0]', '1 part'],
    [{ externalId: 'hints' }, 'nested.hints', 'needed as a column'],
    [{ columns: { hints: {} } }, 'nested.hints', 'needed as a column'],
    [{ object: 'declared' }, 'nested.hints', 'needed as a column'],
    [{ nested: { $was: HINTS } }, 'nested.$was', 'starts with $'],
    [{ nested: { hints: 'hint' } }, 'nested.hints', 'expected object'],
    [own({ parent: undefined }), 'nested.hints.parent', 'is missing'],
    [own({ value: 'role' }), 'nested.hints.value', "parent's column"],
    [own({ file: 'a.csv' }), 'nested.hints.file', 'no setting'],
    [own({ nested: { steps: { ...HINTS, mod: 'merge' } } }), 'nested.hints.nested.steps.mod', 'no setting'],
  ])('%j is refused at %s', (dataset, path, words) => {
    const { problems } = expand({ ...own({}), ...dataset }, [{ name: 'declared', fields: { hints: { type: 'json' } } }])
    expect(problems).toMatchObject([{ path: `data[0].${path}`, message: expect.stringContaining(words) }])
  })
})
