import type { JSX } from 'hono/jsx/jsx-runtime'
import { ROLLOUT_ACTIONS } from '../fleet/control.js'
import type { Owner } from '../fleet/owner.js'
import type { Fleet } from '../fleet/sites/fleet.js'
import type { ServerContext } from '../http/access.js'
import { type Door, type Endpoint, handle, SITE_PATH } from '../http/door.js'
import { forCaller, STATUS } from '../http/errors.js'
import { Failure } from './failure.js'
import { frameOf, Page, type Visit } from './layout.js'
import { changes } from './pages/drift.js'
import { history } from './pages/history.js'
import { overview } from './pages/overview.js'
import { previewUndo, repairRow, undo } from './pages/repair.js'
import { steerRollout } from './pages/rollouts.js'
import { SignIn, signIn, signOut } from './pages/sign-in.js'
import { fleetOverview, sites } from './pages/sites.js'
import { tenant, tenants } from './pages/tenants.js'
import { apply, preview, upgrade } from './pages/upgrade.js'
import { ICON, STYLES } from './styles.js'

type Show<Owner> = (visit: Visit<Owner>) => JSX.Element | Response | Promise<JSX.Element | Response>
type AddPage<Owner> = (method: Endpoint['method'], path: string, role: Endpoint['role'], show: Show<Owner>) => void

/** The console is plain forms and links. It runs no script, so its content security policy allows none. */
export function addConsole(door: Door): void {
  const page = addCommonPages(door)
  page('get', '/', 'read', overview)
  page('get', '/tenants', 'read', tenants)
  page('get', '/tenant', 'read', tenant)
  page('get', '/changes', 'read', changes)
  page('get', '/history', 'read', history)
  page('get', '/undo', 'manage', previewUndo)
  page('post', '/undo', 'manage', undo)
  for (const operation of ['revert', 'reseed'] as const)
    page('post', `/${operation}`, 'manage', (visit) => repairRow(visit, operation))
}

export function addFleetConsole(door: Door<Fleet>): void {
  const page = addCommonPages(door)
  page('get', '/', 'read', fleetOverview)
  page('get', SITE_PATH, 'read', sites)
}

/** Adds what a site and a fleet both have, and gives the way to add more. */
function addCommonPages<O extends Owner>(door: Door<O>): AddPage<O> {
  const { app, guard, level } = door
  const page: AddPage<O> = (method, path, role, show) =>
    handle(door, { method, path, role }, async (c, body) => {
      const shown = await show({ ...frameOf(door, c, body), site: await door.ownerOf(c) })
      return 'headers' in shown ? shown : c.html(shown)
    })
  if (level !== 'site') {
    app.get('/console.css', (c) => c.body(STYLES, 200, { 'Content-Type': 'text/css; charset=utf-8' }))
    app.get('/icon.svg', (c) => c.body(ICON, 200, { 'Content-Type': 'image/svg+xml' }))
  }
  if (level !== 'site' && !guard.authorize) {
    page('get', '/sign-in', 'anyone', (visit) => <SignIn visit={visit} next={visit.c.req.query('next')} />)
    page('post', '/sign-in', 'anyone', signIn)
    page('post', '/sign-out', 'anyone', signOut)
  }
  page('get', '/upgrade', 'read', upgrade)
  page('post', '/upgrade/preview', 'read', preview)
  page('post', '/upgrade/apply', 'manage', apply)
  for (const [name, action] of Object.entries(ROLLOUT_ACTIONS))
    page('post', `/rollout/${name}`, 'manage', (visit) => steerRollout(visit, action))
  return page
}

const TITLES: Record<number, string> = {
  400: 'That cannot be used',
  401: 'Sign in first',
  403: 'Not allowed',
  404: 'Not found',
  409: 'Nothing was written',
  413: 'Too large',
  503: 'The database is not answering',
}

export function showError(door: Door<unknown>, thrown: unknown, c: ServerContext): Response | Promise<Response> {
  const [visit, error] = [frameOf(door, c), forCaller(thrown)]
  if (error.code === 'UNAUTHENTICATED' && !door.guard.authorize) {
    const here = `${new URL(c.req.url).pathname.slice(visit.topLink('/').replace(/\/$/, '').length)}${new URL(c.req.url).search}`
    return c.redirect(
      visit.topLink('/sign-in', { next: c.req.method === 'GET' && here.length > 1 ? here : undefined }),
      303,
    )
  }
  const isUpgrading = c.req.path.includes('/upgrade/')
  return c.html(
    <Page visit={visit} title={TITLES[STATUS[error.code]] ?? 'Something went wrong'}>
      <Failure error={error} />
      <a class="button" href={visit.link(isUpgrading ? '/upgrade' : '/')}>
        {isUpgrading ? 'Choose a package again' : 'Go to the overview'}
      </a>
    </Page>,
    STATUS[error.code],
  )
}
