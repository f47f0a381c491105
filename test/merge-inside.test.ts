import { rollBack } from './support/access.js'
import { dataset, lookup, object, pack, seeds } from './support/packages.js'
import {
  codes,
  counts,
  describe,
  either,
  expect,
  failure,
  isMysql,
  it,
  onPostgres,
  planAndApply,
  siteOn,
  trigger,
} from './support/suite.js'
import { BODY, body, FIXED, mail, ownBody, TEMPLATES } from './support/templates.js'

const cellOf = async (site, column, tenant = 'a') =>
  (await site.explain('template', 'Welcome', { tenant })).cells.find((cell) => cell.column === column)

describe("merge: 'lines'", () => {
  const start = async (fixtures, edit, first = mail(1, { body: BODY })) => {
    const site = await siteOn(fixtures, TEMPLATES)
    await site.apply(first)
    await ownBody(fixtures.db, edit)
    return site
  }

  it('delivers each fix to a template whose greeting the customer changed', async ({ db, open, column }) => {
    const site = await start({ db, open }, BODY.replace('Hi', 'Howdy'))
    const report = await planAndApply(site, mail(2, { body: FIXED }))
    expect(counts(report)).toEqual({ updated: 2, kept: 1 })
    expect(report.datasets[0].edits).toEqual([{ tenant: 'a', key: 'Welcome', columns: ['body'], outcome: 'merged' }])
    await site.apply(mail(3, { body: FIXED.replace('four', 'FOUR') }))
    expect(await column(body)).toEqual([
      FIXED.replace('Hi', 'Howdy').replace('four', 'FOUR'),
      FIXED.replace('four', 'FOUR'),
    ])
    expect((await site.drift()).rows).toMatchObject([{ tenant: 'a', state: 'edited' }])
    expect((await site.apply()).changed).toBe(false)
  })

  it('keeps the whole text where changes overlap, and tries again from the ancestor with each release', async ({
    db,
    open,
    column,
  }) => {
    const ours = BODY.replace('/old', '/ours').replace('Hi', 'Howdy')
    const site = await start({ db, open }, ours)
    const second = FIXED.replace('three', 'THREE')
    expect(counts(await planAndApply(site, mail(2, { body: second })))).toEqual({
      updated: 1,
      unchanged: 1,
      kept: 1,
      conflicts: 1,
    })
    expect(await cellOf(site, 'body')).toMatchObject({
      current: ours,
      conflict: true,
      ancestor: BODY,
      overlaps: ['line 7'],
    })
    await ownBody(db, BODY.replace('Hi', 'Howdy'))
    await planAndApply(site, mail(3, { body: second }, { Other: { body: '' } }))
    expect((await column(body))[0]).toBe(second.replace('Hi', 'Howdy'))
    expect((await site.drift({ state: 'conflict' })).rows).toEqual([])
  })

  it("takes line ends for no edit, and keeps the customer's", async ({ db, open, column }) => {
    const posted = (text) => text.trimEnd().replaceAll('\n', '\r\n')
    const site = await start({ db, open }, posted(BODY))
    expect((await site.drift()).rows).toEqual([])
    expect(counts(await site.apply(mail(2, { body: FIXED })))).toEqual({ updated: 2 })
    await site.apply(mail(3, { body: FIXED, settings: {} }))
    await site.apply(mail(4, { body: `${FIXED}PS\n` }))
    expect(await column(body)).toEqual([posted(`${FIXED}PS\n`), `${FIXED}PS\n`])
  })

  it('reaches a conflict from before it was switched on, which the report suggested', async ({ db, open, column }) => {
    const plain = (number, text) => mail(number, { body: text }, {}, {})
    const site = await start({ db, open }, BODY.replace('Hi', 'Howdy'), plain(1, BODY))
    expect((await site.apply(plain(2, FIXED))).warnings).toMatchObject([
      { code: 'MERGE_SUGGESTED', field: 'body', hint: expect.stringContaining("merge: 'lines'") },
    ])
    expect(await cellOf(site, 'body')).toMatchObject({ ancestor: BODY })
    const report = await planAndApply(site, mail(3, { body: FIXED }))
    expect([codes(report.warnings), report.plan.datasets.changed[0].changes]).toEqual([['LEDGER_FORMAT'], ['columns']])
    expect((await column(body))[0]).toBe(FIXED.replace('Hi', 'Howdy'))
  })

  it('leaves a conflict without an ancestor as it is, until it is resolved', async ({ db, open, column }) => {
    const site = await start({ db, open }, BODY.replace('Hi', 'Howdy'), mail(1, { body: BODY }, {}, {}))
    await site.apply(mail(2, { body: FIXED }, {}, {}))
    const entry = `seedkeep${either({ sqlite: '_', postgres: '.' })}entry`
    await db.exec(`update ${entry} set detail = '{"bases":{"body":{"conflict":true}}}' where tenant = 'a'`)
    expect((await site.apply(mail(3, { body: `${FIXED}PS\n` }))).totals.conflicts).toBe(1)
    expect(await cellOf(site, 'body')).toMatchObject({ conflict: true, ancestor: null })
    await site.resolve('app', { object: 'template', tenants: ['a'] })
    await site.apply(mail(4, { body: `${FIXED.replace('four', 'FOUR')}PS\n` }))
    expect((await column(body))[0]).toBe(BODY.replace('Hi', 'Howdy').replace('four', 'FOUR'))
  })

  it("does not take the customer's part for shipped where a trigger rewrites the merged text", async ({
    db,
    open,
    column,
  }) => {
    const site = await start({ db, open }, BODY.replace('Hi', 'Howdy'))
    await db.exec(
      trigger('secure', 'update', 'template', {
        sqlite: `update template set body = replace(new.body, 'http:', 'https:') where id = new.id`,
        postgres: `new.body = replace(new.body, 'http:', 'https:')`,
        mysql: `set new.body = replace(new.body, 'http:', 'https:')`,
      }),
    )
    await site.apply(mail(2, { body: FIXED }))
    await site.apply(mail(3, { body: FIXED.replace('four', 'FOUR') }))
    expect((await column(body))[0]).toBe(
      FIXED.replace('four', 'FOUR').replace('Hi', 'Howdy').replace('http:', 'https:'),
    )
  })

  it.for([
    ['null', null],
    ['too many lines', `${'Howdy\n'.repeat(1501)}${BODY}`],
    ['a text that may not be the stored bytes', BODY.replace('Hi', 'H\ufffd')],
  ])('falls back to the whole cell for %s', async ([, ours], { db, open, column }) => {
    const site = await start({ db, open }, ours)
    expect((await site.apply(mail(2, { body: FIXED }))).totals.conflicts).toBe(1)
    expect(await column(body)).toEqual([ours, FIXED])
  })

  onPostgres('is a conflict where the merged text would not fit the column', async ({ db, open, column }) => {
    const ours = BODY.replace('Hi', 'Howdy, howdy')
    const site = await start({ db, open }, ours)
    await db.exec(`alter table template alter body type varchar(${ours.length})`)
    expect(await site.apply(mail(2, { body: `${BODY}PS\n` }))).toMatchObject({ ok: true, totals: { conflicts: 1 } })
    expect((await column(body))[0]).toBe(ours)
  })

  describe('in a rollback', () => {
    it.for([
      ['before the release', BODY.replace('Hi', 'Howdy'), (text) => text, BODY.replace('Hi', 'Howdy')],
      ['since the release', BODY, (text) => text.replace('Hi', 'Howdy'), BODY.replace('Hi', 'Howdy')],
      [
        'that made the same fix first',
        FIXED.replace('Hi', 'Howdy'),
        (text) => text.replace('two', '2'),
        FIXED.replace('Hi', 'Howdy').replace('two', '2'),
      ],
      ['that the release shipped too', FIXED, (text) => text.replace('Hi', 'Howdy'), FIXED.replace('Hi', 'Howdy')],
    ])(
      'keeps an edit %s, and takes out only what the release did',
      async ([, before, since, expected], { db, open, column }) => {
        const site = await start({ db, open }, before, mail(1, { body: BODY }, {}, {}))
        await site.apply(mail(2, { body: FIXED }))
        await site.apply(mail(3, { body: FIXED.replace('four', 'FOUR') }))
        await ownBody(db, since((await column(body))[0]))
        await rollBack(site, { to: '1.0.0' })
        expect(await column(body)).toEqual([expected, BODY])
      },
    )

    it('leaves a plain edit where a conflict with the release was resolved', async ({ db, open }) => {
      const site = await start({ db, open }, BODY.replace('/old', '/ours'))
      await site.apply(mail(2, { body: FIXED }))
      await site.resolve('app', { object: 'template', tenants: ['a'] })
      await rollBack(site)
      expect((await site.drift()).rows).toMatchObject([{ state: 'edited' }])
    })

    it("is a conflict where the customer has changed the release's own line", async ({ db, open, column }) => {
      const site = await start({ db, open }, BODY)
      await site.apply(mail(2, { body: FIXED }))
      await ownBody(db, FIXED.replace('/new', '/new?ours'))
      expect((await rollBack(site)).totals.conflicts).toBe(1)
      expect((await column(body))[0]).toBe(FIXED.replace('/new', '/new?ours'))
    })
  })
})

