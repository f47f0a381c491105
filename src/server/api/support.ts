import * as z from 'zod'
import type { Door } from '../../http/door.js'
import { pageOfRuns } from '../../http/paging.js'
import { cellOptions } from '../../operations/chosen-cells.js'
import { linkOptions } from '../../operations/link.js'
import { type DriftState, text } from '../../operations/options.js'
import { rollbackOptions } from '../../operations/rollback.js'
import { DRIFT, HISTORY, ROLLBACK } from './endpoints.js'
import { driftQuery, historyQuery, NOT_SENT, packagesToRollBack, writeBody } from './requests.js'
import { route } from './route.js'
import { driftSchema, explanationSchema, pageSchema, reportSchema, runSchema } from './schemas.js'

export function addSupportRoutes(door: Door): void {
  route(door, { ...DRIFT, query: driftQuery, data: driftSchema }, ({ query }, site) =>
    site.drift({ ...query, state: query.state as DriftState[] | undefined }),
  )
  route(
    door,
    {
      method: 'get',
      path: '/api/v1/explain',
      summary: "Tell why a record's row is as it is",
      role: 'read',
      query: z.strictObject({
        object: text,
        key: text.optional().describe('A composite key is a JSON list.'),
        row: text.optional().describe("A row's id, in the place of the key."),
        tenant: text.optional(),
      }),
      data: explanationSchema,
    },
    ({ query: { object, key, ...options } }, site) => site.explain(object, key, options),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/revert',
      summary: 'Take the shipped value over an edit',
      role: 'manage',
      body: cellOptions.omit(NOT_SENT).extend({ package: text }),
      data: reportSchema,
    },
    ({ body: { package: id, ...options }, actor }, site) => site.revert(id, { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/resolve',
      summary: "End a conflict with the customer's value",
      role: 'manage',
      body: cellOptions.omit(NOT_SENT).extend({ package: text }),
      data: reportSchema,
    },
    ({ body: { package: id, ...options }, actor }, site) => site.resolve(id, { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/link',
      summary: "Say that a row is a record's",
      role: 'manage',
      body: linkOptions.omit(NOT_SENT).extend({ package: text }),
      data: reportSchema,
    },
    ({ body: { package: id, ...options }, actor }, site) => site.link(id, { ...options, actor }),
  )
  route(
    door,
    {
      ...HISTORY,
      summary: 'List the runs that changed something, the newest first',
      query: historyQuery,
      data: pageSchema(runSchema),
    },
    ({ query: { operation, tenant, ...page } }, site) =>
      pageOfRuns((filter) => site.history({ ...filter, operation, tenant }), page),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/undo',
      summary: 'Put back what a run overwrote or deleted',
      role: 'manage',
      body: writeBody.extend({ run: text }),
      data: reportSchema,
    },
    ({ body: { run, ...options }, actor }, site) => site.undo(run, { ...options, actor }),
  )
  route(
    door,
    {
      ...ROLLBACK,
      summary: "Withdraw a package's newest release, or those since a version",
      body: rollbackOptions.omit(NOT_SENT).extend(packagesToRollBack),
      data: reportSchema,
    },
    ({ body: { package: id, ...options }, actor }, site) => site.rollback(id, { ...options, actor }),
  )
}
