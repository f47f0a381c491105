import { ROLLOUT_ACTIONS } from '../fleet/control.js'
import type { Owner } from '../fleet/owner.js'
import type { Fleet } from '../fleet/sites/fleet.js'
import { type Door, type Endpoint, handle, SITE_PATH } from '../http/door.js'
import { Actions, type Memory } from './actions/actions.js'
import { REPAIRS } from './actions/repairs.js'
import { changes } from './pages/changes.js'
import { history } from './pages/history.js'
import { fleetOverview, overview } from './pages/overview.js'
import { repair } from './pages/repair.js'
import { previewRollback, rollBack } from './pages/rollback.js'
import { askToCancel, rollouts, steerRollout } from './pages/rollouts.js'
import { run } from './pages/run.js'
import { signIn, signInPage, signOut } from './pages/sign-in.js'
import { sites } from './pages/sites.js'
import { globalRows, tenant } from './pages/tenant.js'
import { tenants } from './pages/tenants.js'
import { previewUndo, undo } from './pages/undo.js'
import { apply, preview, upgrade } from './pages/upgrade.js'
import { SCRIPT } from './script.js'
import { ICON, STYLES } from './styles.js'
import { type Answer, frameOf, type Visit } from './visit.js'

type Show<Owner> = (visit: Visit<Owner>) => Answer | Promise<Answer>
type AddPage<Owner> = (method: Endpoint['method'], path: string, role: Endpoint['role'], show: Show<Owner>) => void

const ASSETS = {
  '/console.css': [STYLES, 'text/css; charset=utf-8'],
  '/console.js': [SCRIPT, 'text/javascript; charset=utf-8'],
  '/icon.svg': [ICON, 'image/svg+xml'],
} as const

/** The console is plain forms and links, and works without its script. */
export function addConsole(door: Door, memory: Memory): void {
  const page = addCommonPages(door, memory)
  page('get', '/', 'read', overview)
  page('get', '/tenants', 'read', tenants)
  page('get', '/tenant', 'read', tenant)
  page('get', '/global', 'read', globalRows)
  page('get', '/undo', 'manage', previewUndo)
  page('post', '/undo', 'manage', undo)
  for (const operation of REPAIRS) page('post', `/${operation}`, 'manage', (visit) => repair(visit, operation))
}

export function addFleetConsole(door: Door<Fleet>, memory: Memory): void {
  const page = addCommonPages(door, memory)
  page('get', '/', 'read', fleetOverview)
  page('get', SITE_PATH, 'read', sites)
}

/** Adds what a site and a fleet both have, and gives the way to add more. */
function addCommonPages<O extends Owner>(door: Door<O>, memory: Memory): AddPage<O> {
  const { app, guard, level, fleet } = door
  const page: AddPage<O> = (method, path, role, show) =>
    handle(door, { method, path, role }, async (c, body) => {
      const site = await door.ownerOf(c)
      const actions = new Actions(site, memory, level === 'site' ? c.req.param('site') : undefined)
      const above = fleet && { site: fleet, actions: new Actions(fleet, memory, undefined) }
      const shown = await show({ ...frameOf(door, c, body), site, actions, above })
      return 'headers' in shown ? shown : c.html(shown)
    })
  for (const [path, [content, type]] of level === 'site' ? [] : Object.entries(ASSETS))
    app.get(path, (c) => c.body(content, 200, { 'Content-Type': type }))
  if (level !== 'site' && !guard.authorize) {
    page('get', '/sign-in', 'anyone', signInPage)
    page('post', '/sign-in', 'anyone', signIn)
    page('post', '/sign-out', 'anyone', signOut)
  }
  page('get', '/upgrade', 'read', upgrade)
  page('post', '/upgrade/preview', 'read', preview)
  page('post', '/upgrade/apply', 'manage', apply)
  page('get', '/rollback', 'manage', previewRollback)
  page('post', '/rollback', 'manage', rollBack)
  page('get', '/changes', 'read', changes)
  page('get', '/history', 'read', history)
  page('get', '/run', 'read', run)
  page('get', '/rollouts', 'read', rollouts)
  page('get', '/cancel', 'manage', askToCancel)
  for (const [name, action] of Object.entries(ROLLOUT_ACTIONS))
    page('post', `/rollout/${name}`, 'manage', (visit) => steerRollout(visit, action))
  return page
}
