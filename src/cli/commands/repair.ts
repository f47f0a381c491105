import type { CellOptions } from '../../operations/chosen-cells.js'
import { Site } from '../../site/site.js'
import type { WriteFlags } from '../flags.js'
import { onlyPackage } from '../settings.js'
import { write, writeAcross } from '../write.js'

/** With no `versions`, it takes the package in the settings. */
export function adopt(versions: string[], flags: WriteFlags & { missing?: 'insert' | 'deleted' }): Promise<number> {
  return write(flags, async (site, options) => {
    const settings = await Site.use(site, async (context) => context.settings)
    // Several arguments are versions of one package, whereas the settings list different packages.
    const sources = versions.length > 0 ? versions : onlyPackage(settings, 'adopt')
    return site.adopt(sources, { ...options, missing: flags.missing })
  })
}

export function claim(owner: string, flags: WriteFlags): Promise<number> {
  return write(flags, (site, options) => site.claim(owner, options), { title: `Claim for ${owner}` })
}

export function reseed(
  id: string,
  object: string | undefined,
  key: string | undefined,
  flags: WriteFlags & { ifEmpty?: boolean },
): Promise<number> {
  return write(flags, (site, options) => site.reseed(id, { ...options, object, key, ifEmpty: flags.ifEmpty }))
}

export function purge(id: string, flags: WriteFlags): Promise<number> {
  return write(flags, (site, options) => site.purge(id, options))
}

type CellFlags = WriteFlags & { row?: string; column?: string[]; expect?: string[] }

function cellsOf(object: string, key: string | undefined, { row, column, expect }: CellFlags): CellOptions {
  const pairs = expect?.map((pair) => {
    const at = pair.indexOf('=')
    return at < 0 ? [pair, null] : [pair.slice(0, at), pair.slice(at + 1)]
  })
  return { object, key, row, columns: column, expect: pairs && Object.fromEntries(pairs) }
}

export function revert(id: string, object: string, key: string | undefined, flags: CellFlags): Promise<number> {
  return write(flags, (site, options) => site.revert(id, { ...options, ...cellsOf(object, key, flags) }))
}

export function resolve(id: string, object: string, key: string | undefined, flags: CellFlags): Promise<number> {
  return write(flags, (site, options) => site.resolve(id, { ...options, ...cellsOf(object, key, flags) }))
}

export function link(id: string, object: string, key: string, flags: WriteFlags & { row: string }): Promise<number> {
  return write(flags, (site, options) => site.link(id, { ...options, object, key, row: flags.row }))
}

export function undo(run: string, flags: WriteFlags): Promise<number> {
  return write(flags, (site, options) => site.undo(run, options), { title: `Undo run ${run}` })
}

export function rollback(ids: string[], flags: WriteFlags & { to?: string }): Promise<number> {
  return writeAcross(flags, (site, options) => site.rollback(ids, { ...options, to: flags.to }))
}

export function uninstall(id: string, flags: WriteFlags & { forget?: boolean }): Promise<number> {
  return write(flags, (site, { dryRun, confirm }) => site.uninstall(id, { dryRun, confirm, forget: flags.forget }), {
    title: `Uninstall ${id}, whose tables and rows stay`,
  })
}
