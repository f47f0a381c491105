export { cancelRollout, pauseRollout, type ResumeOptions, resumeRollout } from './control.js'
export type { FleetDrift } from './sites/drift.js'
export { type Fleet, openFleet } from './sites/fleet.js'
export type { FleetHistory } from './sites/history.js'
export type { SitesApplyOptions, SitesRollbackOptions } from './sites/options.js'
export type { FleetReport } from './sites/report.js'
export type { FleetStatus } from './sites/status.js'
export {
  type FleetRollbackOptions,
  type RolloutOptions,
  type RolloutReport,
  startRollback,
  startRollout,
} from './start.js'
export type { FleetRolloutReport } from './start-sites.js'
export { type FleetRollout, type Rollout, rolloutStatus } from './status.js'
export { type FleetWorkerOptions, runWorker, type WorkerOptions } from './worker.js'
