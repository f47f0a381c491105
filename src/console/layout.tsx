import { raw } from 'hono/html'
import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { basePath } from 'hono/route'
import type { ServerContext } from '../http/access.js'
import { type Door, SITE_PATH } from '../http/door.js'
import type { Site } from '../site/site.js'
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
}

/** The same, with the site or the fleet that it is about. */
export interface Visit<Owner = Site> extends Frame {
  site: Owner
}

export function siteLink({ link }: Frame, site: string, path: string, query?: Query): string {
  return link(`${SITE_PATH}/${encodeURIComponent(site)}${path === '/' ? '' : path}`, query)
}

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
  }
}

export const PAGE_SIZE = 50

const SECTIONS = { Overview: '/', Upgrade: '/upgrade', Tenants: '/tenants', Changes: '/changes', History: '/history' }
const FLEET_SECTIONS = { Overview: '/', Upgrade: '/upgrade', Sites: SITE_PATH }

interface PageProps {
  visit: Frame
  title: string
  section?: keyof typeof SECTIONS | keyof typeof FLEET_SECTIONS
  lead?: Child
  /** Reload it every few seconds. */
  isLive?: boolean
  children?: Child
}

export function Page({ visit, title, section, lead, isLive, children }: PageProps): JSX.Element {
  const { topLink: link } = visit
  return (
    <>
      {raw('<!doctype html>')}
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          {isLive && <meta http-equiv="refresh" content="3" />}
          <title>{`${title} · Seedkeep`}</title>
          <link rel="stylesheet" href={link('/console.css')} />
          <link rel="icon" href={link('/icon.svg')} />
        </head>
        <body>
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <Masthead visit={visit} section={section} />
          <main id="main">
            <h1>{title}</h1>
            {lead && <p class="lead">{lead}</p>}
            {children}
          </main>
        </body>
      </html>
    </>
  )
}

function Masthead({
  visit: { c, link, topLink, level, guard, mayManage, actor },
  section,
}: Pick<PageProps, 'visit' | 'section'>): JSX.Element {
  return (
    <header>
      <a class="brand" href={topLink('/')}>
        <img src={topLink('/icon.svg')} alt="" width="24" height="24" />
        Seedkeep
      </a>
      {c.var.access && (
        <>
          {level === 'site' && (
            <a class="badge" href={topLink(SITE_PATH)}>
              site <bdi>{c.req.param('site')}</bdi>
            </a>
          )}
          <nav aria-label="Sections">
            {Object.entries(level === 'fleet' ? FLEET_SECTIONS : SECTIONS).map(([name, path]) => (
              <a href={link(path)} aria-current={name === section ? 'page' : undefined}>
                {name}
              </a>
            ))}
          </nav>
          <form class="account" method="post" action={topLink('/sign-out')}>
            <span class="muted">{actor}</span>
            {!mayManage && <span class="badge">read only</span>}
            {!guard.authorize && <button type="submit">Sign out</button>}
          </form>
        </>
      )}
    </header>
  )
}
