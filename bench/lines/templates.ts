import assert from 'node:assert/strict'
import { createTenants, startSite } from '../contenders/seedkeep.js'
import { connected, type Target } from '../databases.js'
import { against, inTurns, type Line, number, timed } from '../line.js'
import { tenantIds } from '../workload.js'

const LINES = 100
const FIXED_LINE = 60

/** 5 KB, in paragraphs of four lines. Each version changes the same line. */
function linesOf(version: number): string[] {
  return Array.from({ length: LINES }, (_, at) => {
    if (at === FIXED_LINE) return `To unsubscribe, visit https://example.com/v${version}/unsubscribe today.`
    return at % 5 === 4 ? '' : `Line ${at} of the "welcome" e-mail, which {{company}} sends to you.`
  })
}

/** A change next to the author's would be a conflict. */
const EDITABLE = linesOf(1).flatMap((line, at) => (line && Math.abs(at - FIXED_LINE) > 1 ? [at] : []))

const textOf = (lines: string[]): string => `${lines.join('\n')}\n`

interface Fleet {
  target: Target
  ids: string[]
  isEdited: boolean
}

/** What each tenant is to have under a version, by its id. */
function bodiesOf({ ids, isEdited }: Fleet, version: number): [id: string, body: string][] {
  const lines = linesOf(version)
  const edited = (id: string, at: number): string[] =>
    lines.with(EDITABLE[at % EDITABLE.length] as number, `The tenant ${id} has put this line in words of its own.`)
  return ids.map((id, at) => [id, textOf(isEdited ? edited(id, at) : lines)])
}

function packageOf(version: number): object {
  return {
    manifest: { id: 'mail', version: `${version}.0.0` },
    objects: [{ name: 'template', fields: { name: { type: 'text', unique: true }, body: { type: 'textarea' } } }],
    data: [
      {
        object: 'template',
        mode: 'merge',
        columns: { body: { merge: 'lines' } },
        records: [{ name: 'Welcome', body: textOf(linesOf(version)) }],
      },
    ],
  }
}

/** A one-line fix, where each tenant has edited the template and where none has. */
export const templates: Line = async ({ target, other, rounds, size }) => {
  const untouched: Fleet = { target, ids: tenantIds(size(10_000)), isEdited: false }
  const edited: Fleet = { ...untouched, target: other, isEdited: true }
  for (const fleet of [untouched, edited]) await install(fleet)
  const fix = (fleet: Fleet) => async (round: number) => {
    const ms = await timedUpgrade(fleet.target, round + 2)
    await checkBodies(fleet, round + 2)
    return ms
  }
  const work = `a fix merges into ${number(edited.ids.length)} edited templates`
  return [against(work, 'the time unedited', 2, ...(await inTurns(rounds, [fix(edited), fix(untouched)])))]
}

async function install(fleet: Fleet): Promise<void> {
  const { target, ids, isEdited } = fleet
  await target.reset()
  await createTenants(target, ids)
  const { site, close } = await startSite(target)
  await site.apply(packageOf(1)).finally(close)
  if (!isEdited) return
  await connected(target, async ({ query, each }) => {
    await query('begin')
    await each(
      'update template set body = ? where organization_id = ?',
      bodiesOf(fleet, 1).map(([id, body]) => [body, id]),
    )
    await query('commit')
  })
}

async function timedUpgrade(target: Target, version: number): Promise<number> {
  const { site, close } = await startSite(target)
  await target.settle()
  globalThis.gc?.()
  return timed(() => site.apply(packageOf(version))).finally(close)
}

/** Throws unless each tenant has exactly one row, with the fix and with its own line. */
async function checkBodies(fleet: Fleet, version: number): Promise<void> {
  const rows = await connected(fleet.target, ({ query }) => query('select organization_id, body from template'))
  assert.equal(rows.length, fleet.ids.length, 'the rows of template')
  const stored = new Map(rows.map((row) => [row.organization_id, row.body]))
  for (const [id, body] of bodiesOf(fleet, version)) assert.equal(stored.get(id), body, `the template of ${id}`)
}
