import * as z from 'zod'
import type { Report } from '../../engine/report/report.js'
import { artifactFrom } from '../../http/body.js'
import type { Door } from '../../http/door.js'
import { reseedFields } from '../../operations/reseed.js'
import { manifestOf } from '../../package/bodies.js'
import { readersPlan } from '../../site/readers-plan.js'
import { APPLY, PLAN } from './endpoints.js'
import { applyBody, artifactsFrom, flag, manifest, writeBody } from './requests.js'
import { route } from './route.js'
import { packageStatusSchema, reportSchema } from './schemas.js'

/** These routes are ObjectStack's, so that its clients work. */
const INSTALL = '/api/v1/marketplace/install-local'

/** What ObjectStack's clients may send with an install. Seedkeep asks for neither confirmation, so none has an effect. */
const objectStackOptions = {
  installMode: z
    .enum(['managed', 'unmanaged'])
    .refine(
      (mode) => mode === 'managed',
      `"unmanaged" is not supported: Seedkeep follows every package that it installs`,
    )
    .optional()
    .meta({ description: 'Only `managed` is supported.' }),
  confirmAccessUpgrade: z.union([z.string(), z.boolean()]).optional().meta({ description: 'Has no effect.' }),
  confirmGlobalUniques: z.boolean().optional().meta({ description: 'Has no effect.' }),
}

const named = { manifestId: z.string(), version: z.string() }
const namedReport = reportSchema.extend({ ...named, installedVersion: z.string().nullable() })

export function addPackageRoutes(door: Door): void {
  route(
    door,
    {
      method: 'post',
      path: INSTALL,
      summary: 'Install or upgrade a package',
      role: 'manage',
      body: applyBody.extend({ manifest, ...objectStackOptions }),
      data: namedReport,
    },
    async (
      { body: { manifest, installMode, confirmAccessUpgrade, confirmGlobalUniques, ...options }, actor },
      site,
    ) => {
      const artifact = artifactFrom(manifest)
      return withName(await site.apply(artifact, { ...options, actor }), manifestOf(artifact).id)
    },
  )
  route(
    door,
    {
      method: 'get',
      path: INSTALL,
      summary: 'List the installed packages',
      role: 'read',
      data: z.object({
        items: z.array(packageStatusSchema.pick({ mode: true, counts: true }).extend(named)),
        total: z.number(),
      }),
    },
    async (_, site) => {
      const { packages } = await site.status()
      const items = packages.map(({ id, version, mode, counts }) => ({ manifestId: id, version, mode, counts }))
      return { items, total: items.length }
    },
  )
  route(
    door,
    {
      method: 'delete',
      path: `${INSTALL}/{id}`,
      summary: 'Stop following a package; its tables and rows stay',
      role: 'manage',
      query: z.strictObject({ dryRun: flag, forget: flag }),
      data: namedReport,
    },
    async ({ id, query, actor }, site) => withName(await site.uninstall(id, { ...query, actor }), id),
  )
  route(
    door,
    {
      method: 'post',
      path: `${INSTALL}/{id}/reseed-sample-data`,
      summary: 'Put missing rows back',
      role: 'manage',
      body: writeBody.extend(reseedFields),
      data: namedReport,
    },
    async ({ id, body, actor }, site) => withName(await site.reseed(id, { ...body, actor }), id),
  )
  route(
    door,
    {
      method: 'post',
      path: `${INSTALL}/{id}/purge-sample-data`,
      summary: 'Delete seeded rows',
      role: 'manage',
      body: writeBody,
      data: namedReport,
    },
    async ({ id, body, actor }, site) => withName(await site.purge(id, { ...body, actor }), id),
  )
  route(
    door,
    { ...PLAN, body: applyBody.omit({ dryRun: true }), data: reportSchema },
    ({ c, body: { manifest, ...options } }, site) =>
      c.var.access?.role === 'manage'
        ? site.apply(artifactsFrom(manifest), { ...options, dryRun: true })
        : readersPlan(site, artifactsFrom(manifest), options),
  )
  route(
    door,
    {
      ...APPLY,
      summary: 'Apply several packages in one run or, with none, what is installed',
      body: applyBody,
      data: reportSchema,
    },
    ({ body: { manifest, ...options }, actor }, site) => site.apply(artifactsFrom(manifest), { ...options, actor }),
  )
}

/** An artifact of several packages goes by its own manifest's, or else by the last. */
function withName(report: Report, id: string | undefined): z.output<typeof namedReport> {
  const own = report.packages.find((one) => one.id === id) ?? report.packages.at(-1)
  return {
    ...report,
    manifestId: own?.id ?? '',
    version: own?.version ?? '',
    installedVersion: own?.installedVersion ?? null,
  }
}
