import { asList } from '../collections.js'
import type { RenamedField } from '../compare/fields.js'
import type { Hazard } from '../errors/hazard.js'
import type { Problem } from '../errors/problem.js'
import { packBody } from '../ledger/bodies.js'
import type { ReleaseLineage } from '../ledger/releases.js'
import type { Rollback } from '../ledger/site.js'
import type { Definition } from '../package/definition.js'
import { type PackageSource, type ReadPackage, readPackage } from '../package/load.js'
import type { Mode } from '../package/modes.js'
import type { ResolvedSettings } from '../settings.js'
import type { Handoff, NamedRow, Queue } from './handoff.js'

/** Of the tenants that a run has work for. */
export interface Progress {
  done: number
  total: number
}

/** Which packages a run covers, and how it installs those that are incoming. */
export interface PackageRequest {
  incoming: Incoming[]
  /** With nothing incoming, the installed packages to cover. Undefined: all. */
  packages?: string[]
  ifNewer?: boolean
  changeTenancy?: boolean
  mode?: Mode
  renames?: RenamedField[]
  /** The comparison with the installed version lists every cell. */
  full?: boolean
  /**
   * Another tool has seeded these earlier versions of the incoming package. Its declared tables may then be there
   * already, and it is installed only if it is not yet.
   */
  takesOverFrom?: Definition[]
}

/** What a run is about to do, once it has been previewed. */
export interface Intent {
  hazards: Hazard[]
  token?: string
  /** A text for each hazard and each deleted row of a customer's. A later preview gives the same text for the same thing. */
  risks: string[]
  /** By package, the digest of what the site has now. */
  installed: Record<string, string>
  /** Likewise, its version. */
  versions: Record<string, string>
  /** Given to a later run of the same request, it accepts these risks and saves that run its preview. */
  clearance: Clearance
}

export interface Clearance {
  needsSite: boolean
  hazards: Hazard[]
  deletions: readonly NamedRow[]
}

/** Throws to stop the run before it writes. Otherwise it accepts the intent's risks or, by returning true, any. */
export type Confirmer = (intent: Intent) => boolean

/** The options of a run, whichever operation it is and whichever door it came through. */
export interface Request extends PackageRequest {
  /** Undefined: all. */
  tenants?: string[]
  dryRun?: boolean
  confirm?: string | boolean | Confirmer
  clearance?: Clearance
  strict?: boolean
  landedIds?: boolean
  /** The run is about one tenant, and its report gives that one's rows by object and key. */
  ids?: boolean
  actor?: string
  signal?: AbortSignal
  onProgress?: (progress: Progress) => void
  queue?: Queue
  /** The run began in another process, which has done its first transaction. */
  resumes?: Handoff
}

export interface Incoming {
  definition: Definition
  problems: Problem[]
  body: string
  digest: string
  /** It is an earlier release, which a rollback installs again. */
  restores?: Restoration
}

export interface Restoration extends Omit<Rollback, 'release'> {
  lineage: ReleaseLineage
  /** The installed release, which the rollback was worked out for. */
  replaces: string
}

export type PackageSources = PackageSource | readonly PackageSource[]

/** The packages that a call was given, or else those in the settings. */
export function sourcesFor(
  { settings }: { settings: ResolvedSettings },
  packages: PackageSources | undefined,
): readonly PackageSource[] {
  return packages === undefined ? settings.packages : asList(packages)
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
