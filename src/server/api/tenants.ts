import * as z from 'zod'
import type { Door } from '../../http/door.js'
import { pageOfTenants, pageQuery, standingsOf } from '../../http/paging.js'
import { addTenantOptions, ownerSchema } from '../../operations/options.js'
import { TENANT_STATES } from '../../operations/queries/status.js'
import { syncOptions } from '../../operations/sync.js'
import { tenantIdSchema } from '../../settings.js'
import { STATUS } from './endpoints.js'
import { flag, NOT_SENT, oneOrMore, writeBody } from './requests.js'
import { route } from './route.js'
import { packageStatusSchema, pageSchema, reportSchema, tenantSchema } from './schemas.js'

const TENANTS = '/api/v1/tenants'

export function addTenantRoutes(door: Door): void {
  route(
    door,
    {
      method: 'get',
      path: TENANTS,
      summary: 'List the tenants',
      role: 'read',
      query: pageQuery.extend({ search: z.string().optional() }),
      data: pageSchema(tenantSchema).extend({ total: z.number() }),
    },
    async ({ query }, site) => pageOfTenants(await site.tenants(), query),
  )
  route(
    door,
    {
      method: 'post',
      path: TENANTS,
      summary: 'Record a tenant, and seed it',
      role: 'manage',
      body: addTenantOptions.omit(NOT_SENT).extend({ id: tenantIdSchema }),
      data: reportSchema,
    },
    ({ body: { id, ...options }, actor }, site) => site.addTenant(id, { ...options, actor }),
  )
  route(
    door,
    {
      method: 'post',
      path: `${TENANTS}/{id}/sync`,
      summary: 'Give a tenant the rows for the conditions that it meets now',
      role: 'manage',
      body: syncOptions.omit(NOT_SENT),
      data: reportSchema,
    },
    ({ id, body, actor }, site) => site.sync(id, { ...body, actor }),
  )
  route(
    door,
    {
      method: 'delete',
      path: `${TENANTS}/{id}`,
      summary: "Drop a tenant's ledger entries; its rows stay",
      role: 'manage',
      query: z.strictObject({ dryRun: flag }),
      data: reportSchema,
    },
    ({ id, query }, site) => site.forgetTenant(id, query),
  )
  route(
    door,
    {
      method: 'post',
      path: '/api/v1/claim',
      summary: 'Give seeded, unowned rows to an owner',
      role: 'manage',
      body: writeBody.extend({ owner: ownerSchema }),
      data: reportSchema,
    },
    ({ body: { owner, ...options }, actor }, site) => site.claim(owner, { ...options, actor }),
  )
  route(
    door,
    {
      ...STATUS,
      summary: "Show each package's version, and a page of where the tenants stand",
      query: pageQuery.extend({
        tenant: oneOrMore,
        state: z.enum(TENANT_STATES).optional(),
      }),
      data: z.object({ packages: z.array(packageStatusSchema), next: z.string().nullable() }),
    },
    async ({ query: { tenant, state, ...page } }, site) => {
      const { packages } = await site.status({ tenant })
      const { items, next } = pageOfTenants(standingsOf(packages, state), page)
      const shown = new Set(items.map(({ id }) => id))
      return {
        packages: packages.map((one) => ({ ...one, tenants: one.tenants.filter(({ tenant }) => shown.has(tenant)) })),
        next,
      }
    },
  )
}
