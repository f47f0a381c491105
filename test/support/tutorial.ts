import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'

// This file imports only Node's own modules, so that it also runs outside the suite.

const ROOT = resolve(import.meta.dirname, '../..')

/**
 * Follows docs/tutorial.md in a folder, and throws at the first step that goes otherwise than it says. Gives the commands.
 *
 * A `js` or `ts` block is the file that its first line names. Each line of an `sh` block is run. A `text` block is what the
 * `sh` block before it prints, with `…` for any text. Only `npm install` is not run: the folder's own Seedkeep and
 * better-sqlite3 are used, or if it has none, links to this clone's.
 */
export function followTutorial(folder: string): string[] {
  const page = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8')
  const commands: string[] = []
  let printed = ''
  for (const [, language, block] of page.matchAll(/^```(.*?)\n(.*?)^```/gms)) {
    if (language === 'sh') {
      const lines = block.trim().split('\n')
      printed = lines.map((line) => (line.startsWith('npm install ') ? link(folder) : run(folder, line))).join('')
      commands.push(...lines)
    } else if (language === 'text') compare(printed, block)
    else save(folder, block)
  }
  return commands
}

function save(folder: string, code: string): void {
  const name = /^\/\/ (\S+)\n/.exec(code)?.[1]
  if (!name) throw new Error(`The tutorial does not say which file this is:\n${code}`)
  writeFileSync(join(folder, name), code)
}

function link(folder: string): string {
  const modules = join(folder, 'node_modules')
  if (existsSync(join(modules, 'seedkeep'))) return ''
  mkdirSync(join(modules, '.bin'), { recursive: true })
  symlinkSync(ROOT, join(modules, 'seedkeep'))
  symlinkSync(join(ROOT, 'node_modules/better-sqlite3'), join(modules, 'better-sqlite3'))
  symlinkSync('../seedkeep/dist/cli/main.js', join(modules, '.bin/seedkeep'))
  return ''
}

/** A reader's shell, with this process's Node: nothing that `npm test` sets, and no way for npx to download a package. */
const SHELL_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_|DATABASE_URL)/i.test(name))),
  PATH: [dirname(process.execPath), process.env.PATH].join(delimiter),
  npm_config_offline: 'true',
  npm_config_yes: 'false',
  npm_config_update_notifier: 'false',
}

function run(folder: string, command: string): string {
  const options = { cwd: folder, env: SHELL_ENV, shell: true, encoding: 'utf8', timeout: 50_000 } as const
  const { status, stdout, stderr } = spawnSync(command, options)
  if (status !== 0 || /^warning:/m.test(stderr)) throw new Error(`${command} ended with ${status}:\n${stdout}${stderr}`)
  return stdout
}

function compare(printed: string, shown: string): void {
  const parts = shown.split('…').map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
  if (!new RegExp(`^${parts.join('.*')}$`, 's').test(printed))
    throw new Error(`The tutorial shows:\n${shown}\nbut its commands print:\n${printed}`)
}