describe("merge: 'json'", () => {
  const stored = `select cast(settings as text) from template order by organization_id`
  const first = { theme: { color: 'red', font: 'serif' }, limit: 1, old: true }

  // MySQL's own JSON keeps none of these.
  it.for(isMysql ? ['text'] : ['json', 'text'])(
    "keeps the customer's keys, their order and their digits in a %s column",
    async (type, { db, open, sql, column }) => {
      const site = await siteOn({ db, open }, TEMPLATES.replace('settings json', `settings ${type}`))
      const version = (number, value) => mail(number, { settings: type === 'json' ? value : JSON.stringify(value) })
      await site.apply(version(1, first))
      const ours =
        '{ "z": 12345678901234567890.10, "theme": { "font": "serif", "color": "blue" }, "9": 1, "old": true, "limit": 1 }'
      await sql`update template set settings = ${ours} where organization_id = 'a'`
      await planAndApply(site, version(2, { theme: { color: 'red', font: 'sans' }, limit: 2, fresh: [1] }))
      expect((await column(stored))[0]).toBe(
        '{ "z": 12345678901234567890.10, "theme": { "font": "sans", "color": "blue" }, "9": 1, "limit": 2, "fresh":[1] }',
      )
      await rollBack(site)
      expect((await column(stored))[0]).toMatch(
        /^\{ "z": 12345678901234567890.10, "theme": \{ "font": "serif", "color": "blue" \}, "9": 1/,
      )
    },
  )

  it('delivers the other keys past one in conflict, and advances the ancestor for them', async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    await site.apply(mail(1, { settings: first }))
    await db.exec(
      `update template set settings = '{"theme":{"color":"blue","font":"serif"},"limit":1,"old":true}' where organization_id = 'a'`,
    )
    const second = { ...first, theme: { color: 'green', font: 'serif' }, limit: 2 }
    expect(counts(await planAndApply(site, mail(2, { settings: second })))).toEqual({
      updated: 2,
      kept: 1,
      conflicts: 1,
    })
    const cell = await cellOf(site, 'settings')
    expect([cell.overlaps, JSON.parse(cell.ancestor)]).toEqual([['theme.color'], { ...first, limit: 2 }])
    await site.apply(mail(3, { settings: { ...first, limit: 3 } }))
    expect(JSON.parse((await column(stored))[0])).toEqual({
      theme: { color: 'blue', font: 'serif' },
      limit: 3,
      old: true,
    })
    expect((await site.drift()).rows[0].state).toBe('edited')
  })

  it('falls back to the whole cell for a text that is no JSON', async ({ db, open, column }) => {
    const site = await siteOn({ db, open }, TEMPLATES.replace('settings json', 'settings text'))
    await site.apply(mail(1, { settings: '{"a":1}' }))
    await db.exec(`update template set settings = '{a: 1,}' where organization_id = 'a'`)
    expect((await site.apply(mail(2, { settings: '{"a":1,"b":2}' }))).totals.conflicts).toBe(1)
    expect(await column(stored)).toEqual(['{a: 1,}', '{"a":1,"b":2}'])
  })
})

