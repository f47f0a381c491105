import { isDeepStrictEqual } from 'node:util'
import { checkDelivery } from './delivery.js'
import { ensure, show } from './failure.js'
import { readStatus } from './readings.js'
import { checkSafety, checkUndone } from './safety.js'
import { isLive, Snapshot } from './snapshot.js'
import { isMarker } from './tenant.js'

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
  /** The story so far, in plain words. */
  told = []
  markers = 0
  now = new Snapshot([])
  /** Whether the step in hand is to be run twice. */
  repeats = false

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

  async look() {
    this.now = await Snapshot.of(this.app)
    return this.now
  }

  /**
   * Plans an operation, runs it and checks all that must hold afterwards. `call` takes the options to add. `facts` has
   * the `operation`, the `tenants` that it covers, and what it `upgrades`, `reseeds` or has `undone`.
   */
  async run(words, call, facts) {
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
    checkSafety(this, run)
    if (run.undone) checkUndone(run)
    run.upgraded = await readStatus(this, run)
    for (const tenant of run.tenants) this.#learn(tenant, run)
    checkDelivery(this, run)
    if (report.run && !run.undone && report.totals.removed + report.totals.overwritten > 0) this.undoable.push(run)
    if (this.repeats && report.ok) await this.#repeat(call)
    return run
  }

  async #repeat(call) {
    const first = this.now
    const again = await outcomeOf(call({ confirm: true }))
    const isIdle = again.changed === false && (await this.look()).text === first.text
    ensure(isIdle, 'second run changes nothing', () => `${show(gist(again))} ${again.error?.message ?? ''}`)
  }

  /** Notes what the run was entitled to do, or to leave undone. */
  #learn(tenant, { report, before, after, reseeds, undone }) {
    if (report.failures.some((failure) => failure.tenant === tenant.id)) return
    for (const record of this.author.shipped.values()) {
      if (!reseeds?.(record) || (record.table === 'grants' && !after.find(tenant.id, record.role_id))) continue
      tenant.deleted.delete(record.tag)
    }
    const isUncertain = report.warnings.some(({ code }) => code === 'ROW_UNCERTAIN')
    for (const row of after.of(tenant.id)) {
      if (isLive(row)) tenant.deleted.delete(row.name)
      const isRestored = undone && show(row.cells) !== show(before.find(tenant.id, row.name)?.cells)
      if (isRestored || !isLive(row) || (isUncertain && isMarker(row.cells.name) && !row.isOwn)) {
        tenant.passedOver.add(row.name)
        tenant.isPristine = false
      }
      if (isRestored && !isLive(row)) tenant.deleted.add(row.name)
    }
  }
}
