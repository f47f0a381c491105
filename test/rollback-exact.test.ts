import { rollBack } from './support/access.js'
import { dataset, lookup, object, pack } from './support/packages.js'
import { codes, describe, expect, it, SERIAL, siteOn } from './support/suite.js'

// Each story is some good releases, what a customer then does, and the bad releases that are rolled back in one go.

const schemaWith = (condition = '') => `
  create table tag (
    id ${SERIAL}, organization_id text not null, name text not null, label text, active boolean not null default true,
    owner_id text, deleted_at timestamp);
  create unique index one_name on tag (organization_id, name) ${condition};
  create table rule (id ${SERIAL}, organization_id text not null, name text not null, tag_id integer not null references tag)`

const tags = (records, more) => [dataset('tag', { Other: {}, ...records }, more)]
const withRule = (data) => [...data, dataset('rule', { Escalate: { tag_id: 'Bug' } })]
const [BUG, BAD] = [{ Bug: { label: 'good' } }, { Bug: { label: 'bad' } }]
const [REPLACE, UPSERT, DELETE] = [{ mode: 'replace' }, { mode: 'upsert' }, { onRemove: 'delete' }]
const RETIRE = { onRemove: { set: { active: false } } }

const lines = (last) => tags({ Bug: { label: `Hi\n2\n3\n${last}` } }, { columns: { label: { merge: 'lines' } } })

const ITS = "where name = 'Bug' and organization_id = 'a';"
const EDIT = `update tag set label = 'mine' ${ITS}`
const RENAME = `update tag set name = 'Old' ${ITS}`
const TRASH = `update tag set deleted_at = '2026-01-01 10:00:00' ${ITS}`
const REVIVE = `update tag set active = true ${ITS}`
const REWORD = `update tag set label = replace(label, 'Hi', 'Howdy') ${ITS}`
const ASSIGN = `update tag set owner_id = 'ann' ${ITS}`
const REMOVE = `delete from tag ${ITS}`
const MAKE = "insert into tag (organization_id, name) values ('a', 'Bug');"

/** Ships each list of datasets as the next version, and runs each text as SQL. Gives the last version. */
async function tell({ db }, site, story, number = 0) {
  for (const step of story)
    if (typeof step === 'string') await db.exec(step)
    else expect((await site.apply(pack({ version: `${++number}.0.0`, data: step }), { confirm: true })).ok).toBe(true)
  return number
}

const stateOf = async ({ db }, site) => ({
  tags: await db.sql`select * from tag order by id`,
  rules: await db.sql`select * from rule order by id`,
  drift: (await site.drift()).rows.map(({ tenant, object, key, state }) => [tenant, object, key, state]),
})

describe('a rollback leaves the rows and the drift as they were, for', () => {
  it.for([
    ['a row that one release retired and the next deleted', [tags(BUG)], [tags({}, RETIRE), tags({}, REPLACE)]],
    [
      'a value that was no longer shipped, and then was again',
      [tags(BUG), tags({ Bug: {} })],
      [tags({ Bug: {} }), tags(BUG)],
    ],
    [
      'a spared row that was overwritten and then deleted',
      [tags(BUG), EDIT, tags({}, DELETE)],
      [tags(BAD, UPSERT), tags({}, DELETE)],
    ],
    [
      'a retired row that was overwritten and then deleted',
      [tags(BUG), EDIT, tags({}, RETIRE)],
      [tags(BAD, UPSERT), tags({}, DELETE)],
    ],
    ['a retired row that was shipped again and then dropped', [tags(BUG), tags({}, RETIRE)], [tags(BAD), tags({})]],
    ['a retired row that the customer had made active again', [tags(BUG), tags({}, RETIRE), REVIVE], [tags(BAD)]],
    ['a deleted row that was put back and then dropped', [tags(BUG), REMOVE], [tags(BUG, REPLACE), tags({}, DELETE)]],
    ['an owned row that was deleted and then made anew', [tags(BUG), ASSIGN], [tags({}, REPLACE), tags(BUG)]],
    ['a text that was merged into and then deleted', [lines('good'), REWORD], [lines('bad'), tags({}, REPLACE)]],
    ['a kept row that was changed and then deleted', [tags(BUG), tags({})], [tags(BAD), tags({}, DELETE)]],
    [
      'a row in the trash that was put back and then deleted',
      [tags(BUG), TRASH],
      [tags(BUG, REPLACE), tags({}, REPLACE)],
    ],
    [
      'a row that only came with one that replace put back',
      [tags(BUG), REMOVE, withRule(tags(BUG))],
      [withRule(tags(BUG, REPLACE))],
    ],
    [
      "a customer's row that was overwritten and then deleted",
      [tags({}), MAKE],
      [tags(BAD, UPSERT), tags({}, REPLACE)],
    ],
    [
      "a customer's row that gave way to a renamed record",
      [tags({ Fault: {} }), MAKE],
      [tags({ Bug: { $was: 'Fault' } }, REPLACE)],
    ],
    [
      "a customer's row that gave way to the one that they had renamed",
      [tags(BUG), RENAME + MAKE],
      [tags(BUG, REPLACE)],
    ],
    ["a customer's row that stood in for a deleted one", [tags(BUG), REMOVE + MAKE], [tags({ Bug: {} }, REPLACE)]],
    [
      "a customer's row that stood in, and was then deleted",
      [tags(BUG), REMOVE + MAKE],
      [tags(BAD, REPLACE), tags({}, REPLACE)],
    ],
    [
      "a customer's row that stood in for one in the trash",
      [withRule(tags(BUG)), TRASH + MAKE],
      [withRule(tags(BAD, REPLACE))],
      'where deleted_at is null',
    ],
  ])('%s', async ([, good, bad, condition], { db, open }) => {
    const site = await siteOn({ db, open }, schemaWith(condition))
    const version = await tell({ db }, site, good)
    const before = await stateOf({ db }, site)
    await tell({ db }, site, bad, version)
    const { warnings } = await rollBack(site, { to: `${version}.0.0` })
    expect(codes(warnings).filter((code) => code !== 'LEDGER_FORMAT')).toEqual([])
    expect(await stateOf({ db }, site)).toEqual(before)
  })
})

