import type { Key } from '../catalog/keys.js'
import type { RenamedField } from '../compare/fields.js'
import type { Problem } from '../errors/problem.js'
import { packBody } from '../ledger/bodies.js'
import type { Progress } from '../operations/options.js'
import type { Definition } from '../package/definition.js'
import { type PackageSource, type ReadPackage, readPackage } from '../package/load.js'
import type { Mode } from '../package/modes.js'
import type { Handoff, Queue } from './queued.js'

/** Some of a package's records: all, an object's, or one. */
export interface Selection {
  object?: string
  key?: Key
}

export type Intent =
  | { kind: 'apply' }
  | { kind: 'addTenant'; owner?: string; locale?: string }
  | { kind: 'adopt'; versions: Incoming[]; missing: 'insert' | 'deleted' }
  | ({ kind: 'reseed'; ifEmpty?: boolean } & Selection)
  | ({ kind: 'revert'; columns?: string[] } & Selection)
  | { kind: 'purge' }
  | { kind: 'claim'; owner: string }
  | Undoing

export interface Undoing {
  kind: 'undo'
  run: string
  /** Whom the run's journal holds something of, and for which objects. */
  tenants: string[]
  objects: string[]
  /** The packages that the run purged. */
  purged: string[]
}

/** An operation as the engine sees it, whichever door it came through. */
export interface Request {
  intent: Intent
  incoming: Incoming[]
  /** With nothing incoming, the installed packages to cover. Undefined: all. */
  packages?: string[]
  /** Undefined: all. */
  tenants?: string[]
  dryRun?: boolean
  confirm?: string | boolean
  ifNewer?: boolean
  strict?: boolean
  changeTenancy?: boolean
  mode?: Mode
  renames?: RenamedField[]
  landedIds?: boolean
  actor?: string
  signal?: AbortSignal
  onProgress?: (progress: Progress) => void
  /** Takes the batches of tenants, which the run then leaves to others. */
  queue?: Queue
  /** The run began in another process. */
  resumes?: Handoff
}

export interface Incoming {
  definition: Definition
  problems: Problem[]
  body: string
  digest: string
}

export async function readIncoming(sources: readonly PackageSource[]): Promise<Incoming[]> {
  const incoming: Incoming[] = []
  for (const source of sources) incoming.push(...incomingOf(await readPackage(source)))
  return incoming
}

export function incomingOf({ definitions, problems }: ReadPackage): Incoming[] {
  return definitions.map((definition, at) => ({
    definition,
    problems: at === 0 ? problems : [],
    ...packBody(definition.body),
  }))
}
