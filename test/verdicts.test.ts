import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import Ajv from 'ajv'
import { definePackage, loadPackage } from 'seedkeep'
import { cel, dataset, object, pack, STATUS, seeds, statuses } from './support/packages.js'
import { codes, expect, once, ROOT } from './support/suite.js'

const stamp = (id, item) => ({ ...item, _packageId: id })
const multi = (top, core = {}, addOn = {}) =>
  pack({
    id: 'core',
    packages: [
      { manifest: { id: 'core', version: '1.0.0', ...core } },
      { manifest: { id: 'add-on', version: '1.0.0', ...addOn } },
    ],
    ...top,
  })
const container = (name, more) => ({
  name,
  list: { name: 'all', data: { object: 'status' } },
  formViews: { edit: {} },
  ...more,
})

/** Each with the code of its problem, or null if it is good. */
const ARTIFACTS = {
  'a plain package': [statuses({ Open: {} }), null],
  'records for an existing table': [seeds(dataset('role', { admin: {} })), null],
  'an unknown column': [statuses({ Open: { colour: 'red' } }), 'UNKNOWN_COLUMN'],
  'a key twice, in an existing table': [seeds(dataset('role', [{ name: 'a' }, { name: 'a' }])), 'DUPLICATE_KEY'],
  'no key, in an existing table': [seeds(dataset('role', [{ name: 'a' }, {}])), 'MISSING_KEY'],
  'a bad expression': [seeds(dataset('role', [{ name: cel('now(') }])), 'INVALID_VALUE'],
  "a single package's own stamps": [
    pack({ objects: [stamp('app', STATUS)], data: [stamp('app', dataset('status', {}))] }),
    null,
  ],
  "another's stamp in a single package": [pack({ flows: [stamp('other', { name: 'f' })] }), 'OWNED_ELSEWHERE'],
  "another's stamp in a body": [multi({}, {}, { objects: [stamp('core', STATUS)] }), 'OWNED_ELSEWHERE'],
  "the top level's copies, and what is never judged": [
    multi(
      {
        objects: [stamp('add-on', STATUS)],
        views: [
          stamp('add-on', container('another name')),
          stamp('add-on', { name: 'status.edit', object: 'status' }),
          stamp('add-on', { label: 'nameless' }),
        ],
        apps: [stamp('core', { name: 'residual' })],
        data: [stamp('add-on', dataset('status', { Open: {} }))],
        datasets: [stamp('add-on', { name: 'd' })],
        jobs: [stamp('add-on', { name: 'j' })],
      },
      {},
      { objects: [stamp('add-on', STATUS)], views: [container('status_views')] },
    ),
    null,
  ],
  'a residual object with the wrong stamp': [multi({ objects: [stamp('add-on', STATUS)] }), 'OWNED_ELSEWHERE'],
  'a residual picklist with the wrong stamp': [
    multi({ picklists: [stamp('add-on', { name: 'p' })] }),
    'OWNED_ELSEWHERE',
  ],
  'a residual container with the wrong stamp': [
    multi({ views: [stamp('add-on', { form: { data: { object: 'task' } } })] }, {}, { views: [container('task')] }),
    'OWNED_ELSEWHERE',
  ],
  'an object in two bodies': [multi({}, { objects: [STATUS] }, { objects: [STATUS] }), 'OWNED_ELSEWHERE'],
  'a dependency out of range': [multi({}, {}, { dependencies: { core: '^2.0.0' } }), 'UNMET_DEPENDENCY'],
  'a cycle of dependencies': [
    multi({}, { dependencies: { 'add-on': '*' } }, { dependencies: { core: '*' } }),
    'UNMET_DEPENDENCY',
  ],
  'an extension of nothing': [pack({ objectExtensions: [{ extend: 'nothing', fields: {} }] }), 'UNKNOWN_OBJECT'],
}

once.for(Object.keys(ARTIFACTS))('every door gives the same verdict on %s', async (name, { site, db, cli, file }) => {
  const [artifact, code] = ARTIFACTS[name]
  await db.exec('create table role (id text primary key, name text)')
  const path = file('seeds.json', artifact)
  const ofCall = (call) =>
    Promise.resolve()
      .then(call)
      .then(
        () => [],
        (error) => codes(error.problems),
      )
  const ofCommand = async (...args) => codes((await cli(...args, path, '--json')).json().error?.problems ?? [])
  const verdicts = [
    ...(await Promise.all([ofCommand('validate'), ofCommand('build', '--out', 'built.json')])),
    await ofCall(() => definePackage(artifact)),
    await ofCall(() => loadPackage(path)),
    await ofCall(() => site.apply(artifact, { dryRun: true })),
    await ofCall(() => site.boot(artifact)),
    await ofCall(() => site.apply(path)),
  ]
  expect(verdicts).toEqual(Array(7).fill(code ? [code] : []))
})

once('validate uses the database if one is named, and only then knows the tables', async ({ cli, file }) => {
  const path = file('seeds.json', seeds(dataset('role', { admin: {} })))
  const [alone, onSite] = await Promise.all([
    cli('validate', path, '--no-db', '--json'),
    cli('validate', path, '--json'),
  ])
  expect([alone.json(), onSite.json()]).toMatchObject([
    { ok: true, database: false },
    { error: { problems: [{ code: 'UNKNOWN_OBJECT' }] } },
  ])
})

once('a near miss of a setting, and records outside data, are warned about', async ({ site }) => {
  const { warnings } = await site.apply(
    pack({ objects: [object('item', { name: { type: 'text', uniqe: true } })], datasets: [dataset('item', {})] }),
  )
  expect(warnings).toMatchObject([
    { code: 'LIKELY_TYPO', hint: 'Did you mean "unique"?' },
    { code: 'LIKELY_TYPO', path: 'datasets' },
  ])
})

once('the JSON Schema takes good packages, and shows an editor a wrong setting', () => {
  const check = new Ajv({ strict: false }).compile(
    JSON.parse(readFileSync(join(ROOT, 'dist/package.schema.json'), 'utf8')),
  )
  const good = Object.values(ARTIFACTS).flatMap(([artifact, code]) => (code ? [] : [artifact]))
  expect(good.map((artifact) => check(artifact))).toEqual(good.map(() => true))
  const bad = [
    statuses({}, { mode: 'merg' }),
    statuses({}, { externalID: 'x' }),
    pack({ objects: [object('a', { b: 'string' })] }),
    {},
  ]
  expect(bad.map((artifact) => check(artifact))).toEqual(bad.map(() => false))
})
