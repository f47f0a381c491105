import { expect, test } from 'vitest'
import { toColumn } from './column-facts.js'

const raw = (columnType, more = {}) => ({
  name: 'v',
  position: 1,
  dataType: /^\w+/.exec(columnType)[0],
  columnType,
  collation: null,
  nullable: 'YES',
  default: null,
  extra: '',
  formula: null,
  ...more,
})

test.for([
  ['tinyint(1)', { kind: 'boolean', holdsIntegers: true }],
  ['tinyint(4)', { kind: 'integer', bits: 8 }],
  ['mediumint(8) unsigned zerofill', { kind: 'integer', bits: 24, unsigned: true }],
  ['bit(3)', { kind: 'integer', bits: 3, unsigned: true }],
  ['binary(16)', { kind: 'uuid' }],
  ['varbinary(16)', { kind: 'bytes' }],
  ['decimal(10,2)', { kind: 'decimal', precision: 10, scale: 2 }],
  ["enum('a,b','it''s','x\\\\y')", { kind: 'enum', labels: ['a,b', "it's", 'x\\y'] }],
  ['inet6', { kind: 'other' }],
])('the type %s', ([columnType, type]) => {
  expect(toColumn(raw(columnType), true, false).type).toEqual(type)
})

test.for([
  ['utf8mb4_0900_ai_ci', ['caseless', 'accentless']],
  ['utf8mb4_0900_as_ci', ['caseless']],
  ['utf8mb4_0900_bin', []],
  ['utf8mb4_general_ci', ['caseless', 'accentless', 'ignoresPadding']],
  ['utf8mb4_spanish_ci', ['caseless', 'ignoresPadding']],
  ['utf8mb4_bin', ['ignoresPadding']],
])('the collation %s', ([collation, traits]) => {
  const { type } = toColumn(raw('varchar(9)', { collation }), false, false)
  expect(['caseless', 'accentless', 'ignoresPadding'].filter((trait) => type[trait])).toEqual(traits)
})

test.for([
  ['MariaDB', "'it''s'", '', { value: "it's" }],
  ['MariaDB', 'NULL', '', undefined],
  ['MariaDB', "'NULL'", '', { value: 'NULL' }],
  ['MariaDB', 'uuid()', '', { sql: 'uuid()' }],
  ['MySQL', 'uuid()', '', { value: 'uuid()' }],
  ['MySQL', 'uuid()', 'DEFAULT_GENERATED', { sql: 'uuid()' }],
  ['MySQL', "_utf8mb4\\'a\\'", 'DEFAULT_GENERATED', { value: 'a' }],
])("%s's default %s %s", ([server, text, extra, expected]) => {
  expect(toColumn(raw('varchar(9)', { default: text, extra }), server === 'MariaDB', false).default).toEqual(expected)
})
