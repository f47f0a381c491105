import type { ApplyFlags } from '../flags.js'
import { write } from '../write.js'

export function apply(packages: string[], flags: ApplyFlags): Promise<number> {
  const { ifNewer, strict, mode, rename, changeTenancy } = flags
  return write(
    flags,
    (site, options) =>
      site.apply(packages.length > 0 ? packages : undefined, {
        ...options,
        ifNewer,
        strict,
        mode,
        rename,
        changeTenancy,
      }),
    { isSettingUp: true },
  )
}

export function plan(packages: string[], flags: ApplyFlags): Promise<number> {
  return apply(packages, { ...flags, dryRun: true })
}
