import * as z from 'zod'
import { asList } from '../../collections.js'
import { artifactFrom } from '../../http/body.js'
import { pageQuery } from '../../http/paging.js'
import { applyOptions, DRIFT_STATES, historyFilters, text, writeOptions } from '../../operations/options.js'

/** The library's options that are no JSON, or that the server sets itself. */
export const NOT_SENT = { transaction: true, signal: true, onProgress: true, actor: true } as const

export const writeBody = writeOptions.omit(NOT_SENT)

export const manifest = z.looseObject({}, 'expected a package, as `seedkeep build` writes it')

/** Without a package, a run brings the tenants up to what is installed. */
export const anyManifests = {
  manifest: z.union([manifest, z.array(manifest)], 'expected a package, or a list of them').optional(),
}

/** A server doesn't take `full`, with which one request could ask for a report of any size. */
export const applyBody = applyOptions.omit({ ...NOT_SENT, full: true }).extend(anyManifests)

export function artifactsFrom(sent: object | undefined): object[] {
  return asList(sent).map(artifactFrom)
}

/** In a query. A name with no value is true. */
export const flag = z
  .enum(['true', 'false', ''])
  .transform((word) => word !== 'false')
  .optional()

export const packagesToRollBack = {
  package: z.union([text, z.array(text)], 'expected the id of a package, or a list of them'),
}

/** In a query: a name that may be left out, or repeated. */
export const oneOrMore = z.union([text, z.array(text)]).optional()

export const driftQuery = pageQuery.extend({
  tenant: text.optional(),
  object: text.optional(),
  state: oneOrMore.describe(`Any of ${DRIFT_STATES.join(', ')}.`),
  undelivered: flag,
})
export const historyQuery = pageQuery.extend({ operation: historyFilters.operation, tenant: text.optional() })
