import type { JSX } from 'hono/jsx/jsx-runtime'
import { basePath } from 'hono/route'
import type { Fleet } from '../fleet/sites/fleet.js'
import type { ServerContext } from '../http/access.js'
import { type Door, SITE_PATH } from '../http/door.js'
import type { Site } from '../site/site.js'
import type { Actions } from './actions/actions.js'
import { linkTo, type Query } from './links.js'

/** One request to the console. */
export interface Frame extends Pick<Door, 'level' | 'guard' | 'maxBodyBytes'> {
  c: ServerContext
  body: Buffer
  link(path: string, query?: Query): string
  /** The same outside any site of a fleet. */
  topLink(path: string, query?: Query): string
  mayManage: boolean
  actor: string | undefined
  /** What its runs are counted in. */
  unit: 'site' | 'tenant'
}

/** A site or a fleet, with the presses of buttons on it. */
export interface Topic<Owner> {
  site: Owner
  actions: Actions
}

/** A request, with what it is about. */
export interface Visit<Owner = Site> extends Frame, Topic<Owner> {
  /** On the pages of a fleet's site: the fleet. */
  above: Topic<Fleet> | undefined
}

export type Answer = JSX.Element | Response

export function frameOf(door: Door<unknown>, c: ServerContext, body: Buffer = Buffer.alloc(0)): Frame {
  const base = basePath(c).replace(/\/$/, '')
  const top = door.level === 'site' ? base.slice(0, base.lastIndexOf(`${SITE_PATH}/`)) : base
  const { access } = c.var
  return {
    ...door,
    c,
    body,
    link: (path, query) => linkTo(base, path, query),
    topLink: (path, query) => linkTo(top, path, query),
    mayManage: access?.role === 'manage',
    actor: access?.actor,
    unit: door.level === 'fleet' ? 'site' : 'tenant',
  }
}

/** A page of one of a fleet's sites or, with no site, of the owner itself. */
export function siteLink({ link }: Frame, site: string | undefined, path: string, query?: Query): string {
  if (site === undefined) return link(path, query)
  return link(`${SITE_PATH}/${encodeURIComponent(site)}${path === '/' ? '' : path}`, query)
}

/** A tenant's page, or with null that of the global rows. */
export function tenantLink(frame: Frame, site: string | undefined, tenant: string | null, query?: Query): string {
  return siteLink(frame, site, tenant === null ? '/global' : '/tenant', { id: tenant, ...query })
}
