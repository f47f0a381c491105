import { readFileSync } from 'node:fs'
import { afterEach, describe, expect, it, vi } from 'vitest'
import type { ValueType } from '../table/table.js'
import { checkExpression, evaluatorAt, expressionSource } from './expression.js'
import { translated } from './objectstack/dialects.js'

const JSON_TYPE: ValueType = { kind: 'json' }
const evaluate = evaluatorAt(new Date('2024-01-31T23:30:05.250Z'))
const ORG = {
  id: 'acme',
  name: ' Acme Ltd ',
  seats: 12n,
  rate: -1234.565,
  none: null,
  since: new Date('2023-12-31T22:00Z'),
}

function resultOf(source: string, org: Record<string, unknown> = ORG, type = JSON_TYPE): unknown {
  const result = evaluate(source, type, { org, env: 'prod' })
  return typeof result === 'string' && type === JSON_TYPE ? JSON.parse(result) : result
}

afterEach(() => vi.unstubAllEnvs())

// The figures are what @objectstack/formula 17.4.0 gives, run under TZ=UTC with this file's clock and tenant, and with
// the user that ObjectStack's seed loader binds. `fails` lists what it refuses, or gives an invalid date or NaN for.
describe("ObjectStack's results", () => {
  const expected = JSON.parse(
    readFileSync(new URL('../../test/fixtures/objectstack/formula-results.json', import.meta.url), 'utf8'),
  ) as { cel: Record<string, unknown>; template: Record<string, string>; fails: string[] }
  const resultsOf = (table: object, result: (source: string) => unknown): object =>
    Object.fromEntries(Object.keys(table).map((source) => [source, result(source)]))
  const filled = (source: string): unknown => {
    const result = translated({ dialect: 'template', source })
    return 'value' in result ? resultOf(expressionSource(result.value) ?? JSON.stringify(result.value)) : result
  }

  it.each(['UTC', 'America/Los_Angeles', 'Pacific/Kiritimati'])('are the same on a server in %s', (zone) => {
    vi.stubEnv('TZ', zone)
    expect(resultsOf(expected.cel, resultOf)).toEqual(expected.cel)
    expect(resultsOf(expected.template, filled)).toEqual(expected.template)
  })

  it('include what it refuses', () => {
    for (const source of expected.fails) expect(resultOf(source), source).toHaveProperty('reason')
  })
})

describe("a tenant's text", () => {
  const org = { seats: '12', rate: 2.5, since: '2023-12-31', name: 'Acme' }

  it.each([
    ['os.org.seats > 5', true],
    ['1 + os.org["seats"]', 13],
    ['os.org.seats * os.org.rate', 30],
    ['os.org.since < today()', true],
    ['os.org.seats + os.org.seats', '1212'],
    ['os.org.seats + "1"', '121'],
  ])('counts as a number or a date beside one: %s', (source, value) => expect(resultOf(source, org)).toEqual(value))

  it.each(['os.org.name > 5', '"12" + 1'])('and nothing else does: %s', (source) =>
    expect(resultOf(source, org)).toHaveProperty('reason'),
  )
})

describe('a result', () => {
  it.each([
    ['{"n": [1u, {"m": 2u}]}', { n: [1, { m: 2 }] }],
    ['[duration("1h30m"), duration("-0.5s")]', ['5400s', '-0.5s']],
    ['([] + [1]).map(n, n + 1)', [2]],
    ['[os.org.?plan, os.org.?id]', [null, 'acme']],
  ])('of %s keeps its values', (source, value) => expect(resultOf(source)).toEqual(value))

  it.each(['1.0/0.0', '[{"a": -1.0/0.0}]', '{"a": [0.0/0.0]}', 'abs("x")', '[type(1)]', 'daysFromNow(999999999)'])(
    'of %s is refused',
    (source) => {
      expect(checkExpression(source, JSON_TYPE)?.reason).toMatch(/^fails/)
      expect(resultOf(source)).toHaveProperty('reason')
    },
  )

  it('in a time column is the time of day', () => expect(resultOf('now()', ORG, { kind: 'time' })).toBe('23:30:05.25'))
})

