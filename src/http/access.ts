import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import type { Context } from 'hono'
import { deleteCookie, getSignedCookie, setSignedCookie } from 'hono/cookie'
import { basePath } from 'hono/route'
import { SeedkeepError } from '../errors/error.js'
import { Attempts } from './attempts.js'

const COOKIE = 'seedkeep_session'
const SESSION_SECONDS = 12 * 3600

export type Role = 'manage' | 'read'

export interface Access {
  /** `read` may read and plan. `manage` may also write. */
  role: Role
  /** Labels the caller's runs in the history. */
  actor?: string
}

export type Authorize = (request: Request) => Access | null | undefined | Promise<Access | null | undefined>

export interface ServerEnv {
  Variables: {
    access?: Access
    /** A run that goes on after its request has been answered. */
    background?: Promise<unknown>
  }
}

export type ServerContext = Context<ServerEnv>

/** Decides who is asking: by the app's own `authorize` or, without one, by token or session cookie. */
export class Guard {
  readonly #attempts = new Attempts()
  readonly #tokens: [Role, string][]

  constructor(
    tokens: Partial<Record<Role, string>>,
    readonly authorize: Authorize | undefined,
  ) {
    this.#tokens = (['manage', 'read'] as const).flatMap((role) => (tokens[role] ? [[role, tokens[role]]] : []))
  }

  /** Throws unless the caller has the role. */
  async admit(c: ServerContext, needed: Role): Promise<void> {
    const access = this.authorize ? await this.authorize(c.req.raw) : await this.#identify(c)
    if (access?.role !== 'manage' && access?.role !== 'read') {
      const how = this.authorize
        ? 'Sign in to the application first.'
        : 'Send a token as "Authorization: Bearer", or sign in.'
      throw new SeedkeepError('UNAUTHENTICATED', `The request has no valid credentials. ${how}`)
    }
    c.set('access', access)
    if (needed === 'manage' && access.role !== 'manage')
      throw new SeedkeepError('FORBIDDEN', 'You may read and plan, but not change anything.')
    if (bearerOf(c) === undefined || this.authorize) assertSameOrigin(c)
  }

  /** The cookie is signed with the token, so any replica can check it, and a new token ends its sessions. */
  async signIn(c: ServerContext, actor: string, given: string): Promise<Access> {
    if (this.authorize) throw new SeedkeepError('NOT_FOUND', 'This server leaves signing in to its application.')
    assertSameOrigin(c)
    const [role, token] = this.#match(c, given, Symbol()) ?? []
    if (!role || !token) throw new SeedkeepError('UNAUTHENTICATED', "That is not one of this server's tokens.")
    const isSecure = c.req.url.startsWith('https:') || c.req.header('x-forwarded-proto') === 'https'
    await setSignedCookie(c, COOKIE, JSON.stringify([actor, Date.now() + SESSION_SECONDS * 1000]), token, {
      path: basePath(c),
      httpOnly: true,
      sameSite: 'Lax',
      secure: isSecure,
      maxAge: SESSION_SECONDS,
    })
    c.set('access', { role, actor })
    return { role, actor }
  }

  signOut(c: ServerContext): void {
    assertSameOrigin(c)
    deleteCookie(c, COOKIE, { path: basePath(c) })
  }

  async #identify(c: ServerContext): Promise<Access | undefined> {
    const bearer = bearerOf(c)
    if (bearer !== undefined) {
      const [role] = this.#match(c, bearer, digest(bearer).toString('hex')) ?? []
      return role && { role }
    }
    for (const [role, token] of this.#tokens) {
      const session = await getSignedCookie(c, token, COOKIE)
      const [actor, expiry] = session ? (JSON.parse(session) as [string, number]) : ['', 0]
      if (expiry > Date.now()) return { role, actor }
    }
    return undefined
  }

  #match(c: ServerContext, given: string, guess: unknown): [Role, string] | undefined {
    const address = (c.env as { incoming?: IncomingMessage } | undefined)?.incoming?.socket.remoteAddress ?? ''
    this.#attempts.assertAllowed(address)
    const found = this.#tokens.find(([, token]) => timingSafeEqual(digest(token), digest(given)))
    if (!found) this.#attempts.fail(address, guess)
    return found
  }
}

/** Hashes a token, so that any two can be compared in constant time. Spaces around a pasted one are ignored. */
function digest(token: string): Buffer {
  return createHash('sha256').update(token.trim()).digest()
}

function bearerOf(c: ServerContext): string | undefined {
  return /^Bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1]
}

/**
 * Refuses a write that another website has made the browser send, cookies included (CSRF). Browsers say where a request
 * comes from. Other clients don't, and are let through.
 */
function assertSameOrigin(c: ServerContext): void {
  if (['GET', 'HEAD'].includes(c.req.method)) return
  const [site, origin] = [c.req.header('sec-fetch-site'), c.req.header('origin')]
  const hosts = [new URL(c.req.url).host, c.req.header('x-forwarded-host')]
  const isOwn = site
    ? site === 'same-origin'
    : !origin || (URL.canParse(origin) && hosts.includes(new URL(origin).host))
  if (!isOwn) throw new SeedkeepError('FORBIDDEN', 'The request comes from another site.')
}
