import { expect, test } from 'vitest'
import { maySeeTriggers } from './introspect.js'

test.for([
  ['GRANT ALL PRIVILEGES ON *.* TO `app`@`%`', true],
  ['GRANT SELECT, TRIGGER ON `my_shop`.* TO `app`@`%`', true],
  ['GRANT TRIGGER ON `my\\_%`.* TO `app`@`%`', true],
  ['GRANT TRIGGER ON `other`.* TO `app`@`%`', false],
  ['GRANT TRIGGER ON `my_shop`.`one` TO `app`@`%`', false],
  ['GRANT SELECT, INSERT ON `my_shop`.* TO `app`@`%`', false],
])("%s shows my_shop's triggers: %s", ([grant, expected]) => {
  expect(maySeeTriggers([grant], 'my_shop')).toBe(expected)
})
