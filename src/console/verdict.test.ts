import { expect, it } from 'vitest'
import { refreshFor, verdictOf } from './verdict.js'

const NOW = 100_000
const APP = { id: 'app', version: '2', installedVersion: '1' }

const pressed = (body, silentSeconds = null) => ({ action: { silentSeconds, body: { due: 3, ...body } } })
const reported = (report, failed = 0) =>
  pressed({ failed, report: { changed: true, packages: [APP], warnings: [], ...report } })
const recorded = (record, story = {}) => ({
  record: { finished: true, failed: 0, packages: [APP], ...record, story: { lastTime: NOW, skipped: [], ...story } },
})
const rolling = (state, done, failed = 0, workers = 1) => ({
  rollout: { state, workers, reason: 'why', tenants: { total: 3, done, failed } },
})
const SKIPPED = [{ code: 'UNDO_SKIPPED' }]

it.for([
  ['good done', reported({})],
  ['plain no change', reported({ changed: false })],
  ['bad partly failed', reported({}, 2)],
  ['bad failed', reported({}, 3)],
  ['bad failed', reported({ changed: false }, 1)],
  ['warn stopped', reported({ remaining: 1 })],
  ['bad stopped', reported({ sites: { total: 3, done: 2 } }, 1)],
  ['warn partly done', reported({ warnings: SKIPPED })],
  ['warn no change', reported({ warnings: SKIPPED, changed: false })],
  ['plain running, live', pressed({}, 20)],
  ['bad interrupted', pressed({}, 21)],
  ['good done', { ...pressed({}, 21), ...recorded({}) }],
  ['bad failed', pressed({ error: {} })],
  ['bad interrupted', { ...pressed({ error: {} }), ...recorded({ finished: false }) }],
  ['good done', recorded({})],
  ['bad 2 failed', recorded({ failed: 2 })],
  ['bad failed', recorded({ failed: 1 }, { isRefused: true })],
  ['warn partly done', recorded({}, { skipped: SKIPPED })],
  ['plain running, live', recorded({ finished: false })],
  ['bad interrupted', recorded({ finished: false }, { lastTime: 0 })],
  ['warn stopped', recorded({ finished: false }, { isStopped: true })],
  ['plain by 1.0', recorded({ finished: null, failed: null })],
  ['warn waiting, live', { ...rolling('running', 0, 0, 0), ...reported({}) }],
  ['plain running, live', rolling('running', 1)],
  ['warn paused, live', rolling('paused', 1)],
  ['bad halted, live', rolling('halted', 1, 1)],
  ['warn cancelled', { ...rolling('cancelled', 1), ...recorded({ finished: false }) }],
  ['bad partly failed', rolling('done', 3, 1)],
  ['good done', rolling('done', 3)],
])('is %s for %j', ([expected, run]) => {
  const { tone, state, isLive } = verdictOf({ id: 'r', ...run }, NOW)
  expect(`${tone} ${state}${isLive ? ', live' : ''}`).toBe(expected)
})

it.for([
  ['that is under way', 2, pressed({}, 20)],
  ['whose report is not stored yet', 2, { ...pressed({}, 0), ...recorded({}) }],
  ['that has gone silent', 30, pressed({}, 21)],
  ['that an error stopped', undefined, { ...pressed({ error: {} }), ...recorded({ finished: false }) }],
  ['that has ended', undefined, { ...reported({}), ...recorded({}) }],
])('renews the page of a run %s: %s', ([, seconds, run]) => {
  expect(refreshFor(run, NOW)).toBe(seconds)
})
