import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path'
import { promisify } from 'node:util'
import { SeedkeepError } from '../errors/error.js'
import { quoted } from '../errors/wording.js'

/** A commit's files in a temporary folder. */
export interface Checkout {
  /** The work tree's top folder, and its counterpart. */
  root: string
  copy: string
  /** Whether the commit has this file, named from the top folder. */
  has(path: string): Promise<boolean>
  isIgnored(path: string): Promise<boolean>
}

const MODULES = 'node_modules'

/**
 * Gives `work` the files of `ref`, from the repository that `folder` is in. It goes through an index of its own, so the
 * repository's index and work tree stay as they are.
 */
export async function withCheckout<T>(
  ref: string,
  folder: string,
  work: (checkout: Checkout) => Promise<T>,
): Promise<T> {
  const root = await realpath((await git(folder, ['rev-parse', '--show-toplevel'])).trim())
  const commit = await commitOf(root, ref)
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'seedkeep-base-')))
  try {
    const copy = join(scratch, 'tree')
    const ownIndex = { GIT_INDEX_FILE: join(scratch, 'index') }
    const plain = ['-c', 'core.splitIndex=false', '-c', 'core.sparseCheckout=false']
    await mkdir(copy)
    await git(root, [...plain, 'read-tree', commit], ownIndex)
    await git(root, [...plain, 'checkout-index', '--all', `--prefix=${copy}/`], ownIndex)
    await lendUntracked(root, copy, folder)
    const succeeds = (...args: string[]): Promise<boolean> =>
      git(root, args).then(
        () => true,
        () => false,
      )
    return await work({
      root,
      copy,
      has: async (path) =>
        (await succeeds('cat-file', '-e', `${commit}:${path.split(sep).join('/')}`)) && existsSync(join(copy, path)),
      isIgnored: (path) => succeeds('check-ignore', '--quiet', '--', path),
    })
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}

export function isInstalled(path: string): boolean {
  return path.split(sep).includes(MODULES)
}

async function git(cwd: string, args: string[], env = {}): Promise<string> {
  try {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: Number.POSITIVE_INFINITY }
    return (await promisify(execFile)('git', args, options)).stdout
  } catch (error) {
    const { code, stderr = '' } = error as { code?: unknown; stderr?: string }
    const reason = code === 'ENOENT' ? 'git is not installed' : stderr.trim().replace(/^fatal: /, '')
    throw new SeedkeepError('INVALID_REQUEST', `--base needs a git repository that can be read: ${reason}`)
  }
}

async function commitOf(root: string, ref: string): Promise<string> {
  try {
    // Two steps, since what follows a ref such as `:/fix` would be read as a part of it.
    const object = (await git(root, ['rev-parse', '--verify', '--end-of-options', ref])).trim()
    if (/^[\da-f]+$/.test(object)) return (await git(root, ['rev-parse', '--verify', `${object}^{commit}`])).trim()
  } catch {
    // Git's own words for it don't say what to do.
  }
  const isShallow = (await git(root, ['rev-parse', '--is-shallow-repository'])).trim() === 'true'
  const hint = isShallow
    ? 'This is a shallow clone, which may lack it. Fetch it first; in GitHub Actions, give actions/checkout a greater fetch-depth, or 0.'
    : 'Name a branch, a tag or a commit. A branch of the remote needs `git fetch`, and goes by a name like origin/main.'
  throw new SeedkeepError('INVALID_REQUEST', `--base: git knows no commit ${quoted(ref)}. ${hint}`)
}

/** No commit has the installed modules or generated code that a package may import, so the copy links to today's. */
async function lendUntracked(root: string, copy: string, folder: string): Promise<void> {
  const ignored = await git(root, ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'])
  const modules = foldersUp(folder).map((above) => join(above, MODULES))
  const paths = [...ignored.split('\0').filter(Boolean), ...modules.map((path) => relative(root, path))]
  for (const path of paths) {
    const [source, link] = [join(root, path).replace(/[\\/]$/, ''), join(copy, path).replace(/[\\/]$/, '')]
    const parent = await realpath(dirname(link)).catch(() => undefined)
    if (!parent || !isInside(copy, parent) || !existsSync(source) || existsSync(link)) continue
    if (basename(source) === MODULES) await lendModules(source, link, root, copy)
    else await linkTo(source, link)
  }
  const outer = modules.find((path) => !isInside(root, path) && existsSync(path))
  if (outer) await linkTo(outer, join(dirname(copy), MODULES))
}

/** A workspace's package is installed as a link into the work tree. In the copy it leads to the commit's version. */
async function lendModules(source: string, target: string, root: string, copy: string): Promise<void> {
  await mkdir(target)
  for (const name of await readdir(source)) {
    const real = await realpath(join(source, name)).catch(() => undefined)
    if (!real) continue
    const own = relative(root, real)
    const isWorkspace = isInside(root, real) && !isInstalled(own) && existsSync(join(copy, own))
    if (name.startsWith('@')) await lendModules(real, join(target, name), root, copy)
    else await linkTo(isWorkspace ? join(copy, own) : real, join(target, name))
  }
}

/** What cannot be linked, as a file on Windows, is missed only if the package needs it, and then loading says so. */
function linkTo(source: string, link: string): Promise<void> {
  return symlink(source, link, 'junction').catch(() => undefined)
}

function foldersUp(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...foldersUp(dirname(folder))]
}
