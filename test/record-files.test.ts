import { randomBytes } from 'node:crypto'
import { strToU8, unzipSync, zipSync } from 'fflate'
import { loadPackage } from 'seedkeep'
import writeXlsx from 'write-excel-file/node'
import { dataset, object, pack } from './support/packages.js'
import { codes, describe, expect, failure, it, once } from './support/suite.js'

const PRODUCT = object('product', {
  code: 'text',
  full_name: 'text',
  price: 'currency',
  since: 'date',
  active: 'boolean',
})
const CLEAN = [
  { code: '00501', full_name: 'Café “crème”, 5 €', price: 1234.5, since: '2026-03-31', active: 1 },
  { code: 'NO', full_name: null, price: 1.1, since: '2026-04-03', active: 0 },
]
const NAME = CLEAN[0].full_name
const CSV = `code,full_name,price,since,active\n00501,"${NAME}",1234.5,2026-03-31,true\nNO,,1.10,2026-04-03,false\n`

const packageOf = (file, name, content, more = {}, objects = [PRODUCT]) => {
  file(name, content)
  return file(
    'seeds.json',
    pack({ objects, data: [{ object: 'product', externalId: 'code', mode: 'merge', file: name, ...more }] }),
  )
}
const rows = (sql) => sql`select code, full_name, price, since, active from product order by code`

const cell = (value, format) => (value === null ? null : { value, type: value.constructor, format })
const workbook = (...sheets) =>
  writeXlsx(
    sheets.map(([sheet, data]) => ({
      sheet,
      data: data.map((row) => row.map((item) => (Array.isArray(item) ? cell(...item) : cell(item)))),
    })),
  ).toBuffer()
const SHEET = [
  ['Price list'],
  [],
  ['Code', 'Full name', 'Price', 'Since', 'Active'],
  [[501, '00000'], NAME, [1234.5, '#,##0.00'], [new Date('2026-03-31'), 'dd/mm/yyyy'], true],
  ['NO', null, 0.8 + 0.3000000000000001, '3 April 2026', 'no'],
]

