import { floor } from '../contenders/raw.js'
import { onExistingTables, seedkeep } from '../contenders/seedkeep.js'
import { against, type Line, number } from '../line.js'
import { race } from '../race.js'

/** One tenant's many rows, into tables of the app's own. */
export const load: Line = async ({ target, rounds, size }) => {
  const rows = size(20_000)
  const entrant = { rows, tenants: 1, steps: ['load' as const] }
  const [own, raw, declared, tenfold] = await race(
    target,
    [
      { ...entrant, contender: onExistingTables },
      { ...entrant, contender: floor },
      { ...entrant, contender: seedkeep },
      { ...entrant, contender: seedkeep, rows: 10 * rows },
    ],
    rounds,
  ).then((results) => results.map(({ load }) => Number(load)) as [number, number, number, number])
  const limit = target.name === 'PostgreSQL' ? 2.5 : 3
  return [
    against(`${number(rows)} rows into existing tables`, 'the floor', limit, own, raw),
    against(`${number(10 * rows)} rows into declared tables`, `the time of ${number(rows)}`, 12, tenfold, declared),
  ]
}
