import type { JSX } from 'hono/jsx/jsx-runtime'
import * as z from 'zod'
import { SeedkeepError } from '../../errors/error.js'
import { STATUS } from '../../http/errors.js'
import { actorSchema, text } from '../../operations/options.js'
import { formOf } from '../form.js'
import { Fields, Notice } from '../parts/basics.js'
import { Page } from '../parts/page.js'
import type { Frame } from '../visit.js'

const signInForm = z.object({ email: actorSchema, password: text, next: text.optional() })

/** For a form that came without valid credentials. */
export const NOT_APPLIED = 'You were no longer signed in, so nothing was applied. Sign in, and do it again.'

export function signInPage(visit: Frame): JSX.Element {
  const { next, expired } = visit.c.req.query()
  return <SignIn visit={visit} next={next} refusal={expired ? NOT_APPLIED : undefined} />
}

function SignIn({
  visit,
  email,
  next,
  refusal,
}: {
  visit: Frame
  email?: string
  next?: string
  refusal?: string
}): JSX.Element {
  return (
    <Page visit={visit} title="Sign in">
      <form class="card sign-in" method="post" action={visit.link('/sign-in')}>
        {refusal && <Notice tone="bad" title={refusal} />}
        <Fields values={{ next }} />
        <label class="field">
          E-mail
          <input type="email" name="email" value={email} autocomplete="username" required autofocus={!email} />
          <small>It only labels your runs in the history.</small>
        </label>
        <label class="field">
          Token
          <input type="password" name="password" autocomplete="current-password" required autofocus={Boolean(email)} />
          <small>SEEDKEEP_TOKEN, SEEDKEEP_READ_TOKEN, or the one that the server printed.</small>
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </Page>
  )
}

export async function signIn(visit: Frame): Promise<Response> {
  const { c, guard, link } = visit
  const { email, password, next } = await formOf(visit, signInForm)
  try {
    await guard.signIn(c, email, password)
  } catch (error) {
    if (!(error instanceof SeedkeepError)) throw error
    return c.html(<SignIn visit={visit} email={email} next={next} refusal={error.message} />, STATUS[error.code])
  }
  // Only one of the console's own pages, so that no link can send an operator on to another site.
  return c.redirect(link(next && /^\/(sites\/[\w%.~-]+\/?)?[a-z]*(\?[!-~]*)?$/.test(next) ? next : '/'), 303)
}

export function signOut({ c, guard, link }: Frame): Response {
  guard.signOut(c)
  return c.redirect(link('/sign-in'), 303)
}
