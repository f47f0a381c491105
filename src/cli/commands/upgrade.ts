import { type ApplyFlags, applyOptionsOf } from '../flags.js'
import { write } from '../write.js'

export function apply(packages: string[], flags: ApplyFlags): Promise<number> {
  return write(
    flags,
    (site, options) =>
      site.apply(packages.length > 0 ? packages : undefined, {
        ...options,
        ...applyOptionsOf(flags),
      }),
    { isSettingUp: true },
  )
}

export function plan(packages: string[], flags: ApplyFlags): Promise<number> {
  return apply(packages, { ...flags, dryRun: true })
}
