import { expect, test } from 'vitest'
import { concerned, isWithdrawn, namesOf } from './withdrawal.js'

/** "1 2" has had version 1, and is on 2. "1 2 <1" was then rolled back to 1. */
function holding(story) {
  const steps = story.split(' ')
  const digest = steps.at(-1).replace('<', '')
  const superseded = steps.map((step) => step.replace('<', '')).filter((other) => other !== digest)
  return {
    story,
    digest,
    version: `${digest[0]}.0.0`,
    superseded,
    withdrew: steps.at(-1)[0] === '<' ? [steps.at(-2)] : undefined,
  }
}

test.for([
  [['1 2 3', '1 2'], undefined, ['1 2 3']],
  [['1 3', '1 2', '3'], undefined, ['1 3', '3']],
  [['1 2 2b', '1 2'], undefined, ['1 2 2b']],
  [['1 2 3 <2', '1 2 3', '1 2', '1'], undefined, ['1 2 3 <2', '1 2 3']],
  [['1 2 3 <2', '1 2'], undefined, ['1 2 3 <2']],
  [['1 2 <1 3', '1 2 <1', '1'], undefined, ['1 2 <1 3', '1 2 <1']],
  [['1 2 1'], undefined, ['1 2 1']],
  [['1 2 3', '1 2', '1'], '1.0.0', ['1 2 3', '1 2']],
  [['1 2 3 <2', '1 2', '1'], '2.0.0', ['1 2 3 <2']],
])('of %j, a rollback to %s concerns %j', ([stories, to, expected]) => {
  const holdings = stories.map(holding)
  const chosen = concerned('app', holdings, to)
  expect(chosen.map(({ story }) => story)).toEqual(expected)
  expect(holdings.filter((one) => isWithdrawn(one, chosen.flatMap(namesOf), to))).toEqual(chosen)
})

test.for([
  [['1 2'], undefined, []],
  [[], undefined, []],
  [['1 2'], '2.0.0', []],
  [['1 2'], '1.0.0', ['1 2']],
  [['1 2', '1 2 3'], undefined, ['1 2 3']],
  [['1 2', '1 2 4'], undefined, ['1 2 4']],
])('of %j, while 3 is rolled out, a rollback to %s concerns %j', ([stories, to, expected]) => {
  const chosen = concerned('app', stories.map(holding), to, { version: '3.0.0', release: '3' })
  expect(chosen.map(({ story }) => story)).toEqual(expected)
})

test.for([
  [['1 2', '1 2 1'], undefined, 'different orders'],
  [['1'], '1.0.0', 'came after 1.0.0'],
  [[], undefined, 'not installed'],
])('of %j, a rollback to %s is refused', ([stories, to, words]) => {
  expect(() => concerned('app', stories.map(holding), to)).toThrow(words)
})
