import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import fc from 'fast-check'
import { diff3Merge } from 'node-diff3'
import { afterAll, describe, expect, it } from 'vitest'
import { LIMITS } from '../../package/limits.js'
import { doubtsOf } from './alignment.js'
import { byLines } from './lines.js'
import { mergePieces } from './pieces.js'

const seed = Number(process.env.SEEDKEEP_TEST_SEED ?? 1)
const effort = Number(process.env.SEEDKEEP_TEST_EFFORT ?? 1)

const merge = (ancestor, current, shipped) => byLines.merge({ ancestor, current, shipped })
const textOf = (lines, end = '\n') => lines.map((line) => line + end).join('')
/** Each character is a line, and a dot is a blank one. */
const spelled = (letters) => textOf([...letters].map((letter) => letter.replace('.', '')))

it.each([
  ['changes that lie apart', 'abcde', 'Abcde', 'abcdE', 'AbcdE'],
  ["the author's change above the customer's", 'abcde', 'abcdE', 'Abcde', 'AbcdE'],
  ['changes on either side of the other', 'abcde', 'AbcdE', 'abCde', 'AbCdE'],
  ['changes with only a blank line between them', 'a.b.c', 'A.b.c', 'a.B.c', 'A.B.c'],
  ['an insertion and a deletion', 'abcd', 'xabcd', 'abc', 'xabc'],
  ['a move and a change', 'abcde', 'bacde', 'abcdE', 'bacdE'],
  ['the same change', 'abcde', 'aXcde', 'aXcdE', 'aXcdE'],
  ['a new paragraph below a changed one', 'a.b', 'a.x.b', 'A.b', 'A.x.b'],
  ['a text that the customer emptied, as the author did', 'ab', '', '', ''],
  ['a first text', '', '', 'ab', 'ab'],
])('merges %s', (_, ancestor, current, shipped, value) => {
  expect(merge(spelled(ancestor), spelled(current), spelled(shipped))).toEqual({
    value: spelled(value),
    overlaps: [],
    ancestor: spelled(shipped),
  })
})

it.each([
  ['one line', 'abcde', 'aXcde', 'aYcdE', ['line 2']],
  ['lines that touch', 'abcd', 'aXcd', 'abYd', ['lines 2-3']],
  ['the same gap', 'ab', 'axb', 'ayb', ['line 2']],
  ['a line that the customer deleted', 'abc', 'ac', 'aBc', ['line 2']],
  ['two places', 'abc', 'xyAbC', 'XbY', ['lines 1-3', 'line 5']],
  ['blank lines around a line that may have moved', 'a..b...cd', 'a...b..cd', 'a..b..c', ['lines 2-7']],
  ['a run of lines that are alike', 'a...b', 'a..b', 'a.x..b', ['lines 2-3']],
])("keeps the customer's text where both changed %s", (_, ancestor, current, shipped, overlaps) => {
  expect(merge(spelled(ancestor), spelled(current), spelled(shipped))).toEqual({
    value: spelled(current),
    overlaps,
    ancestor: spelled(ancestor),
  })
})

it.each([
  ['a\nb\nc\n', 'A\r\nb\r\nc\r\n', 'a\nb\nC\nd\n', 'A\r\nb\r\nC\r\nd\r\n'],
  ['a\r\nb\r\nc\r\n', 'A\nb\nc\n', 'a\r\nb\r\nC\r\n', 'A\nb\nC\n'],
  ['a\nb\nc\n', 'A\r\nb\nc\r\n', 'a\nb\nc\nd\n', 'A\r\nb\nc\r\nd\r\n'],
  ['a\nb\nc\n', 'A\nb\nc', 'a\nb\nc\nd\n', 'A\nb\nc\nd'],
  ['a\nb\nc', 'A\nb\nc\n', 'a\nb\nC', 'A\nb\nC\n'],
  ['a\nb\nc', 'A\nb\nc', 'a\nb\nc\n', 'A\nb\nc\n'],
  ['a\nb\nc\n', 'A\nb\nc', 'a\nb\nc\n\n', 'A\nb\nc\n\n'],
  ['a', 'a', 'a\r\nb', 'a\r\nb'],
])('keeps line ends: %j, edited to %j and shipped as %j, gives %j', (ancestor, current, shipped, value) => {
  expect(merge(ancestor, current, shipped)).toMatchObject({ value, overlaps: [] })
})

it.each([
  ['a\nb\n', 'a\r\nb', true],
  ['a\nb\n', 'a\nb\n\n', false],
  ['a\nb\n', 'a \nb\n', false],
  ['a\nb', 'a\rb', false],
])('%j and %j are the same text: %s', (one, other, isSame) => {
  expect(byLines.isSame(one, other)).toBe(isSame)
})

it('merges as many lines as the limit, and no more', () => {
  const lines = Array.from({ length: LIMITS.mergedLines - 1 }, (_, at) => `line ${at}`)
  const withOwn = (...own) => merge(textOf(lines), textOf([...own, ...lines]), textOf([...lines, 'new']))
  expect(withOwn('one')?.value).toBe(textOf(['one', ...lines, 'new']))
  expect(withOwn('one', 'two')).toBeUndefined()
})

