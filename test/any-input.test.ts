import fc from 'fast-check'
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate'
import { loadPackage, SeedkeepError } from 'seedkeep'
import writeXlsx from 'write-excel-file/node'
import { dataset, object, pack, STATUS } from './support/packages.js'
import { counts, describe, expect, it, once } from './support/suite.js'

const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
const effort = Number(process.env.SEEDKEEP_TEST_EFFORT ?? 1)

/** Tries each input. Some must be taken and some refused, and a refusal must be the package's fault. */
async function expectTakenOrRefused(inputs, runs, attempt) {
  const outcomes = new Set()
  const property = fc.asyncProperty(inputs, async (input) => {
    try {
      await attempt(input)
      outcomes.add('taken')
    } catch (error) {
      if (!(error instanceof SeedkeepError) || error.code !== 'INVALID_PACKAGE') throw error
      expect(error.problems.length).toBeGreaterThan(0)
      outcomes.add('refused')
    }
  })
  await fc.assert(property, { seed, numRuns: runs * effort })
  expect([...outcomes].sort()).toEqual(['refused', 'taken'])
}

const MARKS = [
  ...'"\',;:\t\r\n\0\\{}[]&*!#|<>-=? \ufeff\ud800',
  '__proto__',
  '1e999',
  '*a',
  '!!binary ',
  '</c>',
  '$was',
  'null',
  '---\n',
]
const edits = fc.array(
  fc.tuple(fc.nat(), fc.nat(6), fc.oneof(fc.constantFrom(...MARKS), fc.string({ unit: 'binary', maxLength: 2 }))),
  { maxLength: 3 },
)

function damaged(text, changes) {
  return changes.reduce((now, [spot, cut, added]) => {
    const at = spot % (now.length + 1)
    return now.slice(0, at) + added + now.slice(at + cut)
  }, text)
}

describe('a damaged record file gives records or is refused', () => {
  const read = async (file, name, content) => {
    file(name, content)
    const { data } = await loadPackage(
      file('seeds.json', pack({ objects: [STATUS], data: [{ object: 'status', file: name }] })),
    )
    expect(data[0].records.filter((record) => !('name' in record))).toEqual([])
  }

  once.for([
    ['csv', 'name,label,rate,active\r\nOpen,"a, ""b"" c",1.5,true\r\nDone,,2,false\r\n'],
    ['tsv', 'name\tlabel\trate\nOpen\ta b\t1.5\nDone\t\t2\n'],
    ['json', '[{"name":"Open","label":"a \\"b\\"","rate":1.5},{"name":"Done","active":true}]'],
    ['jsonl', '{"name":"Open","label":"a","rate":1.5}\n{"name":"Done","active":true}\n'],
    ['yaml', '- name: Open\n  label: &a "b"\n  rate: 1.5\n- { name: Done, label: *a, active: true }\n'],
  ])('%s', async ([format, text], { file }) => {
    const contents = fc.tuple(edits, fc.constantFrom('utf8', 'utf8', 'latin1', 'utf16le'))
    await expectTakenOrRefused(contents, 100, ([changes, encoding]) =>
      read(file, `records.${format}`, Buffer.from(damaged(text, changes), encoding)),
    )
  })

  once('xlsx', async ({ file }) => {
    const bytes = await writeXlsx([
      ['name', 'rate', 'active'],
      ['Open', 1.5, true],
      ['Done', 2, false],
    ]).toBuffer()
    const parts = unzipSync(bytes)
    await expectTakenOrRefused(
      fc.tuple(fc.constantFrom('the archive', ...Object.keys(parts)), edits),
      100,
      ([part, changes]) => {
        const content = parts[part]
          ? Buffer.from(zipSync({ ...parts, [part]: strToU8(damaged(strFromU8(parts[part]), changes)) }))
          : Buffer.from(damaged(bytes.toString('latin1'), changes), 'latin1')
        return read(file, 'records.xlsx', content)
      },
    )
  })
})

const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 4 }),
  fc.string({ unit: fc.constantFrom(...MARKS), maxLength: 3 }),
)
const value = fc.oneof(
  text,
  fc.jsonValue({ maxDepth: 2 }),
  fc.double(),
  fc.bigInt(),
  fc.date(),
  fc.date({ noInvalidDate: true }).map((date) => date.toISOString()),
  fc
    .tuple(
      fc.constantFrom('2024-02-29', '23:59:59.123456', '2024-01-02T03:04:05+05:30', '-1.50e3', 'true', '[1]'),
      edits,
    )
    .map(([sample, changes]) => damaged(sample, changes.slice(2))),
)

/** Under upsert, a value that did not come back as it was sent would be written again. */
async function expectStable(site, version, records) {
  expect((await site.apply(version)).failures).toEqual([])
  expect(counts(await site.apply(version, { dryRun: true }))).toEqual({ unchanged: records })
}

it('any value is stored so that it compares as unchanged, or is refused', async ({ site }) => {
  const types = ['text', 'number', 'boolean', 'date', 'datetime', 'time', 'json', 'multiselect']
  const objects = [object('item', { name: 'text', ...Object.fromEntries(types.map((type) => [type, type])) })]
  let run = 0
  await expectTakenOrRefused(fc.tuple(fc.constantFrom(...types), value), 60, ([type, given]) =>
    expectStable(
      site,
      pack({ objects, data: [dataset('item', [{ name: `${run++}`, [type]: given }], { mode: 'upsert' })] }),
      1,
    ),
  )
})

it('any two keys land as two rows, or are refused', async ({ site }) => {
  const part = fc.oneof(text, fc.constantFrom(null, '', 'a', 'a,b', '["a"]', 1, '1', true), value)
  const objects = [object('item', { run: 'number', one: 'text', other: 'text' })]
  let run = 0
  await expectTakenOrRefused(
    fc.tuple(fc.record({ one: part, other: part }), fc.record({ one: part, other: part })),
    40,
    (keys) => {
      run++
      const records = keys.map((key) => ({ run, ...key }))
      return expectStable(
        site,
        pack({ objects, data: [dataset('item', records, { mode: 'upsert', externalId: ['run', 'one', 'other'] })] }),
        2,
      )
    },
  )
})
