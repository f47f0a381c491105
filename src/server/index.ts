export type { Access } from '../http/access.js'
export { type AppOptions, createApp } from './app.js'
export type { LogEntry } from './log.js'