describe('a failure', () => {
  const org = { secret: 'hunter(2', pin: 7654321n, bag: { hunter: 1 } }

  it.each([
    'os.org[os.org.secret]',
    'os.org.bag[os.org.secret]',
    '[1][os.org.pin]',
    'bool(os.org.secret)',
    'int(os.org.secret)',
    'duration(os.org.secret)',
    '"a".matches(os.org.secret)',
    'matches("a", os.org.secret)',
    'bytes(os.org.secret).json()',
    'now().getHours(os.org.secret)',
    'os.org.pin * 10000000000000',
    'round(os.org.secret)',
    'addDays(os.org.secret, 1)',
    'os.org.secret + os.org.pin',
    'os.org.secret ? 1 : 2',
    'template("{{" + os.org.secret + "}}", {})',
    'template("{{a|currency:" + os.org.secret + "}}", {"a": 1})',
  ])('of %s quotes no value', (source) => {
    expect(resultOf(source, org)).toEqual({ reason: expect.stringMatching(/^fails: /) })
    expect(JSON.stringify(resultOf(source, org))).not.toMatch(/hunter|7654321/i)
  })

  it('names a column that is missing', () =>
    expect(resultOf('os.org.nmae')).toEqual({ reason: 'fails: No such key: nmae' }))
})

describe('the cost', () => {
  const TEN = '[0,1,2,3,4,5,6,7,8,9]'
  const nested = (levels: number, open: string, core: string, close = ')'): string =>
    `${open.repeat(levels)}${core}${close.repeat(levels)}`
  const doubled = (times: number, seed: string, twice: string, use = 'size(x)'): string =>
    `cel.bind(x, ${seed}, ${nested(times, `cel.bind(x, ${twice}, `, use)})`

  it.each([
    ['nested loops', nested(12, `${TEN}.all(n, `, 'true')],
    ['nested maps', nested(12, `${TEN}.map(n, `, 'n')],
    ['loops whose error is swallowed', `${nested(12, `${TEN}.exists(n, `, 'false')} || true`],
    ['a text that doubles', doubled(60, '"ab"', 'x + x')],
    ['bytes that double', doubled(60, 'b"ab"', 'x + x')],
    ['a list that doubles', doubled(60, '[1]', 'x + x')],
    ['a list that holds itself twice', doubled(60, '[1]', '[x, x]', 'x')],
    ['an optional that does', doubled(60, '[1]', 'optional.of([x, x])', 'x')],
    ['a chain of maps', `["ab"]${'.map(x, x + x)'.repeat(60)}`],
    ['a long separator', doubled(14, '"a"', 'x + x', 'x.split("").join(x)')],
    ['a template of many holes', doubled(14, '"{{a}}"', 'x + x', 'template(x, {"a": x})')],
    ['a long search', doubled(18, '"a"', 'x + x', '(x + x).lastIndexOf(x + "b")')],
  ])('of %s is refused', (_, source) => {
    expect(checkExpression(source, JSON_TYPE)?.reason).toMatch(/^fails: it takes more than/)
  })

  it('of a regular expression that backtracks is refused', () => {
    expect(resultOf(`"${'a'.repeat(60)}!".matches("^(a+)+$")`)).toEqual({
      reason: 'fails: it takes more than 1,000 ms',
    })
  })

  it('allows real work, on a large tenant row too', () => {
    expect(resultOf(nested(4, `${TEN}.all(n, `, 'os.org.id != ""'), { id: 'a', logo: 'x'.repeat(20_000_000) })).toBe(
      true,
    )
    expect(resultOf(Array(500).fill('"abcdefghij"').join(' + '))).toHaveLength(5000)
  })
})