describe("merge: 'set'", () => {
  it("counts each side's additions and removals, and a rollback keeps what both added", async ({
    db,
    open,
    column,
  }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    const tags = async () =>
      (await column`select tags from template order by organization_id`).map((list) =>
        either({ sqlite: JSON.parse, postgres: (own) => own })(list),
      )
    await site.apply(mail(1, { tags: ['read', 'export', 'write'] }))
    const ours = either({ sqlite: `'["ours","export","read","both"]'`, postgres: `'{ours,export,read,both}'` })
    await db.exec(`update template set tags = ${ours} where organization_id = 'a'`)
    expect(counts(await planAndApply(site, mail(2, { tags: ['read', 'write', 'both', 'share'] })))).toEqual({
      updated: 2,
      kept: 1,
    })
    expect((await tags())[0]).toEqual(['ours', 'read', 'both', 'share'])
    await rollBack(site)
    expect(await tags()).toEqual([
      ['ours', 'export', 'read', 'both'],
      ['read', 'export', 'write'],
    ])
  })

  it('is a conflict where a trigger has respelled the element that the author takes out', async ({ db, open }) => {
    const lower = {
      sqlite: 'update template set settings = lower(new.settings) where id = new.id',
      postgres: 'new.settings = lower(new.settings::text)',
      mysql: 'set new.settings = lower(new.settings)',
    }
    const site = await siteOn({ db, open }, `${TEMPLATES}; ${trigger('lowering', 'insert', 'template', lower)}`)
    const version = (number, settings) => mail(number, { settings }, {}, { settings: { merge: 'set' } })
    await site.apply(version(1, ['Read', 'Admin']))
    await db.exec(`update template set settings = '["read","admin","ours"]' where organization_id = 'a'`)
    expect((await site.apply(version(2, ['Read']))).totals.conflicts).toBe(1)
  })

  it('merges a list of lookups, with a new target and a dropped one', async ({ site, sql }) => {
    const version = (number, people, watchers) =>
      pack({
        version: `${number}.0.0`,
        objects: [
          object('person', { name: 'text' }),
          object('ticket', { name: 'text', watchers: lookup('person', { multiple: true }) }),
        ],
        data: [
          dataset('person', Object.fromEntries(people.map((name) => [name, {}])), { onRemove: 'delete' }),
          dataset('ticket', { One: { watchers } }, { columns: { watchers: { merge: 'set' } } }),
        ],
      })
    await site.apply(version(1, ['Ann', 'Bo', 'Cy'], ['Ann', 'Bo']))
    const ours = JSON.stringify(await Promise.all(['Cy', 'Bo', 'Ann'].map((name) => site.idOf('person', name))))
    await sql`update ticket set watchers = ${ours}`
    const keys = async () => (await site.drift()).rows[0].cells[0].keys
    expect((await planAndApply(site, version(2, ['Ann', 'Cy', 'Di'], ['Ann', 'Di']))).totals.removed).toBe(1)
    expect(await keys()).toEqual({ shipped: ['Ann', 'Di'], current: ['Cy', 'Ann', 'Di'] })
    await rollBack(site)
    expect(await keys()).toEqual({ shipped: ['Ann', 'Bo'], current: ['Cy', 'Bo', 'Ann'] })
  })
})

