import { expect, test } from 'vitest'
import { conditionalIn } from './partial-index.js'

test.for([
  ['if(`gone` is null,1,NULL)', '`gone` is null', undefined],
  ["if((`name` <> _utf8mb4'a,)'),_utf8mb4'x',NULL)", "`name` <> _utf8mb4'a,)'", undefined],
  ['if(`gone`,NULL,`name`)', '(`gone`) is not true', '`name`'],
  ['(case when (`a` in (1,2)) then lower(`name`) end)', '`a` in (1,2)', 'lower(`name`)'],
  ['case when `end` then 1 else NULL end', '`end`', undefined],
])('%s holds only some rows', ([formula, condition, value]) => {
  expect(conditionalIn(formula)).toEqual({ condition, value })
})

test.for([
  'lower(`name`)',
  'if(`a`,1,0)',
  'if(`a`,1,NULL) + if(`b`,1,NULL)',
  'case when `a` then 1 when `b` then 2 end',
  'case when `a` then 1 end + case when `b` then 2 end',
])('%s is taken as it is', (formula) => {
  expect(conditionalIn(formula)).toBeUndefined()
})
