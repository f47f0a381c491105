export type { Children } from './authoring/define.js'
export { cel, defineObject, definePackage, defineSeed, ref } from './authoring/define.js'
export { loadPackage } from './authoring/load-package.js'
export type { Key } from './catalog/keys.js'
export { type CompareOptions, comparePackageVersions, type PackageComparison } from './compare/compare.js'
export type { Transaction } from './database/sources.js'
export type { SeededEvent } from './engine/context.js'
export type { DatasetReport, Report } from './engine/report/report.js'
export { SeedkeepError } from './errors/error.js'
export type { Hazard } from './errors/hazard.js'
export type { ErrorCode, Problem, ProblemCode } from './errors/problem.js'
export type { Counts } from './merge/counts.js'
export type { CellOptions } from './operations/chosen-cells.js'
export type { LinkOptions } from './operations/link.js'
export type { AddTenantOptions, ApplyOptions, WriteOptions } from './operations/options.js'
export type { Drift } from './operations/queries/drift.js'
export type { Explanation } from './operations/queries/explain.js'
export type { PastRun } from './operations/queries/history.js'
export type { Status, Tenant } from './operations/queries/status.js'
export type { RollbackOptions } from './operations/rollback.js'
export type {
  DatasetDefinition,
  FieldDefinition,
  NestedDefinition,
  ObjectDefinition,
  Package,
} from './package/artifact.js'
export type { Mode } from './package/modes.js'
export type { Readings } from './schema/declared/readings.js'
export { defineConfig, type Settings, type SiteSettings, type TableSettings } from './settings.js'
export { openSite, type Site } from './site/site.js'
