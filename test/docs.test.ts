import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { commands } from './support/commands.js'
import { expect, node, once, ROOT } from './support/suite.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, code]) => code)
const firstBlock = (page, language) => blocks(page, language)[0]
const PAGES = [
  'README.md',
  'ARCHITECTURE.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]

once("the README's example prints what its last comment says", async ({ file, folder }) => {
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(ROOT, join(folder, 'node_modules/seedkeep'))
  symlinkSync(join(ROOT, 'node_modules/better-sqlite3'), join(folder, 'node_modules/better-sqlite3'))
  const code = firstBlock('README.md', 'js')
  expect(await node([file('example.mjs', code)], { cwd: folder })).toMatchObject({
    stdout: code.split('// ').at(-1),
    stderr: '',
    status: 0,
  })
})

once("the guide's declared objects install", async ({ site }) => {
  expect((await site.apply(JSON.parse(firstBlock('docs/guides/declared-objects.md', 'json')))).totals.inserted).toBe(2)
})

once("the guide's typed package installs", async ({ cli, file }) => {
  expect(
    (await cli('apply', file('seeds.ts', firstBlock('docs/guides/authoring.md', 'ts')), '--json')).json().totals
      .inserted,
  ).toBe(1)
})

once('every code is documented', () => {
  const codes = [...read('src/errors/problem.ts').matchAll(/\| '([A-Z_]+)'/g)].map(([, code]) => code)
  expect(codes.length).toBeGreaterThan(20)
  expect(codes.filter((code) => !read('docs/reference/errors.md').includes(`\`${code}\``))).toEqual([])
})

/** What the examples take to be the app's own. */
const APP = `declare const site: import('seedkeep').Site, pkg: import('seedkeep').Package, pool: import('pg').Pool
declare const db: import('drizzle-orm/node-postgres').NodePgDatabase, email: string, title: string
declare const prisma: { $transaction<T>(work: (tx: PrismaTx) => Promise<T>, options?: { timeout: number }): Promise<T> }
type PrismaTx = { $queryRawUnsafe(sql: string): Promise<unknown>; workspace: { create(args: object): Promise<{ id: string }> } }
declare const cache: { clear(tenant: string | null, objects: string[]): void }
declare function alertSomeone(error: unknown): void
declare function currentUser(request: Request): Promise<{ isStaff: boolean; email: string } | null>`

once('every TypeScript example compiles', async ({ file, folder }) => {
  for (const [at, code] of PAGES.flatMap((page) => blocks(page, 'ts')).entries()) {
    const name = /^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? 'example.ts'
    // Several pages have a seedkeep.config.ts.
    for (const path of [name, name.replace(/\.ts$/, `-${at}.ts`)]) file(path, `${code}export {}`)
  }
  cpSync(join(ROOT, 'examples/drizzle-app/schema.ts'), join(folder, 'schema.ts'))
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'))
  file('app.d.ts', APP)
  file('generated/client.d.ts', 'export namespace Prisma { type RoleCreateManyInput = Record<string, string> }')
  file('seeds.json', {})
  file('package.json', { type: 'module' })
  const built = ['index.d.ts', '*/index.d.ts', '*.d.ts'].map((path) => join(ROOT, 'dist', path))
  file('tsconfig.json', {
    extends: join(ROOT, 'test/types/tsconfig.json'),
    compilerOptions: { paths: { seedkeep: built.slice(0, 1), 'seedkeep/*': built.slice(1) } },
    include: ['.'],
  })
  expect(await node([join(ROOT, 'node_modules/typescript/bin/tsc'), '-p', folder])).toMatchObject({
    stdout: '',
    status: 0,
  })
})

once('every command line in the docs and the help is one that the CLI takes', () => {
  const help = commands().map(({ command }) => {
    let text = ''
    command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp()
    return text.split('Example:')[1]
  })
  const scripts = [...PAGES.flatMap((page) => blocks(page, 'sh')), ...help]
  const lines = scripts.flatMap((script) =>
    [...script.matchAll(/(?:^| )(?<!install )seedkeep ([^#\n]+)/gm)].map(([, line]) => line.trim()),
  )
  expect(lines.length).toBeGreaterThan(60)
  for (const line of lines) {
    const all = commands()
    for (const { command } of all) if (command.commands.length === 0) command.action(() => undefined)
    expect(() => all[0].command.parse(line.split(/ +/), { from: 'user' }), line).not.toThrow()
  }
})

once('every link leads to a file, and to a heading in it', () => {
  const anchors = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, target, anchor]) => {
      const path = target ? join(dirname(page), target) : page
      return existsSync(join(ROOT, path)) && (!anchor || anchors(path).includes(anchor)) ? [] : `${page} ${link}`
    }),
  )
  expect(broken).toEqual([])
})

once('the index lists every page', () => {
  const index = read('docs/README.md')
  const pages = PAGES.filter((page) => page.startsWith('docs/')).map((page) => page.slice('docs/'.length))
  expect(pages.filter((page) => !index.includes(`](${page})`))).toEqual(['README.md'])
})

once('every page that the code names is there', () => {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((name) => name.endsWith('.ts'))
  const named = sources.flatMap((name) => read(`src/${name}`).match(/docs\/[\w/.-]+\.md/g) ?? [])
  expect(named.filter((page) => !PAGES.includes(page))).toEqual([])
})
