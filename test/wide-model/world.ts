import { isDeepStrictEqual } from 'node:util'
import { isSqlite } from '../support/suite.js'
import { checkDelivery, checkFailures } from './delivery.js'
import { ensure, show } from './failure.js'
import { isKeptAway } from './plans.js'
import { readStatus } from './readings.js'
import { checkRolledBack } from './rollback.js'
import { checkParentsFirst, checkSafety, checkUndone } from './safety.js'
import { isLive, Snapshot } from './snapshot.js'

const outcomeOf = (promise) => promise.catch((error) => ({ error }))

/** What a plan promises. */
function gist({ error, totals, datasets, hazards, failures }) {
  if (error) return { throws: error.code ?? error.message }
  const countsOf = (counts) => Object.keys(totals).flatMap((name) => (counts[name] ? `${counts[name]} ${name}` : []))
  return {
    totals: countsOf(totals).join(', '),
    datasets: datasets.map((it) => `${it.package} ${it.object}${it.locales}: ${countsOf(it).join(', ')}`),
    hazards,
    failures: failures.map(({ tenant }) => tenant).sort(),
  }
}

/** One history as it is played: the site, the app's tables, the author and the tenants. */
export class World {
  tenants = []
  /** The runs that deleted or overwrote something. */
  undoable = []
  /** The moments before the releases that are still in force. */
  moments = []
  /** The story so far, in plain words. */
  told = []
  markers = 0
  /** For each id, the rows that have had it. */
  holders = new Map()
  now = new Snapshot([])
  /** Whether the step in hand is to be run twice. */
  repeats = false
  /** Set when the model can no longer tell what is right, which ends the history. */
  isOver = false

  constructor(
    readonly site,
    readonly app,
    readonly author,
  ) {}

  marker() {
    return `~${++this.markers}`
  }

  /** Null stands for the global rows, which no customer touches. */
  isPristine(id) {
    return id === null ? !this.hasUndoneGlobals : this.tenants.find((tenant) => tenant.id === id)?.isPristine
  }

  /** On SQLite: whether a row has had the id of one that the tenant had in a snapshot, or one of its rows was in doubt. */
  hasReusedIds(tenant, snapshot) {
    const isTaken = ({ table, name, stored: { id } }) =>
      id !== undefined && this.holders.get(`${table} ${id}`)?.some((other) => other !== `${tenant.id} ${name}`)
    return isSqlite && (tenant.renamed.size > 0 || snapshot.of(tenant.id).some(isTaken))
  }

  async look() {
    this.now = await Snapshot.of(this.app)
    for (const { table, stored, tenant, name } of this.now.rows) {
      const key = `${table} ${stored.id}`
      this.holders.set(key, [...new Set([...(this.holders.get(key) ?? []), `${tenant} ${name}`])])
    }
    return this.now
  }

  /**
   * Plans an operation, runs it and checks all that must hold afterwards. `call` takes the options to add. `facts` has
   * the `operation`, the `tenants` that it covers, and what it `upgrades`, `reseeds`, `chooses` or has `undone`.
   */
  async run(words, call, facts) {
    if (this.isOver) return
    this.told.push(words)
    const before = this.now
    const plan = await outcomeOf(call({ dryRun: true }))
    const report = await outcomeOf(call(plan.token ? { confirm: plan.token } : {}))
    this.before = before
    const after = await this.look()
    const [planned, done] = [gist(plan), gist(report)]
    const cause = (plan.error ?? report.error)?.message ?? report.failures[0]?.error.message ?? ''
    ensure(
      isDeepStrictEqual(planned, done),
      'plan equals run',
      () => `\nplan ${show(planned)}\nrun  ${show(done)}\n${cause}`,
    )
    ensure(!report.error, 'no run throws', () => `${done.throws} ${cause}`)
    ensure(report.changed || before.text === after.text, 'changed', () => 'rows changed, and the report says not')
    const warnings = new Set(report.warnings.map(({ code }) => code))
    this.told.push(`    ${[done.totals, ...warnings, ...done.failures.map((id) => `${id} failed`)].join('; ')}`)

    const run = { ...facts, words, report, before, after, losses: [], undoneFor: new Set() }
    run.done = run.tenants.filter(({ id }) => !done.failures.includes(id))
    for (const tenant of run.tenants) this.#noteUncertain(tenant, run)
    if (this.isOver) return
    checkSafety(this, run)
    if (this.app.hasTriggers) await checkParentsFirst(this, run)
    if (run.undone) checkUndone(run)
    checkFailures(this, run)
    // A version that none of the run's tenants could take may have been rolled back, and the author's notes are then ahead.
    const installs = run.isRelease || run.operation === 'rollback'
    this.isOver = installs && !report.ok && (warnings.has('NOT_INSTALLED') || run.tenants.length === 1)
    if (this.isOver) return
    run.upgraded = await readStatus(this, run)
    // The run that takes a tenant back overwrites nothing, so the next one may.
    const takesBack = run.operation !== 'rollback' && run.tenants.some(({ rollbacks }) => rollbacks.length > 0)
    run.takesBack = takesBack
    for (const tenant of run.tenants) {
      if (!['apply', 'boot', 'rollback'].includes(run.operation)) tenant.touches++
      this.#learn(tenant, run)
      checkRolledBack(this, tenant, run)
    }
    checkDelivery(this, run)
    if (report.run && !run.undone && report.totals.removed + report.totals.overwritten > 0) this.undoable.push(run)
    if (this.repeats && report.ok && !takesBack) await this.#repeat(call)
    return run
  }

