import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, node, once, ROOT } from './support/suite.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const firstBlock = (path, language) => new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(read(path))[1]

once("the README's example runs", async ({ file, folder }) => {
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(ROOT, join(folder, 'node_modules/seedkeep'))
  expect((await node([file('example.mjs', firstBlock('README.md', 'ts'))], { cwd: folder })).stdout).toMatch(
    /^[\da-f-]{36}\n$/,
  )
})

once("the guide's declared objects install", async ({ site }) => {
  expect((await site.apply(JSON.parse(firstBlock('docs/declared-objects.md', 'json')))).totals.inserted).toBe(2)
})

once("the guide's typed package installs", async ({ cli, file }) => {
  expect(
    (await cli('apply', file('seeds.ts', firstBlock('docs/authoring.md', 'ts')), '--json')).json().totals.inserted,
  ).toBe(1)
})

once('every code is documented', () => {
  const codes = [...read('src/errors/problem.ts').matchAll(/\| '([A-Z_]+)'/g)].map(([, code]) => code)
  expect(codes.length).toBeGreaterThan(20)
  expect(codes.filter((code) => !read('docs/errors.md').includes(`\`${code}\``))).toEqual([])
})
