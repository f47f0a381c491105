import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { loadPackage } from 'seedkeep'
import { statuses } from './support/packages.js'
import { CLI, codes, describe, expect, it, node, once, ROOT } from './support/suite.js'

const moduleOf = (imports, name) =>
  `${imports}\nexport default { manifest: { id: 'app', version: '1' }, data: [{ object: 't', records: [{ name: ${name} }] }] }`
const nameIn = async (path) => (await loadPackage(path)).data[0].records[0].name

describe('a module', () => {
  once.for(['seeds/index.ts', 'seeds/index.mjs'])("imports through tsconfig's paths: %s", async (name, { file }) => {
    file('base.json', '{ /* shared */ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }')
    file('tsconfig.json', { extends: './base.json' })
    file('src/names.ts', "export const open: string = 'Open'")
    expect(await nameIn(file(name, moduleOf("import { open } from '@/names'", 'open')))).toBe('Open')
  })

  once('gets an installed package, where the paths lead to its types', async ({ file }) => {
    file('tsconfig.json', { compilerOptions: { paths: { names: ['./types/names.d.ts'] } } })
    file('types/names.d.ts', 'export declare const open: string')
    file('node_modules/names/index.js', "exports.open = 'Open'")
    expect(await nameIn(file('seeds.ts', moduleOf("import { open } from 'names'", 'open')))).toBe('Open')
  })

  once('loads beside a tsconfig.json that cannot be read', async ({ file }) => {
    file('tsconfig.json', { extends: '@not/installed' })
    expect(await nameIn(file('seeds.ts', moduleOf('', "'Open'")))).toBe('Open')
  })

  once('gives its new content once it, or what it imports, has changed', async ({ file }) => {
    file('names.mjs', "export const word = 'a'")
    const path = file('seeds.mjs', moduleOf("import { word } from './names.mjs'", 'word + 1'))
    const program = `import { writeFileSync, readFileSync } from 'node:fs'
      import { loadPackage } from 'seedkeep'
      const [path, names] = process.argv.slice(1)
      const show = async () => console.log((await loadPackage(path)).data[0].records[0].name)
      await show()
      writeFileSync(names, "export const word = 'b'")
      writeFileSync(path, readFileSync(path, 'utf8').replace('+ 1', '+ 2'))
      await show()`
    const run = await node(['--input-type=module', '-e', program, path, join(path, '../names.mjs')], { cwd: ROOT })
    expect(run).toMatchObject({ stdout: 'a1\nb2\n', stderr: '' })
  })

  once('that is not UTF-8 gets a warning', async ({ file, site }) => {
    const source = `export default ${JSON.stringify(statuses({ Café: {} }))}`
    const { warnings } = await site.apply(file('seeds.mjs', Buffer.from(source, 'latin1')))
    expect(codes(warnings)).toEqual(['ENCODING_ASSUMED'])
  })
})

describe('the CLI', () => {
  once('warns of settings that are not UTF-8', async ({ cli, file }) => {
    file('seedkeep.config.json', Buffer.from('{ "database": "café.db" }', 'latin1'))
    expect((await cli('status')).stderr).toMatch(/seedkeep\.config\.json:1 .*not UTF-8/)
  })

  it('names its database beside the JSON', async ({ cli, db, file }) => {
    const run = await cli('apply', file('seeds.json', statuses({ Open: {} })), '--json')
    expect(run.json().ok).toBe(true)
    expect(run.stderr).toMatch(/^database: \S+\n$/)
    expect(run.stderr).toContain(db.url.split('?')[0].split('/').at(-1))
  })

  once('says that it does not read .env, and reads it with --env-file', async ({ file, folder }) => {
    const run = (...args) => node([CLI, ...args], { cwd: folder })
    file('.env', '\ufeffDATABASE_URL="app.db" # mine\r\n')
    file('seeds.json', statuses({ Open: {} }))
    const [without, given] = await Promise.all([
      run('plan', 'seeds.json'),
      run('apply', 'seeds.json', '--env-file', '.env'),
    ])
    expect(without.stderr).toMatch(/^warning: \.env sets DATABASE_URL.*--env-file \.env\ndatabase: .*seedkeep\.db\n$/)
    expect(given).toMatchObject({ status: 0, stderr: expect.stringMatching(/^database: .*app\.db\n$/) })
    expect(['app.db', 'seedkeep.db'].map((name) => existsSync(join(folder, name)))).toEqual([true, false])
  })

  once('puts the environment before an --env-file, whose variables the settings see', async ({ cli, file, db }) => {
    file('one.env', 'DATABASE_URL=other.db\nSEEDS=one.json')
    file('two.env', 'SEEDS=two.json')
    file('two.json', statuses({ Open: {} }))
    file('seedkeep.config.mjs', 'export default { packages: [process.env.SEEDS] }')
    expect(await cli('apply', '--env-file', 'one.env', '--env-file=two.env')).toMatchObject({
      status: 0,
      stderr: `database: ${db.url}\n`,
    })
    expect((await cli('status', '--env-file', 'lost.env')).stderr).toMatch(/lost\.env {2}there is no such file/)
  })
})
