import { play } from './play.js'

const without = (items, at) => items.filter((_, other) => other !== at)

/** Histories that are a little simpler than this one. The first step installs the packages, so it stays. */
function* simpler(history) {
  const { steps, locales, batchSize } = history
  const withStep = (at, more) => ({ ...history, steps: steps.with(at, { ...steps[at], ...more }) })
  for (let at = steps.length - 1; at > 0; at--) yield { ...history, steps: without(steps, at) }
  for (const [at, { changes = [], mask, manner = 'together', boots }] of [...steps.entries()].reverse()) {
    for (let change = changes.length - 1; change >= 0; change--)
      yield withStep(at, { changes: without(changes, change) })
    if (mask) yield withStep(at, { mask: 0 })
    if (manner !== 'together') yield withStep(at, { manner: 'together' })
    if (boots) yield withStep(at, { boots: false })
  }
  if (locales.length > 2) yield { ...history, locales: locales.slice(0, -1) }
  if (batchSize) yield { ...history, batchSize: undefined }
}

/** The simplest history that could be found to fail the same check, and its failure. */
export async function shrink(history, failure, databases) {
  let best = { history: { ...history, steps: history.steps.slice(0, failure.played) }, failure }
  for (let hasShrunk = true; hasShrunk; ) {
    hasShrunk = false
    for (let at = 0; ; at++) {
      const candidate = [...simpler(best.history)][at]
      if (!candidate) break
      const found = await play(candidate, databases)
      if (found?.check !== failure.check) continue
      best = { history: candidate, failure: found }
      hasShrunk = true
      at--
    }
  }
  return best
}
