export { cancelRollout, pauseRollout, resumeRollout } from './control.js'
export { type RolloutOptions, type RolloutReport, startRollout } from './start.js'
export { type Rollout, rolloutStatus } from './status.js'
export { runWorker, type WorkerOptions } from './worker.js'
