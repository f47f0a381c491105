import { raw } from 'hono/html'
import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import type { ServerContext } from '../http/access.js'
import type { Door } from '../http/door.js'
import { linkTo, type Query } from './links.js'

/** One request to the console. */
export interface Visit extends Pick<Door, 'site' | 'guard' | 'maxBodyBytes'> {
  c: ServerContext
  body: Buffer
  link(path: string, query?: Query): string
  mayManage: boolean
  actor: string | undefined
}

export function visitOf(door: Door, c: ServerContext, body: Buffer = Buffer.alloc(0)): Visit {
  const { access } = c.var
  return {
    ...door,
    c,
    body,
    link: (path, query) => linkTo(c, path, query),
    mayManage: access?.role === 'manage',
    actor: access?.actor,
  }
}

export const PAGE_SIZE = 50

const SECTIONS = { Overview: '/', Upgrade: '/upgrade', Tenants: '/tenants', Changes: '/changes', History: '/history' }

interface PageProps {
  visit: Visit
  title: string
  section?: keyof typeof SECTIONS
  lead?: Child
  /** Reload it every few seconds. */
  isLive?: boolean
  children?: Child
}

export function Page({ visit, title, section, lead, isLive, children }: PageProps): JSX.Element {
  const { link } = visit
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
  visit: { c, link, guard, mayManage, actor },
  section,
}: Pick<PageProps, 'visit' | 'section'>): JSX.Element {
  return (
    <header>
      <a class="brand" href={link('/')}>
        <img src={link('/icon.svg')} alt="" width="24" height="24" />
        Seedkeep
      </a>
      {c.var.access && (
        <>
          <nav aria-label="Sections">
            {Object.entries(SECTIONS).map(([name, path]) => (
              <a href={link(path)} aria-current={name === section ? 'page' : undefined}>
                {name}
              </a>
            ))}
          </nav>
          <form class="account" method="post" action={link('/sign-out')}>
            <span class="muted">{actor}</span>
            {!mayManage && <span class="badge">read only</span>}
            {!guard.authorize && <button type="submit">Sign out</button>}
          </form>
        </>
      )}
    </header>
  )
}
