import fc from 'fast-check'
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate'
import { loadPackage, SeedkeepError } from 'seedkeep'
import writeXlsx from 'write-excel-file/node'
import { dataset, object, pack } from './support/packages.js'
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

const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 4 }),
  fc.string({ unit: fc.constantFrom(...MARKS), maxLength: 3 }),
)
const storable = text.filter((label) => label.isWellFormed() && !label.includes('\0'))

const ITEM = object('item', { name: 'text', label: 'text', rate: 'number' })
const FIELDS = Object.keys(ITEM.fields)

async function read(file, name, content) {
  file(name, content)
  const { data } = await loadPackage(
    file('seeds.json', pack({ objects: [ITEM], data: [{ object: 'item', file: name }] })),
  )
  const { records } = data[0]
  // A header may spell the key loosely, as `-name`.
  expect(
    records.filter(
      (record) => !Object.keys(record).some((field) => field.replace(/[\s_-]/g, '').toLowerCase() === 'name'),
    ),
  ).toEqual([])
  return records
}

/** Some formats give a number as its digits, for the column to read. */
const spelled = (records) => records.map((record) => ({ ...record, rate: String(record.rate) }))

const delimited = (delimiter) => (records) =>
  [FIELDS, ...records.map(({ name, label, rate }) => [name, `"${label.replaceAll('"', '""')}"`, rate])]
    .map((cells) => `${cells.join(delimiter)}\r\n`)
    .join('')

/** None of these shares code with a reader. */
const WRITERS = {
  csv: delimited(','),
  tsv: delimited('\t'),
  json: (records) => JSON.stringify(records, null, 1),
  jsonl: (records) => records.map((record) => `${JSON.stringify(record)}\n`).join(''),
  yaml: (records) =>
    records
      .map(({ name, label, rate }) => `- name: ${name}\n  label: ${JSON.stringify(label)}\n  rate: ${rate}\n`)
      .join(''),
}

const UNICODE = {
  utf8: (content) => Buffer.from(content),
  'utf8 with a mark': (content) => Buffer.from(`\ufeff${content}`),
  utf16le: (content) => Buffer.from(content, 'utf16le'),
  'utf16be with a mark': (content) => Buffer.from(`\ufeff${content}`, 'utf16le').swap16(),
}
const WESTERN = { '€': '\x80', '“': '\x93', '”': '\x94' }
const ENCODINGS = {
  ...UNICODE,
  'windows-1252': (content) =>
    Buffer.from(
      content.replace(/[^\0-\x7f\xa0-\xff]/g, (letter) => WESTERN[letter] ?? '?'),
      'latin1',
    ),
}

const workbook = (records) => writeXlsx([FIELDS, ...records.map(Object.values)]).toBuffer()

describe('a record file gives back what was written', () => {
  const rate = fc.integer().map((cents) => cents / 100)
  const recordsWith = (label) =>
    fc
      .array(fc.tuple(label, rate), { minLength: 1, maxLength: 8 })
      .map((rows) => rows.map(([label, rate], at) => ({ name: `r${at}`, label, rate })))

  once.for(Object.keys(WRITERS))('%s', async (format, { file }) => {
    const property = fc.asyncProperty(
      recordsWith(storable),
      fc.constantFrom(...Object.keys(UNICODE)),
      async (records, encoding) => {
        const content = UNICODE[encoding](WRITERS[format](records))
        expect(spelled(await read(file, `records.${format}`, content))).toEqual(spelled(records))
      },
    )
    await fc.assert(property, { seed, numRuns: 40 * effort })
  })

  once('xlsx', async ({ file }) => {
    // The writer loses `__proto__` and what XML cannot hold, and a cell has no empty text.
    const labels = storable.filter(
      (label) => label !== '__proto__' && /^[^\p{C}\ufffd]+$/u.test(label.replace(/[\t\n]/g, ' ')),
    )
    const property = fc.asyncProperty(recordsWith(labels), async (records) => {
      expect(await read(file, 'records.xlsx', await workbook(records))).toEqual(records)
    })
    await fc.assert(property, { seed, numRuns: 40 * effort })
  })
})

describe('a damaged record file is refused, or gives what the damage spared', () => {
  const RECORDS = [
    { name: 'Open', label: ' Café “crème”, "5 €"\\\n', rate: 1.5 },
    { name: 'Done', label: 'b', rate: 2 },
  ]
  /** What a file says after any damage, in the formats that have a second reader to ask. */
  const PARSERS = {
    json: JSON.parse,
    jsonl: (content) =>
      content.split(/[\r\n]/).flatMap((line) => (line.trim() ? [JSON.parse(line.replace(/^\ufeff/, ''))] : [])),
  }
  const from = (start, content, changes) => content.slice(0, start) + damaged(content.slice(start), changes)

  once.for(Object.keys(WRITERS))('%s', async (format, { file }) => {
    const whole = WRITERS[format](RECORDS)
    const inputs = fc.tuple(edits, fc.boolean(), fc.constantFrom(...Object.keys(ENCODINGS)))
    await expectTakenOrRefused(inputs, 150, async ([changes, sparesFirst, encoding]) => {
      const content = from(sparesFirst ? whole.indexOf('Done') : 0, whole, changes)
      const records = await read(file, `records.${format}`, ENCODINGS[encoding](content))
      if (sparesFirst) expect(spelled(records)[0]).toEqual(spelled(RECORDS)[0])
      if (format in PARSERS && encoding in UNICODE) {
        const texts = (list) => list.map((record) => Object.values(record).filter((cell) => typeof cell === 'string'))
        expect(texts(records)).toEqual(texts(PARSERS[format](content.toWellFormed().replace(/^\ufeff+/, ''))))
      }
    })
  })

  once('xlsx, in a part', async ({ file }) => {
    const parts = unzipSync(await workbook(RECORDS))
    await expectTakenOrRefused(
      fc.tuple(fc.constantFrom(...Object.keys(parts)), edits, fc.boolean()),
      150,
      async ([part, changes, sparesFirst]) => {
        const xml = strFromU8(parts[part])
        const second = xml.search(/Done|<row r="3"/)
        const content = strToU8(from(sparesFirst ? Math.max(second, 0) : 0, xml, changes))
        const records = await read(file, 'records.xlsx', Buffer.from(zipSync({ ...parts, [part]: content })))
        if (second < 0) expect(records).toEqual(RECORDS)
        else if (sparesFirst) expect(records[0]).toEqual(RECORDS[0])
      },
    )
  })

  once('xlsx, in the archive', async ({ file }) => {
    const whole = Buffer.from(zipSync(unzipSync(await workbook(RECORDS)), { level: 0, mtime: '2026-01-01' }))
    const inLabel = fc.nat(8).map((offset) => whole.indexOf('Café') + offset)
    const flips = fc.tuple(fc.oneof(fc.nat(whole.length - 1), inLabel), fc.nat(7))
    await expectTakenOrRefused(flips, 100, async ([at, bit]) => {
      const bytes = Buffer.from(whole)
      bytes[at] ^= 1 << bit
      expect(await read(file, 'records.xlsx', bytes)).toEqual(RECORDS)
    })
  })
})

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

it('any text is stored as it was written', async ({ site, column }) => {
  const labels = fc.sample(storable, { seed, numRuns: 200 * effort })
  const records = labels.map((label, at) => ({ name: `r${at}`, label, rate: at }))
  await site.apply(pack({ objects: [ITEM], data: [dataset('item', records)] }))
  expect(await column`select label from item order by rate`).toEqual(labels)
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