describe('a package', () => {
  it.for([
    [{ mode: 'upsert', columns: { body: { merge: 'lines' } } }, 'only in merge mode'],
    [{ columns: { body: { merge: 'lines', applyOn: 'create' } } }, 'applyOn'],
    [{ columns: { name: { merge: 'lines' } } }, 'tells rows apart'],
    [{ columns: { settings: { merge: 'lines' } } }, 'holds text'],
    [{ columns: { body: { merge: { one: true } } } }, 'true or false'],
    [{ columns: { parent_id: { merge: 'set' } } }, 'a reference is one value'],
    [{ columns: { bdy: { merge: 'lines' } } }, 'no such column'],
    [{ columns: { body: { merge: 'line' } } }, 'not a known merge'],
  ])('is refused with %j', async ([settings, cause], { db, open }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    const { code, problems } = await failure(site.apply(seeds(dataset('template', { Welcome: {} }, settings))))
    expect([code, problems]).toMatchObject([
      'INVALID_PACKAGE',
      [{ path: expect.stringContaining('columns'), message: expect.stringContaining(cause) }],
    ])
  })

  it('that changes a record without a mode is told that existing tenants will not get it', async ({ db, open }) => {
    const site = await siteOn({ db, open }, TEMPLATES)
    const version = (text, mode, more = {}) =>
      seeds(dataset('template', { Welcome: { body: text }, ...more }, { mode }))
    await site.apply(version('one'))
    expect((await site.apply(version('one', undefined, { Other: {} }))).warnings).toEqual([])
    for (const dryRun of [true, false])
      expect((await site.apply(version('two'), { dryRun, strict: true })).warnings).toMatchObject([
        {
          code: 'CHANGES_HELD_BACK',
          message: expect.stringContaining('"Welcome"'),
          hint: expect.stringContaining("mode: 'merge'"),
        },
      ])
    expect((await site.apply(version('three', 'ignore'))).warnings).toEqual([])
  })
})
