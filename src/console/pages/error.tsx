import type { ServerContext } from '../../http/access.js'
import type { Door } from '../../http/door.js'
import { forCaller, STATUS } from '../../http/errors.js'
import { Notice } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import { Failure } from '../parts/problems.js'
import { type Frame, frameOf } from '../visit.js'
import { NOT_APPLIED } from './sign-in.js'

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
  const isLost = error.code === 'UNAUTHENTICATED' && c.req.method === 'POST'
  if (error.code === 'UNAUTHENTICATED' && !door.guard.authorize) {
    // After signing in, a form's sender gets back to the page that had the form.
    const next = pageAt(visit, isLost ? c.req.header('referer') : c.req.url)
    return c.redirect(visit.topLink('/sign-in', { next, expired: isLost ? 'yes' : undefined }), 303)
  }
  const isUpgrading = c.req.path.includes('/upgrade/')
  return c.html(
    <Page visit={visit} title={TITLES[STATUS[error.code]] ?? 'Something went wrong'}>
      {isLost ? <Notice tone="bad" title={NOT_APPLIED} /> : <Failure error={error} />}
      <a class="button" href={visit.link(isUpgrading ? '/upgrade' : '/')}>
        {isUpgrading ? 'Choose a package again' : 'Go to the overview'}
      </a>
    </Page>,
    STATUS[error.code],
  )
}

/** An address without the path where the console is mounted. A preview can't be opened again, so it gives its form. */
function pageAt({ topLink }: Frame, address: string | undefined): string | undefined {
  if (!address || !URL.canParse(address)) return undefined
  const { pathname, search } = new URL(address)
  const path = pathname.slice(topLink('/').replace(/\/$/, '').length).replace(/(?<=\/upgrade)\/\w+$/, '')
  const isAnswer = /\/(revert|resolve|reseed|sync|undo|rollback)$/.test(path) && search === ''
  return isAnswer || `${path}${search}`.length <= 1 ? undefined : `${path}${search}`
}
