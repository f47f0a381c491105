import fc from 'fast-check'
import { openSite } from 'seedkeep'
import { Author } from './model/author.js'
import { TenantModel } from './model/model.js'
import { either, expect, isSoak, it } from './support/suite.js'

const TENANTS = ['x', 'y', 'z']
const RECORDS = 4

const sometimes = (arbitrary) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary })
const tenant = fc.constantFrom(...TENANTS)
const record = fc.nat(RECORDS - 1)
const shippedValue = fc.constantFrom('1', '1', '2', '3', null, undefined)
const release = fc.record({
  do: fc.constant('release'),
  mode: fc.constantFrom('merge', 'merge', 'merge', 'ignore', 'upsert', 'update', 'replace'),
  onRemove: fc.constantFrom('keep', 'delete'),
  records: fc.array(fc.option(fc.tuple(shippedValue, shippedValue), { freq: 5 }), {
    minLength: RECORDS,
    maxLength: RECORDS,
  }),
  keyRename: sometimes(record),
  fieldRename: sometimes(fc.nat(1)),
  retype: sometimes(fc.nat(1)),
  extraField: fc.boolean(),
  tenants: fc.oneof(fc.constant(TENANTS), fc.subarray(TENANTS)),
})
const step = fc.oneof(
  { weight: 6, arbitrary: release },
  {
    weight: 8,
    arbitrary: fc.record({
      do: fc.constant('edit'),
      tenant,
      record,
      field: fc.nat(2),
      value: fc.constantFrom('2', '7', '8', null),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('remove'), tenant, record }) },
  {
    weight: 6,
    arbitrary: fc.record({
      do: fc.constantFrom('insert', 'catchUp', 'purge', 'reseed', 'reseed', 'revert', 'claim', 'reinstall'),
      tenant,
      record,
      undo: fc.boolean(),
    }),
  },
)

/** Plays each step on a real site and on the model. */
class Story {
  author = new Author()
  models = new Map(TENANTS.map((id) => [id, new TenantModel()]))
  ownRows = 0

  constructor(
    readonly site,
    readonly sql,
  ) {}

  /** The plan must equal the run, and the report must own up to each of the customer's values that the run takes. */
  async run(operation, tenants, change, undo = false) {
    const plan = await operation({ tenants, dryRun: true })
    const report = await operation({ tenants, confirm: plan.token })
    expect(report).toMatchObject({ ok: true, totals: plan.totals, hazards: plan.hazards })
    const losses = tenants.flatMap((id) => change(this.models.get(id)).map((loss) => ({ ...loss, id })))
    const overwritten = new Set(
      losses.filter(({ field }) => field !== undefined).map(({ id, record }) => `${id}${record}`),
    )
    expect(report.totals.overwritten).toBe(overwritten.size)
    expect(report.hazards.find(({ kind }) => kind === 'delete_rows')?.rows ?? 0).toBe(
      losses.filter(({ field }) => field === undefined).length,
    )
    if (undo && losses.length > 0) await this.undo(report.run, losses)
  }

  /** Undo must bring back every one of them. It also brings back unedited rows, so the model stops being a guide. */
  async undo(run, losses) {
    expect((await this.site.undo(run)).ok).toBe(true)
    for (const { id, record, field, value, row, own } of losses) {
      const model = this.models.get(id)
      if (field !== undefined) model.rows.get(record).cells[field] = value
      const cells = own ? [own, null, null] : (row ?? model.rows.get(record)).cells
      expect(await this.table(id)).toContain(cells.join())
    }
    this.isOver =
      losses.some(({ field }) => field === undefined) ||
      this.author.release.mode === 'replace' ||
      this.author.release.drops.size > 0
  }

  async table(id) {
    const [a, b] = this.author.fields.map(({ name }) => name)
    return (await this.sql(`select name, ${a}, ${b} from item where organization_id = '${id}'`))
      .map((row) => Object.values(row).join())
      .sort()
  }

