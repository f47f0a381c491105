import type { Target } from '../databases.js'
import type { Records } from '../workload.js'

/** One way to bring every tenant's rows in line with the records. */
export interface Contender {
  name: string
  /** Not timed: makes the tables and the tenants that it needs in an empty database. */
  prepare(target: Target, tenants: string[]): Promise<void>
  /** Not timed: what a process does as it starts. Each step gets a new one, so that nothing is cached. */
  start(target: Target, tenants: string[]): Promise<Loader>
}

export interface Loader {
  load(records: Records, version: number): Promise<unknown>
  close(): unknown
}
