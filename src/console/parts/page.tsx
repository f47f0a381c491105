import { raw } from 'hono/html'
import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import { SITE_PATH } from '../../http/door.js'
import type { Frame } from '../visit.js'
import { Time } from './basics.js'

const SECTIONS = { Overview: '/', Upgrade: '/upgrade', Tenants: '/tenants', Changes: '/changes', History: '/history' }
const FLEET_SECTIONS = {
  Overview: '/',
  Upgrade: '/upgrade',
  Sites: SITE_PATH,
  Changes: '/changes',
  History: '/history',
}

export type Section = keyof typeof SECTIONS | keyof typeof FLEET_SECTIONS

interface PageProps {
  visit: Frame
  title: string
  section?: Section
  lead?: Child
  /** Renew it after this many seconds. */
  refresh?: number
  children?: Child
}

export function Page({ visit, title, section, lead, refresh, children }: PageProps): JSX.Element {
  const { topLink: link } = visit
  return (
    <>
      {raw('<!doctype html>')}
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          <title>{`${title} · Seedkeep`}</title>
          <link rel="stylesheet" href={link('/console.css')} />
          <link rel="icon" href={link('/icon.svg')} />
          {refresh && <script type="module" src={link('/console.js')} />}
          {refresh && <noscript>{raw(`<meta http-equiv="refresh" content="${refresh}">`)}</noscript>}
        </head>
        <body>
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <Masthead visit={visit} section={section} />
          {refresh && (
            <div id="outdated" class="bad" role="alert" hidden>
              This page is out of date: the server does not answer, or you have been signed out. Reload it to see which.
            </div>
          )}
          <main id="main" data-refresh={refresh}>
            <h1>{title}</h1>
            {lead && <div class="lead">{lead}</div>}
            {children}
            {refresh && (
              <small>
                As of <Time at={new Date().toISOString()} seconds />. The page renews itself.
              </small>
            )}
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
