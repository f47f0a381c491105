import type { Contender } from '../contenders/contender.js'
import { objectStack } from '../contenders/objectstack.js'
import { floor, handLoop } from '../contenders/raw.js'
import { seedkeep } from '../contenders/seedkeep.js'
import { against, type Figure, judged, type Line, number, type Panel, times } from '../line.js'
import { type Entrant, race, type Step } from '../race.js'

const CONTENDERS = [seedkeep, floor, handLoop, objectStack]

/** A fleet's first load, its boot and one change, against the other ways to do them. */
export const rivals: Line = async ({ target, rounds, size, draw }) => {
  const tenants = size(1000)
  const entrants = CONTENDERS.map(
    (contender): Entrant => ({
      contender,
      rows: 100,
      tenants,
      steps: contender === floor ? ['load', 'change'] : ['load', 'boot', 'change'],
    }),
  )
  const tenth: Entrant = { contender: seedkeep, rows: 100, tenants: tenants / 10, steps: ['load'] }
  const results = await race(target, [...entrants, tenth], rounds)
  const ms = (contender: Contender, step: Step): number => Number(results[CONTENDERS.indexOf(contender)]?.[step])
  const titles: Record<Step, string> = {
    load: `first load, ${number(tenants)} tenants × 100 rows`,
    boot: 'a boot of those with nothing new',
    change: 'one of their records changes',
  }
  const panel = (step: Step): Panel => ({
    title: `${target.name}: ${titles[step]}`,
    bars: CONTENDERS.map((one) => ({ label: one.name, ms: ms(one, step) })).filter((bar) => bar.ms > 0),
  })
  draw([panel('load'), panel('boot'), panel('change')])
  const faster = (work: string, step: Step, rival: Contender, least: number): Figure => {
    const ratio = ms(rival, step) / ms(seedkeep, step)
    return [work, `${least}× faster than ${rival.name}`, judged(times(ratio), ratio >= least)]
  }
  const own = ms(seedkeep, 'load')
  return [
    against(titles.load, 'the floor', target.name === 'MariaDB' ? 3 : 2.5, own, ms(floor, 'load')),
    against('', 'a tenth of the tenants', 12, own, Number(results.at(-1)?.load)),
    faster('', 'load', objectStack, 4),
    faster(titles.boot, 'boot', objectStack, 100),
    faster(titles.change, 'change', objectStack, 20),
  ]
}
