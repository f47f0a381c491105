export { cancelRollout, pauseRollout, resumeRollout } from './control.js'
export {
  type FleetRollbackOptions,
  type RolloutOptions,
  type RolloutReport,
  startRollback,
  startRollout,
} from './start.js'
export { type Rollout, rolloutStatus } from './status.js'
export { runWorker, type WorkerOptions } from './worker.js'
