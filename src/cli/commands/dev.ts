import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, extname, join, resolve } from 'node:path'
import { watch } from 'chokidar'
import { type Context, openContext } from '../../engine/context.js'
import { incomingOf } from '../../engine/request.js'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import { apply } from '../../operations/apply.js'
import { loadAfresh } from '../../package/files/isolated.js'
import { RECORD_EXTENSIONS } from '../../package/files/record-files.js'
import { isModule } from '../../package/files/source-file.js'
import { type PackageSource, type ReadPackage, readPackage, readPackageFrom } from '../../package/load.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { Interrupt } from '../interrupt.js'
import { printReport } from '../output/report.js'
import { print, printError } from '../output/terminal.js'
import { packagesFor, settingsFor } from '../settings.js'
import { nameDatabase, oneSiteOf } from '../site.js'

/** Editors save in several steps, and a spreadsheet saves slowly. */
const QUIET_MS = 100

/** Applies on each save, until it is interrupted. */
export async function dev(given: string[], flags: SiteFlags & { fresh?: boolean; yes?: boolean }): Promise<number> {
  const configured = flags.fresh
    ? { ...(await settingsFor({ ...flags, db: false })), sites: undefined }
    : await oneSiteOf(await settingsFor(flags), flags)
  const sources = packagesFor(given, configured)
  const scratch = flags.fresh ? mkdtempSync(join(tmpdir(), 'seedkeep-dev-')) : undefined
  const throwaway = scratch && {
    database: join(scratch, 'dev.db'),
    schema: undefined,
    tenantSource: undefined,
    tables: {},
    defaultTenant: undefined,
  }
  const context = await openContext({ ...configured, env: 'dev', ...throwaway })
  if (throwaway) print(`Using the throwaway database ${throwaway.database}`)
  else nameDatabase(configured)

  // A module's own imports are not all known, so everything beside it that it could import is watched.
  const paths = sources.flatMap((source) =>
    typeof source === 'string' ? [resolve(isModule(source) ? dirname(source) : source)] : [],
  )
  const watcher = watch(paths, {
    ignoreInitial: true,
    ignored: (path, stats) => !paths.includes(path) && isIrrelevant(path, stats?.isFile() ?? false),
  })
  const reload = reloader(context, sources, flags.fresh || flags.yes || false, (file) => watcher.add(resolve(file)))
  let running = new Promise<void>((ready) => watcher.once('ready', ready)).then(reload)
  let timer: NodeJS.Timeout | undefined
  watcher
    .on('error', (error) => printError(`warning: ${messageOf(error)}`))
    .on('all', () => {
      clearTimeout(timer)
      timer = setTimeout(() => {
        running = running.then(reload)
      }, QUIET_MS)
    })

  await once(new Interrupt().arm().signal, 'abort')
  clearTimeout(timer)
  await Promise.all([watcher.close(), running])
  await context.database.close()
  if (scratch) rmSync(scratch, { recursive: true, force: true })
  return EXIT.done
}

function isIrrelevant(path: string, isFile: boolean): boolean {
  if (/^(\.|~\$|node_modules$)/.test(basename(path))) return true
  return isFile && !isModule(path) && !RECORD_EXTENSIONS.includes(extname(path).toLowerCase())
}

/** A save that changes no package is passed over in silence, and a broken one is reported and waited out. */
function reloader(
  context: Context,
  sources: readonly PackageSource[],
  confirm: boolean,
  onImport: (file: string) => void,
): () => Promise<void> {
  let applied: string | undefined
  return async () => {
    try {
      const all: ReadPackage[] = []
      for (const source of sources)
        all.push(
          typeof source === 'string'
            ? await readPackageFrom(await loadAfresh(source, { onImport }))
            : await readPackage(source),
        )
      for (const file of all.flatMap(({ recordFiles }) => recordFiles)) onImport(file)
      const incoming = all.flatMap(incomingOf)
      const content = incoming.map(({ digest, problems }) => `${digest} ${problems.length}`).join()
      if (content === applied) return
      const report = await apply(context, incoming, { confirm })
      printReport(report)
      applied = report.ok ? content : undefined
    } catch (error) {
      applied = undefined
      const needsConfirming = error instanceof SeedkeepError && error.code === 'CONFIRMATION_REQUIRED'
      printError(
        `error: ${messageOf(error)}`,
        ...(needsConfirming ? ['To accept such changes, start dev with --yes or --fresh.'] : []),
      )
    }
    print('Watching for changes.')
  }
}
