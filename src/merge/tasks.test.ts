import { expect, it } from 'vitest'
import { dataset, seeds } from '../../test/support/packages.js'
import { named, nameOf, STATUS, viewsOf } from '../fixtures.js'
import { tasksBetween } from './tasks.js'

const version = (records, more) => seeds(dataset('status', records, more))
const red = (more) => version({ A: { color: 'red' } }, more)
const twice = (more) => [red(more), red(more)]
const applyOn = (when) => ({ columns: { color: { applyOn: when } } })
const linked = (statuses, status) => seeds(dataset('status', statuses), dataset('ticket', { T: { status } }))

function tasksOf(versions, revisit, { global = false, tables } = {}) {
  const { from, to } = viewsOf(versions, tables)
  return tasksBetween(from, to, global, revisit)
}
const told = (tasks) =>
  tasks.map(({ goal, record, restore }) => `${restore ? 'restore' : goal} ${nameOf(record)}`).join(', ')

it.each([
  ['a first install', [version({ A: {}, B: {} })], {}, 'follow A, follow B'],
  ['no change', twice(), {}, ''],
  ['a changed cell', [version({ A: {}, B: {} }), version({ A: {}, B: { color: 'red' } })], {}, 'follow B'],
  ['a new mode', [red({ mode: 'ignore' }), red()], {}, 'follow A'],
  ['a new applyOn', [red(applyOn('create')), red()], {}, 'follow A'],
  ['a drop', [red(), version({ B: {} })], {}, 'follow B, drop A'],
  ['an old drop', [red(), version({ B: {} }), version({ B: {} })], {}, ''],
  ['another env', [red({ env: ['dev'] })], {}, ''],
  ['a record that the env now leaves out', [red(), red({ env: ['dev'] })], {}, 'hold A'],
  ['a record that the locale now lets through', [red({ locale: 'de' }), red({ locale: 'en' })], {}, 'follow A'],
  ['a renamed target', [linked({ A: {} }, 'A'), linked({ B: { $was: 'A' } }, 'B')], {}, 'follow B'],
  ['another target', [linked({ A: {}, B: {} }, 'A'), linked({ A: {}, B: {} }, 'B')], {}, 'follow T'],
  ['enforcing merge', twice(), { enforce: true }, ''],
  ['enforcing upsert', twice({ mode: 'upsert' }), { enforce: true }, 'follow A'],
  ['not enforcing upsert', twice({ mode: 'upsert' }), {}, ''],
  ['enforcing replace', twice({ mode: 'replace' }), { enforce: true }, 'restore A'],
  ['enforcing one column', twice({ mode: 'ignore', ...applyOn('always') }), { enforce: true }, 'follow A'],
  ['a pending record', Array(2).fill(version({ A: {}, B: {} })), { pending: [1] }, 'follow B'],
  ['a reseed', twice(), { restore: () => true }, 'restore A'],
])('has for %s the tasks', (_, versions, revisit, expected) => {
  expect(told(tasksOf(versions, revisit))).toBe(expected)
})

it("keeps the global rows' tasks from the tenants'", () => {
  const versions = [seeds(dataset('status', { A: {} }), dataset('status', { G: {} }, { scope: 'global' }))]
  expect([false, true].map((global) => told(tasksOf(versions, {}, { global })))).toEqual(['follow A', 'follow G'])
})

it('takes a new secret for no change', () => {
  expect(tasksOf([red(), version({ A: { color: 'blue' } })], {}, { tables: [{ ...STATUS, secrets: [2] }] })).toEqual([])
})

it.each([
  ['by default', {}, { pending: 'all' }, 'fixed merge merge'],
  ['with applyOn create', applyOn('create'), { pending: 'all' }, 'fixed merge fixed'],
  ['with applyOn always', applyOn('always'), { pending: 'all' }, 'fixed merge overwrite'],
  ['in a reseed', {}, { restore: () => true }, 'fixed leave leave'],
  ['when a column is overwritten', {}, { overwrite: () => [2] }, 'fixed leave overwrite'],
  ['when fixed columns are named', applyOn('create'), { overwrite: () => [0, 2] }, 'fixed leave overwrite'],
  ['when all are overwritten', applyOn('create'), { overwrite: () => 'all' }, 'fixed overwrite fixed'],
])('gives id, name and color their policies %s', (_, settings, revisit, expected) => {
  const { id, name, color } = named(STATUS, tasksOf(twice(settings), revisit)[0].policies)
  expect(`${id} ${name} ${color}`).toBe(expected)
})

it.each([
  ['a new record has its old key', { A: {} }, 'merge', 'merge'],
  ['nothing wants its old key', { C: {} }, 'merge', undefined],
  ['the mode delivers nothing', { A: {} }, 'ignore', undefined],
])('catches up on a skipped rename before a drop only if need be: %s', (_, others, mode, expected) => {
  const versions = [{ A: {} }, { B: { $was: 'A' }, ...others }, others].map((records) => version(records, { mode }))
  const [{ to: from }, { to }] = [viewsOf(versions.slice(0, 1)), viewsOf(versions)]
  expect(tasksBetween(from, to, false, {}).find(({ goal }) => goal === 'drop').policies?.[1]).toBe(expected)
})
