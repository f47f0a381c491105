import { strToU8, zipSync } from 'fflate'
import { loadPackage } from 'seedkeep'
import { lookup, object, pack } from './support/packages.js'
import { describe, expect, failure, isMysql, it, once } from './support/suite.js'

// Workbooks as programs other than Excel write them.

const text = (value) => `<c t="inlineStr"><is><t>${value}</t></is></c>`
const links = (targets) =>
  `<Relationships>${Object.entries(targets)
    .map(([type, target]) => `<Relationship Id="${type}" Type="relationships/${type}" Target="${target}"/>`)
    .join('')}</Relationships>`
const STYLES = `<styleSheet>
  <numFmts><numFmt numFmtId="164" formatCode="[h]:mm"/><numFmt numFmtId="165" formatCode="00000\\-0000"/></numFmts>
  <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs>
</styleSheet>`
const DATE = '<c s="1"><v>46112</v></c>'
const ERROR = '<c t="e"><f>NA()</f><v>#N/A</v></c>'
const ZERO = '<c><f>1-1</f><v>0</v></c>'
const CODE = '<c s="3"><v>5011234</v></c>'
const UNCALCULATED = '<calcPr fullCalcOnLoad="1"/>'

/** One record, which has `cell` as its `value`. */
function workbook(
  cell,
  { main = 'workbook.xml', styles = 'styles.xml', sheet = 'a b.xml', calc = '', title = '', more = '' },
) {
  const parts = {
    '_rels/.rels': links({ officeDocument: `/xl/${main}` }),
    [`xl/${main}`]: `<workbook><sheets><sheet name="s" r:id="worksheet"/></sheets>${calc}</workbook>`,
    [`xl/_rels/${main}.rels`]: links({ worksheet: 'a%20b.xml', styles: 'styles.xml' }),
    [`xl/${styles}`]: STYLES,
    [`xl/${sheet}`]: `<worksheet><sheetData><row>${title}</row>
      <row>${text('name')}${text('value')}</row><row>${text('a')}${cell}</row>${more}</sheetData></worksheet>`,
  }
  return Buffer.from(zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)]))))
}

const load = (file, cell, { settings, ...shape }) =>
  loadPackage(pack({ data: [{ object: 'item', file: file('a.xlsx', workbook(cell, shape)), ...settings }] }))

describe('a cell has the value that the sheet shows', () => {
  once.for([
    ['a duration', '<c s="2"><v>1.5</v></c>', {}, '36:00'],
    ['a date, with styles in a part of another case', DATE, { styles: 'Styles.XML' }, '2026-03-31'],
    ['a date, in a workbook of another name', DATE, { main: 'workbook2.xml' }, '2026-03-31'],
    ['a formula that gave 0', '<c><f>1-1</f><v>0</v></c>', {}, 0],
    ['a formula whose writer gave its result', '<c><f>1+1</f><v>2</v></c>', { calc: UNCALCULATED }, 2],
    ['a formula that gave no text', '<c t="str"><f>""</f><v></v></c>', { calc: UNCALCULATED }, null],
    ['a formula that gave the text 0', '<c t="str"><f>"0"</f><v>0</v></c>', { calc: UNCALCULATED }, '0'],
    ['a 0 that ExcelJS was given', ZERO, { calc: '<calcPr calcId="171027" fullCalcOnLoad="1"/>' }, 0],
    ['a plain 0 among formulas that are not calculated', '<c><v>0</v></c>', { calc: UNCALCULATED }, 0],
    ['under a title with an error in it', text('x'), { title: ERROR }, 'x'],
    ['an error that is one of the nulls', ERROR, { settings: { nulls: ['#N/A'] } }, null],
    ['a number that is one of the nulls', '<c><v>-999</v></c>', { settings: { nulls: ['-999'] } }, null],
    ['an error in a skipped column', ERROR, { settings: { skipColumns: ['Value'] } }, undefined],
  ])('%s', async ([, cell, shape, value], { file }) => {
    expect((await load(file, cell, shape)).data[0].records).toEqual([{ name: 'a', value }])
  })
})

describe('a column takes the reading that suits it', () => {
  const items = (file, type, cell, shape = {}) => ({
    objects: [object('item', { name: 'text', value: type })],
    data: [{ object: 'item', file: file('a.xlsx', workbook(cell, shape)) }],
  })

  it.for([
    ['text', CODE, '00501-1234'],
    ['number', CODE, isMysql ? `5011234.${'0'.repeat(30)}` : '5011234'],
    ['json', CODE, '5011234'],
    ['text', '<c s="2"><v>0.521354166666667</v></c>', '12:30'],
    ['time', '<c s="2"><v>0.521354166666667</v></c>', isMysql ? '12:30:45.000000' : '12:30:45'],
  ])('%s, of %s', async ([type, cell, value], { site, file, column }) => {
    await site.apply(JSON.parse(JSON.stringify(await loadPackage(pack(items(file, type, cell))))))
    expect(await column`select cast(value as text) from item`).toEqual([value])
  })

  once.for([
    ['text', '00501-1234'],
    ['number', 5011234],
  ])('a reference to a %s key', async ([type, name], { site, file, column }) => {
    const { objects, data } = items(file, lookup('zone'), CODE)
    await site.apply(
      pack({
        objects: [...objects, object('zone', { name: type })],
        data: [...data, { object: 'zone', records: [{ name }] }],
      }),
    )
    expect(await column`select value from item`).toEqual(await column`select id from zone`)
  })

  it('a key, whose row stays when it gains a format', async ({ site, file, sql }) => {
    const keyed = (cell) => {
      const { objects, data } = items(file, 'text', cell)
      return pack({ objects, data: [{ ...data[0], mode: 'merge', externalId: 'value' }] })
    }
    await site.boot(keyed('<c><v>5011234</v></c>'))
    await sql`update item set name = 'edited'`
    await site.boot(keyed(CODE))
    expect(await sql`select name, value from item`).toEqual([{ name: 'edited', value: '00501-1234' }])
  })

  once('a 0 among the results that its writer was given, with a warning', async ({ site, file, column }) => {
    const more = `<row>${text('b')}<c><f>1+1</f><v>2</v></c></row>`
    const report = await site.apply(pack(items(file, 'number', ZERO, { calc: UNCALCULATED, more })), { strict: true })
    expect(report.warnings).toMatchObject([{ code: 'SUSPECT_VALUE', line: 3 }])
    expect(await column`select value from item order by name`).toEqual([0, 2])
  })
})

describe('or is refused', () => {
  once.for([
    ['<c><f>1+1</f><v>0</v></c>', { calc: UNCALCULATED }, /a\.xlsx:3 {2}column 2 .*never calculated/],
    ['<c t="str"><f>"a"</f></c>', {}, /never calculated/],
    ['<c><f>1+1</f><v></v></c>', { calc: UNCALCULATED }, /never calculated/],
    [ZERO, { calc: UNCALCULATED, settings: { nulls: ['0'] } }, /never calculated/],
    [ERROR, {}, /holds the error #N\/A\n.*nulls: \['#N\/A'\]/],
    ['<c s="1"><v>20260331</v></c>', {}, /has a number in the format of a date/],
    [DATE, { styles: 'lost.xml' }, /its format is missing/],
    [DATE, { sheet: 'lost.xml' }, /the sheet "s" is missing/],
  ])('%s %j', async ([cell, shape, message], { file }) => {
    expect((await failure(load(file, cell, shape))).message).toMatch(message)
  })
})
