import { expect, once } from './support/suite.js'
import { followTutorial } from './support/tutorial.js'

once('the tutorial goes as it says, from the seed script to a sign-up', ({ folder }) => {
  expect(followTutorial(folder)).toEqual(expect.arrayContaining(['npx seedkeep apply', 'node sign-up.mjs']))
})
