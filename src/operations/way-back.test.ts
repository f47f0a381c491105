import { expect, it } from 'vitest'
import { choose } from './way-back.js'

const INSTALLED = { id: 'app', version: '4', superseded: ['x'] }
/** The latest first, each as id:version:digest. */
const LINE = ['d:3:z', 'c:2:y', 'b:2:x', 'a:3:z'].map((text) => {
  const [id, version, digest] = text.split(':')
  return { id, version, digest, run: 'run' }
})

it.each([
  [undefined, 'd'],
  ['3', 'd'],
  ['b', 'b'],
])('goes back to %s by the release %s', (to, id) => {
  expect(choose(INSTALLED, LINE, to).id).toBe(id)
})

it.each([
  ['2', /--to=c .* --to=b /],
  ['1', /It has 3, 2\./],
  ['4', /is the installed version/],
])('refuses %s', (to, message) => {
  expect(() => choose(INSTALLED, LINE, to)).toThrow(message)
})

it('says how to reach a version that the site skipped', () => {
  const line = [{ id: 'a', version: '1.0.0', digest: 'x', run: 'run' }]
  expect(() => choose({ ...INSTALLED, version: '3.0.0' }, line, '2.0.0')).toThrow(
    'skipped app 2.0.0. To get there, run `seedkeep rollback app --to 1.0.0`, and then apply 2.0.0.',
  )
})
