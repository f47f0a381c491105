import type { Session } from '../database/dialect.js'
import { invalidSettings, type ResolvedSettings } from '../settings.js'

/** Lets the `rowSecurity` setting, if there is one, make a tenant's rows visible. */
export async function enterTenant(session: Session, { rowSecurity }: ResolvedSettings, tenant: string): Promise<void> {
  if (!rowSecurity) return
  const { dialect, query, appQuery = query } = session
  const role = await dialect.currentRole(query)
  await rowSecurity(appQuery, tenant)
  // Which tables may hide rows was worked out for the role that connected.
  if ((await dialect.currentRole(query)) === role) return
  const hint = 'Connect as the role that the policies are for, and set only what they read.'
  throw invalidSettings([{ code: 'INVALID_SETTINGS', path: 'rowSecurity', message: 'it changes the role', hint }])
}
