import { expect, it } from 'vitest'
import { inConsoleWords } from './hints.js'

it.for([
  [
    'use renamedFrom or --rename a.b=c. If not, list it.',
    'use renamedFrom or put a.b=c into the option “Fields that were renamed”. If not, list it.',
  ],
  ['To go further back, name the version with --to.', 'To go further back, name the version under “Go back to”.'],
  ['To take it back, run `seedkeep rollback app --to 1.0.0`.', 'To take it back, press “Roll back” on the overview.'],
  ['`seedkeep undo 0abc` puts them back.', '“Undo” puts them back.'],
  ['Run `seedkeep adopt` first.', 'Run `seedkeep adopt` first.'],
])('rewords %j', ([given, expected]) => {
  expect(inConsoleWords(given)).toBe(expected)
})
