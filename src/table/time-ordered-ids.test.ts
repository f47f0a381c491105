import { version } from 'uuid'
import { expect, it } from 'vitest'
import { timeOrderedId } from './time-ordered-ids.js'

it('makes version 7 UUIDs that grow, each with a random end', () => {
  const ids = Array.from({ length: 2000 }, timeOrderedId)
  expect(ids.toSorted()).toEqual(ids)
  expect(new Set(ids.map(version))).toEqual(new Set([7]))
  expect(new Set(ids.map((id) => id.slice(-10))).size).toBeGreaterThan(1990)
})