  async #repeat(call) {
    const first = this.now
    const again = await outcomeOf(call({ confirm: true }))
    const isIdle = again.changed === false && (await this.look()).text === first.text
    ensure(isIdle, 'second run changes nothing', () => `${show(gist(again))} ${again.error?.message ?? ''}`)
  }

  /**
   * Where ids are reused, a renamed row can pass for a stranger, unless a seeded row with a higher id vouches for it.
   * It is then left alone, and whatever brings deleted rows back gives its record a second row.
   */
  #noteUncertain(tenant, { report, before, after, reseeds, undone }) {
    // A tenant that fails gets no warnings.
    const isWarned =
      report.warnings.some(({ code }) => code === 'ROW_UNCERTAIN') ||
      report.failures.some((failure) => failure.tenant === tenant.id)
    for (const name of isSqlite ? tenant.renamed : []) {
      const [row, record] = [before.find(tenant.id, name), this.author.shipped.get(name)]
      const vouches = (other) =>
        other.stored.id > row.stored.id &&
        this.author.shipped.get(other.name)?.package === record.package &&
        !tenant.renamed.has(other.name) &&
        !tenant.passedOver.has(other.name) &&
        after.find(tenant.id, other.name)
      if (row && (isWarned || !before.of(tenant.id, row.table).some(vouches))) tenant.passedOver.add(name)
      // `replace` deletes it as a stranger, also in a run that leaves its own package alone.
      if (row && tenant.passedOver.has(name) && !after.find(tenant.id, name)) tenant.unsure.add(name)
      const isTwice = after.of(tenant.id).filter((other) => other.name === name).length > 1
      const mayBeTwice = reseeds?.(record) || undone || this.author.modes[record.table] === 'replace'
      // A record that is shipped under the row's new name takes it for the customer's own.
      const isMatched =
        row && after.of(tenant.id, row.table).some((other) => other.stored.id === row.stored.id && other.name !== name)
      if (((isTwice && mayBeTwice) || isMatched) && tenant.passedOver.has(name)) this.isOver = true
    }
  }

  /** Notes what the run was entitled to do, or to leave undone. */
  #learn(tenant, { report, before, after, reseeds, undone }) {
    if (report.failures.some((failure) => failure.tenant === tenant.id)) return
    for (const record of this.author.shipped.values()) {
      if (!reseeds?.(record) || (record.table === 'grants' && !after.find(tenant.id, record.role_id))) continue
      if (!isKeptAway(this.author, tenant, record)) tenant.deleted.delete(record.tag)
    }
    const warned = (code) => report.warnings.some((warning) => warning.code === code)
    for (const row of after.of(tenant.id)) {
      if (isLive(row)) tenant.deleted.delete(row.name)
      const isRestored = undone && show(row.cells) !== show(before.find(tenant.id, row.name)?.cells)
      if (isRestored || !isLive(row)) {
        tenant.passedOver.add(row.name)
        tenant.isPristine = false
      }
      if (isRestored && !isLive(row)) tenant.deleted.add(row.name)
    }
    if (warned('KEY_TAKEN') && tenant.passedOver.size > 0) tenant.mayClash = true
  }
}