  release(step) {
    this.pkg = this.author.next(step)
    return this.run(
      (options) => this.site.apply(this.pkg, options),
      step.tenants,
      (model) => model.upgrade(this.author.release),
    )
  }

  catchUp({ tenant, undo }) {
    return this.run(
      (options) => this.site.apply(undefined, options),
      [tenant],
      (model) => model.upgrade(this.author.release),
      undo,
    )
  }

  async reinstall({ tenant }) {
    await this.site.uninstall('app')
    await this.run(
      (options) => this.site.apply(this.pkg, options),
      [tenant],
      (model) => model.upgrade(this.author.release),
    )
  }

  purge({ tenant, undo }) {
    return this.run(
      (options) => this.site.purge('app', options),
      [tenant],
      (model) => model.purge(),
      undo,
    )
  }

  reseed({ tenant, undo }) {
    return this.run(
      (options) => this.site.reseed('app', options),
      [tenant],
      (model) => model.reseed(this.author.release),
      undo,
    )
  }

  async revert({ tenant, record, undo }) {
    const key = this.author.release.records.get(record)?.[0]
    if (key)
      await this.run(
        (options) => this.site.revert('app', { ...options, object: 'item', key }),
        [tenant],
        (model) => model.revert(this.author.release, record),
        undo,
      )
  }

  claim({ tenant }) {
    return this.run(
      (options) => this.site.claim('admin', options),
      [tenant],
      () => [],
    )
  }

  /** A row is found by its name, which the model keeps distinct, and never through the ledger under test. */
  async edit({ tenant, record, field, value }) {
    const { cells } = this.models.get(tenant).rows.get(record) ?? {}
    if (!cells) return
    const [column, text] =
      field === 0 ? ['name', `mine${record}-${value}`] : [this.author.fields[field - 1].name, value]
    await this.sql(
      `update item set ${column} = ${text && `'${text}'`} where organization_id = '${tenant}' and name = '${cells[0]}'`,
    )
    cells[field] = text
  }

  async remove({ tenant, record }) {
    const { rows } = this.models.get(tenant)
    if (!rows.get(record)?.cells) return
    await this.sql`delete from item where organization_id = ${tenant} and name = ${rows.get(record).cells[0]}`
    rows.set(record, 'deleted')
  }

  async insert({ tenant }) {
    const name = `own${this.ownRows++}`
    await this.sql`insert into item (id, organization_id, name) values (${name}, ${tenant}, ${name})`
    this.models.get(tenant).own.add(name)
  }
}

it('any story of releases, edits and repairs ends as a simple model says, and loses nothing that undo cannot bring back', {
  timeout: 240_000,
}, async ({ db, sql }) => {
  const reset = either({
    sqlite: async () => {
      await sql`pragma journal_mode = wal`
      for (const { name } of await sql`select name from sqlite_schema where type = 'table'`)
        await sql(`drop table ${name}`)
    },
    postgres: () => db.exec('drop schema if exists seedkeep cascade; drop table if exists item'),
    mysql: () => db.dropLedger().then(() => db.exec('drop table if exists item')),
  })
  const property = fc.asyncProperty(release, fc.array(step, { minLength: 10, maxLength: 24 }), async (first, steps) => {
    await reset()
    const site = await openSite({ database: db.url })
    try {
      const story = new Story(site, sql)
      for (const id of TENANTS) await site.addTenant(id)
      for (const step of [{ ...first, mode: 'merge', tenants: TENANTS }, ...steps]) {
        await story[step.do](step)
        if (story.isOver) break
        for (const [id, model] of story.models)
          expect(await story.table(id), `tenant ${id} after ${step.do}`).toEqual(model.table())
      }
    } finally {
      await site.close()
    }
  })
  await fc.assert(property, {
    seed: Number(process.env.SEEDKEEP_TEST_SEED ?? 1),
    numRuns: Number(process.env.SEEDKEEP_TEST_RUNS ?? (isSoak ? 10 : either({ sqlite: 10, postgres: 4, mysql: 4 }))),
    interruptAfterTimeLimit: 200_000,
    markInterruptAsFailure: true,
  })
})
