import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import type { Owner } from '../../fleet/owner.js'
import { timeOf } from '../../ledger/runs.js'
import { text } from '../../operations/options.js'
import type { Query } from '../links.js'
import type { Answer, Visit } from '../visit.js'
import { carryOut, type Deed, type Foresight } from './deed.js'

/** A run that ends within this time is first seen with its result. */
const PATIENCE_MS = 700
/** A form that comes again after this time was not double-clicked, and its sender is told that nothing new was done. */
const DOUBLE_CLICK_MS = 10_000

/** What a form that goes ahead carries. `gist` is that of the preview which was shown, and `confirm` its token. */
export const PRESS_FIELDS = { ticket: z.uuid().optional(), gist: text.optional(), confirm: text.optional() }
export type Pressed = z.output<z.ZodObject<typeof PRESS_FIELDS>>

/** A form gets one, and it is good for a single run. */
export function newTicket(): string {
  return randomUUID()
}

/** Why a preview is shown in the place of the run. */
export type Refusal = 'outdated' | 'unconfirmed'

export function refusalOf({ gist, confirm }: Pressed, { report, gist: current }: Foresight): Refusal | undefined {
  if (gist !== current) return 'outdated'
  return report.token === undefined || report.token === confirm ? undefined : 'unconfirmed'
}

/** What to do, or the page to show in its place. */
export type Checked<O extends Owner> = { title: string; deed: Deed<O>; foresight: Foresight } | { page: Answer }

/**
 * One press of a button. `check` previews it again.
 * However often the same form is sent, and to whichever replica, it makes one run and leads to that run's `address`.
 */
export async function press<O extends Owner>(
  { c, site, actions, actor, link }: Visit<O>,
  { ticket = newTicket() }: Pressed,
  check: () => Promise<Checked<O>>,
  address = (run: string, more?: Query): string => link('/run', { id: run, ...more }),
): Promise<Answer> {
  const earlier = async (): Promise<Response | undefined> => {
    const [action] = await actions.find({ ticket })
    if (!action) return undefined
    const isLate = Date.now() - timeOf(action.run) > DOUBLE_CLICK_MS
    return c.redirect(address(action.run, isLate ? { again: 'yes' } : {}), 303)
  }
  const repeated = await earlier()
  if (repeated) return repeated
  // The first press of a double click may be what has changed things, so a refusal looks for it once more.
  const checked = await check().catch(async (error: unknown) => {
    const page = await earlier()
    if (!page) throw error
    return { page }
  })
  if ('page' in checked) return (await earlier()) ?? checked.page

  const { title, deed, foresight } = checked
  const story = { title, operation: deed.operation, actor, due: foresight.due }
  const { run, ended } = await actions.begin(ticket, story, (run, onProgress) =>
    carryOut(site, deed, foresight, { run, onProgress, actor, confirm: foresight.report.token }),
  )
  if (ended) c.set('background', ended)
  // Its page tells of a failure, and the log has the cause.
  await Promise.race([ended?.catch(() => undefined), sleep(PATIENCE_MS, undefined, { ref: false })])
  return c.redirect(address(run), 303)
}
