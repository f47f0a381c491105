import { count } from '../../errors/wording.js'
import { EXIT, type SiteFlags, type WriteFlags } from '../flags.js'
import { print, printJson, table } from '../output/terminal.js'
import { withSite } from '../site.js'
import { writeEach } from '../write.js'

export function add(
  ids: string[],
  flags: WriteFlags & { owner?: string; locale?: string; ids?: boolean },
): Promise<number> {
  const { owner, locale } = flags
  return writeEach(
    ids,
    flags,
    (id) => (site, options) => site.addTenant(id, { ...options, owner, locale, ids: flags.ids }),
    (id) => `Add tenant ${id}`,
  )
}

export function sync(ids: string[], flags: WriteFlags): Promise<number> {
  return writeEach(
    ids,
    flags,
    (id) => (site, options) => site.sync(id, options),
    (id) => `Sync tenant ${id}`,
  )
}

export function forget(ids: string[], flags: WriteFlags): Promise<number> {
  return writeEach(
    ids,
    flags,
    (id) => (site, options) => site.forgetTenant(id, options),
    (id) => `Forget tenant ${id}`,
  )
}

export async function list(flags: SiteFlags): Promise<number> {
  const tenants = await withSite(flags, (site) => site.tenants())
  if (flags.json) printJson(tenants)
  else if (tenants.length === 0) print('There are no tenants.')
  else
    print(
      ...table(
        ['tenant', 'owner', 'locale'],
        tenants.map(({ id, owner, locale }) => [id, owner ?? '', locale ?? '']),
      ),
      count(tenants.length, 'tenant'),
    )
  return EXIT.done
}