describe('a record file gives the same rows', () => {
  it.for([
    ['as clean CSV', 'a.csv', CSV],
    ['with a BOM and CRLF', 'a.csv', `\ufeff${CSV.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', 'a.csv', Buffer.from(`\ufeff${CSV}`, 'utf16le')],
    [
      'in Windows-1252',
      'a.csv',
      Buffer.from(CSV.replace('“', '\x93').replace('”', '\x94').replace('€', '\x80'), 'latin1'),
    ],
    [
      'with semicolons and decimal commas',
      'a.csv',
      `code;full_name;price;since;active\n00501;${NAME};1.234,5;31.03.2026;WAHR\nNO;;1,10;03.04.2026;FALSCH\n`,
    ],
    [
      'with a title, empty rows and other headers',
      'a.csv',
      `Price list,,,,\n\n Code,Full Name,PRICE,Since,Active,\n,,,,\n00501,"${NAME}","1,234.50",3/31/2026,Yes,\n\nNO,,1.1,4/3/2026,N,\n`,
    ],
    [
      'with every field quoted',
      'a.csv',
      `"code","full_name","price","since","active"\n"00501","${NAME}","1234.5","31-Mar-2026","1"\n"NO",,"1.1","April 3, 2026","0"`,
    ],
    [
      'as TSV',
      'a.tsv',
      `code\tfull_name\tprice\tsince\tactive\n00501\t${NAME}\t1234.5\t2026/03/31\tt\nNO\t\t1.1\t2026/4/3\tf\n`,
    ],
    ['as JSON', 'a.json', JSON.stringify(CLEAN)],
    ['as JSON inside an object', 'a.json', `\ufeff${JSON.stringify({ version: 1, products: CLEAN })}`],
    ['as JSON Lines', 'a.jsonl', `${CLEAN.map((row) => JSON.stringify(row)).join('\r\n\r\n')}\n`],
    [
      'as YAML',
      'a.yaml',
      `- { code: 00501, full_name: '${NAME}', price: 1234.50, since: 31.03.2026, active: yes }\n- code: NO\n  full_name:\n  price: 1.10\n  since: 2026-04-03\n  active: False\n`,
    ],
    ['as xlsx', 'a.xlsx', () => workbook(['Notes', [['Read me']]], ['Sheet 2', SHEET])],
  ])('%s', async ([, name, content], { site, file, sql }) => {
    await site.apply(packageOf(file, name, typeof content === 'function' ? await content() : content))
    expect(await rows(sql)).toEqual(CLEAN)
    // A new tenant is seeded from the ledger's copy, which must read the same.
    await sql`delete from product`
    await site.addTenant('late')
    expect(await rows(sql)).toEqual(CLEAN)
  })
})

describe('what is ambiguous', () => {
  it.for([
    [
      'code,since\na,03/04/2026',
      /a\.csv:2 .*day or its month first\n.*dateOrder/,
      { dateOrder: 'mdy' },
      { since: '2026-03-04' },
    ],
    ['code,price\na,"1,234"', /a\.csv:2 .*could be 1234 or 1\.234\n.*decimal/, { decimal: ',' }, { price: 1.234 }],
    ['code;price\na;1.234', /could be 1\.234 or 1234/, { decimal: ',' }, { price: 1234 }],
    [
      Buffer.from('code,full_name\na,\x93\xfa\x96\x7b\x8c\xea\x82\xcc', 'latin1'),
      /not UTF-8, UTF-16 or Windows-1252 text\n.*encoding/,
      { encoding: 'shift_jis' },
      { full_name: '日本語の' },
    ],
  ])('is refused with the setting that settles it: %#', async ([csv, message, setting, row], { site, file, sql }) => {
    expect((await failure(site.apply(packageOf(file, 'a.csv', csv)))).message).toMatch(message)
    await site.apply(packageOf(file, 'a.csv', csv, setting))
    expect(await rows(sql)).toMatchObject([row])
  })
})

describe('a file that is not UTF-8', () => {
  const POLISH = Buffer.from('code,full_name\na,\xa3\xf3d\x9f', 'latin1')

  once('is read as Windows-1252, with a warning that strict leaves one', async ({ site, file, column }) => {
    const { warnings } = await site.apply(await loadPackage(packageOf(file, 'a.csv', POLISH)), { strict: true })
    expect(warnings).toMatchObject([
      {
        code: 'ENCODING_ASSUMED',
        line: 2,
        message: expect.stringContaining('"£ódŸ"'),
        hint: expect.stringContaining('encoding:'),
      },
    ])
    expect((await site.apply(packageOf(file, 'a.csv', POLISH, { encoding: 'windows-1250' }))).warnings).toEqual([])
    expect(await column`select full_name from product`).toEqual(['Łódź'])
  })

  once('gets that warning as a package file too', async ({ site, file }) => {
    const json = JSON.stringify(pack({ objects: [PRODUCT], label: 'Café' }))
    expect(codes((await site.apply(file('a.json', Buffer.from(json, 'latin1')))).warnings)).toEqual([
      'ENCODING_ASSUMED',
    ])
  })

  once('is known by its byte order mark once it is saved as UTF-8', async ({ file }) => {
    const { data } = await loadPackage(packageOf(file, 'a.csv', '\ufeffcode\nŁódź', { encoding: 'windows-1250' }))
    expect(data[0].records).toEqual([{ code: 'Łódź' }])
  })
})

describe('a warning about a file quotes no secret', () => {
  const CONTENT = Buffer.from('code,pin,note\na,gehéim,\nb,#N/A,Café', 'latin1')
  const objects = [object('product', { code: 'text', pin: 'password', note: 'text' })]
  const expectNoSecret = (warnings) => {
    expect(codes(warnings)).toEqual(['ENCODING_ASSUMED', 'SUSPECT_VALUE'])
    expect(JSON.stringify(warnings)).not.toMatch(/gehé|#N/)
  }

  once('of a declared field', async ({ site, file }) => {
    const { warnings } = await site.apply(packageOf(file, 'a.csv', CONTENT, {}, objects))
    expectNoSecret(warnings)
    expect(warnings[0].message).toContain('"Café"')
  })

  once('of an existing table, whether or not the database is at hand', async ({ open, sql, file, cli }) => {
    await sql`create table product (code text primary key, pin text, note text)`
    const path = packageOf(file, 'a.csv', CONTENT, {}, [])
    const site = await open({ tables: { product: { secret: ['pin'] } } })
    expectNoSecret((await site.apply(path)).warnings)
    expectNoSecret((await cli('validate', path, '--no-db', '--json')).json().warnings)
  })

  once("whose header has the app's name for the column", async ({ open, sql, file }) => {
    await sql`create table product (code text primary key, access_code text, note text)`
    const site = await open({ tables: { product: { secret: ['pin'], columns: { pin: { column: 'access_code' } } } } })
    expectNoSecret((await site.apply(packageOf(file, 'a.csv', CONTENT, {}, []))).warnings)
  })
})

describe('a key that its column refuses', () => {
  once.for(['item_no', 'Item No', 'sku'])(
    'is not also called missing, under the header %s',
    async (header, { open, sql, file }) => {
      await sql`create table product (item_no integer primary key, note text)`
      const site = await open({ tables: { product: { columns: { sku: { column: 'item_no' } } } } })
      const path = packageOf(file, 'a.csv', `${header},note\nabc,x`, { externalId: header }, [])
      expect(codes((await failure(site.apply(path))).problems)).toEqual(['INVALID_VALUE'])
    },
  )
})

describe('nulls and skipColumns', () => {
  const SETTINGS = { nulls: ['NULL', '\\N'], skipColumns: ['remarks'] }
  const RECORD = { code: 'a', full_name: 'NULL', price: '\\N', Remarks: 'private' }
  const DUMP = 'code,full_name,price,Remarks\na,NULL,\\N,private'
  const ROW = { code: 'a', full_name: null, price: null }

  once('are named in the errors', async ({ file }) => {
    const { message } = await failure(loadPackage(packageOf(file, 'a.csv', DUMP)))
    expect(message).toContain("nulls: ['\\\\N']")
    expect(message).toContain("skipColumns: ['Remarks']")
  })

  it.for([
    ['a.csv', DUMP],
    ['a.jsonl', JSON.stringify(RECORD)],
  ])('clean %s', async ([name, content], { site, file, sql }) => {
    expect((await site.apply(packageOf(file, name, content, SETTINGS))).warnings).toEqual([])
    expect(await rows(sql)).toMatchObject([ROW])
  })

  it('clean records that stand in the package, for later tenants too', async ({ site, sql }) => {
    const data = [{ object: 'product', externalId: 'code', records: [RECORD], ...SETTINGS }]
    await site.apply(pack({ objects: [PRODUCT], data }))
    await sql`delete from product`
    await site.addTenant('late')
    expect(await rows(sql)).toMatchObject([ROW])
  })

  once('keep a skipped column out of build, diff and plan', async ({ cli, file }) => {
    await cli('build', packageOf(file, 'a.csv', DUMP, SETTINGS), '--out', 'built.json')
    await cli('apply', 'built.json')
    const edited = packageOf(file, 'a.csv', DUMP.replace('private', 'edited'), SETTINGS)
    expect((await loadPackage(edited)).data[0].records).toEqual([ROW])
    expect((await cli('diff', 'built.json', edited, '--check')).status).toBe(0)
    expect((await cli('plan', edited, '--check')).status).toBe(0)
  })

  once('settle what an empty field is where every field is quoted', async ({ site, file, column }) => {
    const csv = '"code","full_name"\n"a",""\n'
    expect((await site.apply(packageOf(file, 'a.csv', csv))).warnings).toMatchObject([
      { code: 'SUSPECT_VALUE', hint: expect.stringContaining("nulls: ['']") },
    ])
    expect(await column`select full_name from product`).toEqual([''])
    expect((await site.apply(packageOf(file, 'a.csv', csv, { nulls: [''] }))).warnings).toEqual([])
    expect(await column`select full_name from product`).toEqual([null])
  })

  once('are advised for text that looks like null, unless nulls is empty', async ({ site, file, column }) => {
    const csv = 'code,full_name\nNA,NULL\nb,NULL\nc,#N/A\nd,Null'
    expect((await site.apply(packageOf(file, 'a.csv', csv), { strict: true })).warnings).toMatchObject([
      { code: 'SUSPECT_VALUE', line: 2, field: 'full_name', message: '"NULL" is read as text (and in 1 more cell)' },
      { code: 'SUSPECT_VALUE', line: 4, hint: expect.stringContaining("nulls: ['#N/A']") },
    ])
    expect(await column`select full_name from product where code = 'b'`).toEqual(['NULL'])
    expect((await site.apply(packageOf(file, 'a.csv', csv, { nulls: [] }))).warnings).toEqual([])
  })
})

describe('a value is not reinterpreted', () => {
  it('by a comma in another column', async ({ site, file }) => {
    const objects = [object('product', { code: 'text', price: 'number', weight: 'number' })]
    const path = packageOf(file, 'a.csv', 'code,price,weight\na,1.250,1\nb,2.125,"2,5"', {}, objects)
    expect((await failure(site.apply(path))).message).toMatch(/could be 1\.25 or 1250/)
  })
})

describe('an entry of packages', () => {
  const manifest = { id: 'app', version: '1.0.0' }
  const data = [{ object: 'product', externalId: 'code', file: 'a.csv' }]

  it('may name a record file beside its manifest', async ({ site, file, sql }) => {
    file('a.csv', CSV)
    await site.apply(file('seeds.json', { manifest, packages: [{ manifest, objects: [PRODUCT], data }] }))
    expect(await rows(sql)).toEqual(CLEAN)
  })

  once('may not have one list in two places', async () => {
    const packages = [{ manifest: { ...manifest, objects: [] }, objects: [PRODUCT] }]
    expect((await failure(loadPackage({ manifest, packages }))).message).toMatch(/packages\[0\]\.objects.*both inside/)
  })
})

describe('YAML', () => {
  it('keeps unquoted text as written, and gives other columns the values', async ({ site, file, sql }) => {
    const path = file(
      'seeds.yaml',
      `manifest: { id: app, version: 1.10 }
objects:
  - name: t
    fields: { name: { type: text }, n: { type: number }, j: { type: json }, tags: { type: tags }, next: { type: lookup, reference: t } }
data:
  - object: t
    records:
      - &first { name: 010, n: 010, j: 1.10, tags: [NO, 1.10] }
      - { <<: *first, name: 1.10, next: 010, j: { a: 1.10, big: 9007199254740993 } }
      - { name: NO }
      - { name: 2024-01-02 }
      - { name: True }`,
    )
    expect((await site.apply(path)).package.version).toBe('1.10')
    const found = await sql`select name, n, cast(j as text) as j, tags, next from t order by name`
    expect(found.map(({ name }) => name)).toEqual(['010', '1.10', '2024-01-02', 'NO', 'True'])
    expect(found.slice(0, 2)).toMatchObject([
      { n: 10, j: '1.1', tags: '["NO","1.10"]' },
      { j: expect.stringMatching(/1\.1, ?"big": ?9007199254740993/), next: expect.any(String) },
    ])
  })
})

describe('errors give the file and the line', () => {
  const sheet = (xml) => async () =>
    zipSync({
      ...unzipSync(await workbook(['s', [['code']]])),
      'xl/worksheets/sheet1.xml': strToU8(
        `<worksheet><sheetData><row r="1"><c t="inlineStr"><is><t>code</t></is></c></row><row r="7">${xml}</row></sheetData></worksheet>`,
      ),
    })

  once.for([
    [
      'a.json',
      '[\n  { "code": "a", "full_name": "[,]" },\n\n  { "code": "b", "price": "x" }\n]',
      /a\.json:4 {2}product\.price/,
    ],
    [
      'a.json',
      '{ "about": { "tags": [1,\r\n2] },\r"rows": [{ "code": "\\"],\\n" },\r\n{ "code": "b", "price": "x" }] }',
      /a\.json:4 {2}product\.price/,
    ],
    ['a.json', '[\n  { "code": "a" },\n  { "code": nope }\n]', /a\.json:3 {2}it is not valid JSON/],
    ['a.jsonl', '{ "code": "a" }\n\n{ "code": ', /a\.jsonl:3 {2}it is not valid JSON/],
    ['a.yaml', '- code: a\n- code: b\n  price: x', /a\.yaml:2 {2}product\.price/],
    ['a.yaml', '- code: a\n  full_name: #fff', /a\.yaml:2 {2}a value that starts with # is a comment/],
    ['a.yaml', '- code: a\n  code: b', /a\.yaml:2 {2}it is not valid YAML/],
    ['a.yaml', '- code: a\n\tprice: 1', /a\.yaml:2 .*indented with a tab/],
    ['a.yaml', '- code: "a"\n  \tprice: 1', /a\.yaml:2 .*indented with a tab/],
    ['a.yaml', '- code: a\n\n\t\n\tprice: 1', /a\.yaml:4 .*indented with a tab/],
    ['a.yaml', 'rows:\n\t- code: a\n\t  price: 1', /a\.yaml:2 .*indented with a tab/],
    ['a.yaml', '- code: a\n  full_name: |\n\ttext', /a\.yaml:3 .*indented with a tab/],
    ['a.yaml', '- code: a\n  code: |\n    x\n    \ty', /a\.yaml:2 .*unique/],
    ['a.csv', 'code,since\na,31/03/26', /a\.csv:2 .*a year of two digits/],
    ['a.csv', 'code,,price\na,lost,1', /a\.csv:2 {2}column 2 has a value, but no name/],
    [
      'a.xlsx',
      () =>
        workbook([
          's',
          [
            ['code', 'price'],
            ['a', 1],
            ['b', 'much'],
          ],
        ]),
      /a\.xlsx:3 {2}product\.price/,
    ],
    [
      'a.xlsx',
      () => workbook(['one', [['code']]], ['two', [['code']]]),
      /several sheets: "one", "two"\n.*sheet setting/,
    ],
    ['a.xlsx', sheet('<c t="e"><v>#REF!</v></c>'), /a\.xlsx:7 {2}column 1 holds the error #REF!/],
    ['a.xlsx', sheet('<c t="s"><v>9</v></c>'), /a\.xlsx:7 {2}column 1 is damaged: its text is missing/],
    ['a.xlsx', sheet('<c><f>1+1</f></c>'), /a\.xlsx:7 .*never calculated/],
    ['a.xlsx', sheet('<c><v>9.00719925474099E+15</v></c>'), /more than 15 digits/],
    ['a.xlsx', 'code\na', /no xlsx workbook/],
    ['a.csv', 'code,price\na,1.5\nb,2\nTotal,3.5', /a\.csv:4 {2}the row is a total/],
    ['a.csv', 'code,price\na,1\nb,2\nTotal,3\n,\nSource: x,', /a\.csv:4 {2}the row is a total/],
    ['a.csv', 'code,full_name\na,x\n\ncode,price\nb,3', /a\.csv:4 {2}another table starts here/],
    ['a.csv', 'cod,price\na,1\ncode,price\nb,3', /a\.csv:3 {2}another table stands above/],
    ['a.csv', 'code,since\na,03.04.2026\nb,3/31/2026', /a\.csv:3 .*in another order/],
    ['a.json', '{ "code": "a", "parts": [{ "code": "b" }] }', /it holds one record/],
    ['a.yaml', 'code: a\nparts: []', /it holds one record/],
    ['a.json', '[{ "code": "a",\n "price": 1, "price": 2 }]', /a\.json:2 {2}"price" has two values/],
    ['a.jsonl', '\n', /it is empty/],
    ['a.json', '', /it is empty/],
    ['a.xlsx', '', /it is empty/],
    ['a.csv', '```csv\ncode\na\n```\n', /a Markdown code fence/],
    ['a.json', '[{ "code": "a" },\n]', /a\.json:2 .*a comma stands before a closing bracket/],
    ['a.json', '[{ "code": "a",\n}]', /a\.json:2 .*a comma stands before a closing bracket/],
    ['a.json', '[\n// first\n{ "code": "a" }]', /a\.json:2 .*no comments/],
    ['a.json', '[{ "price": NaN }]', /no NaN or Infinity/],
    ['a.json', '[{ "price": None }]', /only true, false and null/],
    ['a.json', "[{ 'code': 'a' }]", /straight double quotes/],
    ['a.json', '{ "code": "a" }\n{ "code": "b" }', /a\.json:2 .*\.jsonl/],
    ['a.jsonl', '[\n{ "code": "a" }\n]', /starts a JSON list.*\n.*\.json\./],
    ['a.jsonl', '{\n"code": "a"\n}', /spread over several lines/],
    ['a.yaml', '- code:\u00a0a\n  price: 1', /a\.yaml:1 .*no-break space/],
    ['a.yaml', '- code: a\n  price:\u00a01\n  active: true', /a\.yaml:2 .*no-break space/],
    ['a.csv', 'code,since\na,46112', /count of days/],
    ['a.csv', 'code,price\na,(1.25)', /a minus in front/],
    ['a.csv', 'code,price\na,$5', /no currency/],
    ['a.ods', '', /records are read from \.csv/],
  ])('%s: %#', async ([name, content, message], { file }) => {
    const bytes = typeof content === 'function' ? Buffer.from(await content()) : content
    expect((await failure(loadPackage(packageOf(file, name, bytes)))).message).toMatch(message)
  })
})

describe('past a limit', () => {
  const laughs = Array.from({ length: 12 }, (_, at) => `  l${at + 1}: &l${at + 1} [${Array(9).fill(`*l${at}`)}]`).join(
    '\n',
  )

  /** An archive that declares a part of 300 MiB. */
  function bomb() {
    const bytes = Buffer.from(zipSync({ 'xl/workbook.xml': randomBytes(2 ** 19) }))
    bytes.writeUInt32LE(300 * 2 ** 20, bytes.indexOf('PK\x01\x02', 0, 'latin1') + 24)
    return bytes
  }

  once.for([
    ['a.yaml', `- code: &l0 a\n${laughs}`, /aliases expand more than 10,000 times/],
    ['a.yaml', '['.repeat(20_000), /nested more than 100|not valid YAML/],
    ['a.yaml', Buffer.alloc(17 * 2 ** 20, '#'), /larger than 16 MiB/],
    ['a.json', `[{"code":${'['.repeat(200)}${']'.repeat(200)}}]`, /nested more than 100/],
    [
      'a.json',
      JSON.stringify([{ code: { dialect: 'cel', source: `1${'+1'.repeat(6000)}` } }]),
      /longer than 10,000 characters/,
    ],
    ['a.jsonl', '{}\n'.repeat(2_000_001), /more than 2,000,000 records/],
    ['a.csv', `code${',x'.repeat(2500)}`, /more than 2000 columns/],
    ['a.xlsx', bomb(), /unpacks to more than 256 MiB/],
  ])('%s is refused: %#', async ([name, content, message], { file }) => {
    expect((await failure(loadPackage(packageOf(file, name, content)))).message).toMatch(message)
  })
})

it("learns the order of a dataset's dates from any record", async ({ site, column }) => {
  const data = [dataset('item', { A: {}, B: { due: '01/02/2024' }, C: { due: '13/02/2024' } })]
  await site.apply(pack({ objects: [object('item', { name: 'text', due: 'date' })], data }))
  expect(await column`select due from item order by name`).toEqual([null, '2024-02-01', '2024-02-13'])
})
