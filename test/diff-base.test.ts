import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { dataset, seeds, statuses } from './support/packages.js'
import { describe, expect, once } from './support/suite.js'

function repository(folder) {
  const settings = ['user.name=Ann', 'user.email=ann@example.com', 'commit.gpgSign=false'].flatMap((one) => ['-c', one])
  const git = (...args) => execFileSync('git', [...settings, ...args], { cwd: folder, encoding: 'utf8', stdio: 'pipe' })
  git('init', '--initial-branch=main')
  const commit = () => {
    git('add', '--all')
    git('commit', '--allow-empty', '--message=Change')
  }
  return { git, commit }
}

describe('diff --base', () => {
  once('reads a typed package with the imports and record files of then', async ({ cli, file, folder }) => {
    const { git, commit } = repository(folder)
    file('.gitignore', 'node_modules\ngenerated')
    file('seedkeep.config.json', { packages: ['seeds/index.ts'] })
    file('node_modules/installed/index.js', 'exports.id = "app"')
    file('generated/version.ts', 'export const version: string = "1.0.0"')
    mkdirSync(join(folder, 'node_modules/@app'))
    symlinkSync(join(folder, 'packages/colors'), join(folder, 'node_modules/@app/colors'))
    file(
      'seeds/index.ts',
      `import { color } from '@app/colors'
      import { id } from 'installed'
      import { version } from '../generated/version'
      import { label } from './label'
      const data = [{ object: 'role', records: [{ name: 'Admin', color, label }] }, { object: 'tag', file: 'tags.csv' }]
      export default { manifest: { id, version }, data }`,
    )
    const write = (word) => {
      file('packages/colors/index.js', `exports.color = "${word}"`)
      file('seeds/label.ts', `export const label: string = "${word}"`)
      file('seeds/tags.csv', `name,note\nA,${word}\n`)
    }
    write('old')
    commit()
    write('new')
    git('add', 'seeds/label.ts')
    const state = () => [git('status', '--porcelain'), readFileSync(join(folder, '.git/index'))]
    const before = state()

    const { status, stdout, stderr } = await cli('diff', '--base', 'main', '--check')
    expect([status, stdout.match(/\w+(?=: "old" → "new")/g)]).toEqual([2, ['color', 'label', 'note']])
    expect(stderr).toMatch(/^warning: generated\/version\.ts is not taken from main.*\n$/)
    expect([readFileSync(join(folder, '.git/index')), git('status', '--porcelain')]).toEqual(before.reverse())
  })

  once('takes a package that is new, or has moved', async ({ cli, file, folder }) => {
    const { commit } = repository(folder)
    file('old.json', statuses({ Open: {} }))
    commit()
    renameSync(join(folder, 'old.json'), join(folder, 'new.json'))
    expect((await cli('diff', '--base', 'HEAD', 'new.json')).stdout).toContain('app 1.0.0, new since HEAD: 2 changes')
    expect((await cli('diff', '--base', 'HEAD', 'old.json', 'new.json')).stdout).toContain('no changes')
  })

  once('hides what the settings of then called secret', async ({ cli, file, folder }) => {
    const { commit } = repository(folder)
    file('seedkeep.config.json', { tables: { key: { secret: ['token'] } } })
    file('seeds.json', seeds(dataset('key', { Main: { token: 'hush' } })))
    commit()
    file('seedkeep.config.json', {})
    file('seeds.json', seeds(dataset('key', { Main: {} })))
    expect((await cli('diff', '--base', 'HEAD', 'seeds.json')).stdout).toContain('no changes')
  })

  once('says what is wrong, and what to do', async ({ cli, file, folder }) => {
    const error = async (...args) => {
      const { status, stderr } = await cli('diff', ...args)
      expect(status).toBe(1)
      return stderr
    }
    const { git, commit } = repository(folder)
    file('.gitignore', 'built.json\nshallow')
    file('seeds.json', '{')
    commit()
    for (const name of ['seeds.json', 'built.json']) file(name, statuses({}))
    commit()
    git('clone', '--depth=1', `file://${folder}`, 'shallow')
    expect(await error('seeds.json')).toContain('Name the old and the new version, or give --base')
    expect(await error('--base', 'mian', 'seeds.json')).toContain('git knows no commit "mian"')
    expect(await error('--base', 'HEAD~1', 'shallow/seeds.json')).toMatch(/shallow clone.*fetch-depth/)
    expect(await error('--base', 'HEAD~1', 'seeds.json')).toMatch(/At HEAD~1: .*\nHEAD~1:seeds\.json/)
    expect(await error('--base', 'HEAD', 'built.json')).toContain('git ignores built.json')
  })
})
