import { z } from 'zod'
import type { Key, KeyInput } from '../catalog/keys.js'
import type { Context } from '../engine/context.js'
import type { Report } from '../engine/report/report.js'
import type { Intent } from '../engine/request.js'
import { runOperation } from '../engine/run.js'
import { quoted } from '../errors/wording.js'
import { journalOutline, readRuns, type StoredRun } from '../ledger/runs.js'
import { readSite } from '../ledger/site.js'
import { journalHorizon } from '../settings.js'
import { text, type WriteOptions, writeOptions } from './options.js'
import { notFound } from './selection.js'

const keyPart = z.union([z.string(), z.number(), z.bigint(), z.boolean()]).transform(String)
export const keySchema: z.ZodType<Key, KeyInput> = z.union(
  [
    keyPart,
    z
      .array(keyPart.nullable())
      .readonly()
      .transform((parts) => (parts.length === 1 && parts[0] ? parts[0] : [...parts])),
  ],
  "expected a record's key",
)

export interface ReseedOptions extends WriteOptions {
  object?: string
  key?: KeyInput
  /** Only where every table that the package seeds is empty. */
  ifEmpty?: boolean
}

export interface RevertOptions extends WriteOptions {
  object: string
  key?: KeyInput
  columns?: readonly string[]
}

export const reseedFields = { object: text.optional(), key: keySchema.optional(), ifEmpty: z.boolean().optional() }
export const reseedOptions = writeOptions
  .extend(reseedFields)
  .refine(({ object, key }) => object !== undefined || key === undefined, 'a key needs its object')

export const revertOptions = writeOptions.extend({
  object: text,
  key: keySchema.optional(),
  columns: z.array(text).min(1).optional(),
})

/** Runs an operation on what is installed: on one package, or on all. */
export function onInstalled(
  context: Context,
  intent: Intent,
  id: string | undefined,
  options: z.output<typeof writeOptions>,
): Promise<Report> {
  return runOperation(context, {
    intent,
    incoming: [],
    packages: id === undefined ? undefined : [id],
    ...options,
  })
}

export interface PastRun extends StoredRun {
  /** How many rows of it `undo` could still put back. */
  journaled: number
}

export function history(context: Context, filter: { id?: string; before?: string; limit: number }): Promise<PastRun[]> {
  return context.database.read(async (session) => {
    const runs = (await readSite(session, context.memory.site)).format === 0 ? [] : await readRuns(session, filter)
    // The journal is only cleared by a run that writes, so it may hold what is past its time.
    return runs.map((run) =>
      Date.parse(run.at) < journalHorizon(context.settings, new Date()) ? { ...run, journaled: 0 } : run,
    )
  })
}

export async function undo(context: Context, id: string, options: z.output<typeof writeOptions>): Promise<Report> {
  const [run] = await history(context, { id, limit: 1 })
  if (!run) throw notFound(`There is no run ${quoted(id)}.`, '`seedkeep history` lists them.')
  const outline = run.journaled === 0 ? [] : await context.database.read((session) => journalOutline(session, id))
  const purged = run.operation === 'purge' ? run.packages.map(({ id }) => id) : []
  const intent: Intent = {
    kind: 'undo',
    run: id,
    tenants: outline.map(({ tenant }) => tenant),
    objects: [...new Set(outline.map(({ object }) => object))],
    purged,
  }
  const report = await onInstalled(context, intent, undefined, options)
  const message = `the journal holds nothing of run ${id}: it overwrote and deleted nothing, or is older than journalDays (${context.settings.journalDays})`
  return outline.length > 0 ? report : { ...report, warnings: [...report.warnings, { code: 'UNDO_SKIPPED', message }] }
}