it("later releases leave alone a customer's row that a rollback has given back", async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, schemaWith())
  await tell({ db }, site, [tags(BUG), REMOVE + MAKE, tags(BAD, REPLACE)])
  await rollBack(site)
  await tell({ db }, site, [tags({ Bug: { label: 'fixed' } }, UPSERT)], 2)
  expect(await column`select organization_id from tag where label = 'fixed'`).toEqual(['b'])
  expect(await site.idOf('tag', 'Bug', { tenant: 'a' })).toBeNull()
})

it('a row that a rollback leaves in the trash gets what it has missed once it is out', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, schemaWith())
  const fixed = tags({ Bug: { label: 'fixed' } })
  await tell({ db }, site, [tags(BUG), TRASH, fixed, tags(BAD, REPLACE)])
  await rollBack(site)
  await tell({ db }, site, ['update tag set deleted_at = null', fixed], 3)
  expect(await column`select label from tag where name = 'Bug'`).toEqual(['fixed', 'fixed'])
})

it('a release that finishes a rollback merges into the edits that come back', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, schemaWith())
  await tell({ db }, site, [lines('old'), REWORD, tags({}, REPLACE)])
  await rollBack(site, { tenants: ['b'] })
  await tell({ db }, site, [lines('fixed')], 2)
  expect(await column`select label from tag where name = 'Bug' order by organization_id`).toEqual([
    'Howdy\n2\n3\nfixed',
    'Hi\n2\n3\nfixed',
  ])
})

it.for([
  ['overwritten', tags(BAD, UPSERT)],
  ['deleted', tags({}, REPLACE)],
])('a release that finishes a rollback is in conflict with an edit that was %s', async ([, bad], { db, open }) => {
  const site = await siteOn({ db, open }, schemaWith())
  await tell({ db }, site, [tags(BUG), EDIT, bad])
  await rollBack(site, { tenants: ['b'] })
  await tell({ db }, site, [tags({ Bug: { label: 'fixed' } })], 2)
  expect((await site.drift()).rows).toMatchObject([
    { tenant: 'a', state: 'conflict', cells: [{ current: 'mine', ancestor: 'good' }] },
  ])
})

it('a record goes back to its own row, which the customer has taken out of the trash since', async ({
  db,
  open,
  column,
}) => {
  const site = await siteOn({ db, open }, schemaWith('where deleted_at is null'))
  await tell({ db }, site, [withRule(tags(BUG))])
  const id = await site.idOf('tag', 'Bug', { tenant: 'a' })
  const restore = `update tag set name = 'Mine' where deleted_at is null and name = 'Bug' and organization_id = 'a'; update tag set deleted_at = null`
  await tell({ db }, site, [TRASH + MAKE, withRule(tags(BUG, REPLACE)), restore], 1)
  await rollBack(site)
  expect(await site.idOf('tag', 'Bug', { tenant: 'a' })).toBe(id)
  expect((await column`select tag_id from rule where organization_id = 'a'`).map(String)).toEqual([id])
})

it('a row that comes back goes to the owner who has claimed the others meanwhile', async ({ db, open, column }) => {
  const site = await siteOn({ db, open }, schemaWith())
  await tell({ db }, site, [tags(BUG), tags({}, DELETE)])
  await site.claim('ann', { tenants: ['a'] })
  await rollBack(site)
  expect(await column`select owner_id from tag where organization_id = 'a'`).toEqual(['ann', 'ann'])
})

it("a customer's list of links comes back with the seeded row that was deleted with it", async ({
  db,
  site,
  column,
}) => {
  const objects = [
    object('tag', { name: 'text' }),
    object('post', { name: 'text', tags: lookup('tag', { multiple: true }) }),
  ]
  const version = (number, records, more) =>
    pack({ version: `${number}.0.0`, objects, data: [...tags(records, more), dataset('post', { Hello: {} }, more)] })
  await site.addTenant('a')
  await site.apply(version(1, { Bug: {} }))
  const ids = JSON.stringify([await site.idOf('tag', 'Bug'), await site.idOf('tag', 'Other')])
  await db.exec(`insert into post (id, organization_id, name, tags) values ('own', 'a', 'Own', '${ids}')`)
  const before = await column`select tags from post where id = 'own'`
  await site.apply(version(2, {}, REPLACE), { confirm: true })
  await rollBack(site)
  expect(await column`select tags from post where id = 'own'`).toEqual(before)
})

it("a release that finishes a rollback and drops a record leaves its row in the tenant's language", async ({
  db,
  open,
  column,
}) => {
  const site = await siteOn({ db, open }, schemaWith(), { locale: 'de' })
  const german = [...tags(BUG), dataset('tag', { Bug: { label: 'gut' } }, { locale: 'de' })]
  await tell({ db }, site, [german, [...tags(BAD), german[1]]])
  await rollBack(site, { tenants: ['b'] })
  await tell({ db }, site, [tags({}, RETIRE)], 2)
  expect(await column`select label from tag where name = 'Bug'`).toEqual(['gut', 'gut'])
})