describe('random edits', () => {
  // Half of the lines repeat. A null becomes a line that is there once.
  const line = fc.option(fc.constantFrom('', '', '', '', '---', '</p>', '{{/if}}', 'Thanks'), { freq: 2 })
  const edit = fc.record({
    kind: fc.constantFrom('insert', 'delete', 'replace', 'move'),
    at: fc.nat(999),
    to: fc.nat(999),
    count: fc.integer({ min: 1, max: 3 }),
    added: fc.array(line, { minLength: 1, maxLength: 3 }),
  })
  const edits = fc.array(edit, { minLength: 1, maxLength: 3 })
  const histories = fc
    .noBias(fc.tuple(fc.array(line, { minLength: 5, maxLength: 40, size: 'max' }), edits, edits))
    .map(([lines, own, next]) => {
      const ancestor = lines.map((text, at) => text ?? `line ${at}`)
      return [ancestor, edited(ancestor, own, 'own'), edited(ancestor, next, 'new')]
    })
  const mergeAll = (history) => merge(...history.map((lines) => textOf(lines)))
  const check = (runs, ...property) => fc.assert(fc.property(...property), { seed, numRuns: runs * effort })

  function edited(ancestor, changes, who) {
    const lines = [...ancestor]
    for (const [number, { kind, at, to, count, added }] of changes.entries()) {
      const start = at % (lines.length + 1)
      const cut = lines.splice(start, kind === 'insert' ? 0 : count)
      if (kind === 'move') lines.splice(to % (lines.length + 1), 0, ...cut)
      else if (kind !== 'delete') lines.splice(start, 0, ...added.map((text, n) => text ?? `${who} ${number}.${n}`))
    }
    return lines
  }

  const folder = mkdtempSync(join(tmpdir(), 'seedkeep-lines-'))
  afterAll(() => rmSync(folder, { recursive: true }))

  /** Undefined where git finds a conflict. */
  function mergedByGit([ancestor, current, shipped]) {
    const files = { current, ancestor, shipped }
    for (const [name, lines] of Object.entries(files)) writeFileSync(join(folder, name), textOf(lines))
    const git = spawnSync('git', ['merge-file', '-p', ...Object.keys(files)], { cwd: folder, encoding: 'utf8' })
    expect(git.stderr).toBe('')
    return git.status === 0 ? git.stdout : undefined
  }

  it('merge as in git, and are seldom a conflict where git has none', { timeout: 60_000 * effort }, () => {
    let [byGit, byBoth] = [0, 0]
    check(100, histories, (history) => {
      const [{ value, overlaps }, expected] = [mergeAll(history), mergedByGit(history)]
      if (expected === undefined) return
      byGit++
      if (overlaps.length > 0) return
      byBoth++
      expect(value).toBe(expected)
    })
    expect(byBoth / byGit).toBeGreaterThan(0.8)
  })

  it("never lose a customer's line, and bring all of the author's or none", () => {
    check(500, histories, (history) => {
      const [ancestor, current, shipped] = history
      const { value, overlaps } = mergeAll(history)
      if (overlaps.length > 0) {
        expect(value).toBe(textOf(current))
        return
      }
      const of = (who, lines) => lines.filter((text) => text.startsWith(who))
      const lines = value.split('\n')
      expect([of('own', lines), of('new', lines)]).toEqual([of('own', current), of('new', shipped)])
      expect(lines).toEqual(
        expect.arrayContaining(of('line', ancestor).filter((text) => current.includes(text) && shipped.includes(text))),
      )
    })
  })

  it('merge in three pieces as they do line by line', () => {
    let cut = 0
    check(500, histories, (history) => {
      const [ancestor, current, shipped] = history
      if (!mergePieces({ ancestor: ancestor.join('\n'), current: current.join('\n'), shipped: shipped.join('\n') }))
        return
      cut++
      const lines = diff3Merge(current, ancestor, shipped).flatMap(({ ok }) => ok ?? 'conflict')
      expect([mergeAll(history).value, doubtsOf(ancestor, current, shipped)]).toEqual([textOf(lines), []])
    })
    expect(cut).toBeGreaterThan(0)
  })

  it("merge alike whatever the line ends, and keep the customer's", () => {
    const ends = fc.array(fc.constantFrom('\n', '\r\n'), { minLength: 1, maxLength: 3 })
    const style = fc.record({ ends, isOpen: fc.boolean() })
    const styled = (lines, { ends, isOpen }) => {
      const text = lines.map((line, at) => line + ends[at % ends.length]).join('')
      return isOpen && lines.at(-1) ? text.trimEnd() : text
    }
    check(500, histories, fc.tuple(style, style, style), (history, styles) => {
      const [ancestor, current, shipped] = history.map((lines, at) => styled(lines, styles[at]))
      const [plain, { value, overlaps }] = [mergeAll(history), merge(ancestor, current, shipped)]
      expect([byLines.isSame(value, plain.value), overlaps]).toEqual([true, plain.overlaps])
      for (const own of current.match(/own .*\r?\n/g) ?? [])
        expect(value.includes(own) || value.endsWith(own.trim())).toBe(true)
      const endsIn = (text) => new Set(text.match(/\r?\n/g))
      if (current.includes('\n')) expect([...endsIn(current)]).toEqual(expect.arrayContaining([...endsIn(value)]))
    })
  })
})
