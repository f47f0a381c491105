import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { build } from 'esbuild'

// Node takes far longer over many small files than over a few large ones, and an app pays for that at each start.

/**
 * The libraries that every start loads are inlined, and Node loads the others when they are needed. An inlined library
 * belongs in `devDependencies`. These are in `dependencies` only because the declaration files name their types.
 */
const INLINED_DEPENDENCIES = ['@marcbachmann/cel-js', 'kysely', 'lossless-json', 'zod']

const ENTRY_POINTS = [
  ...[
    'index',
    'adapters',
    'fleet/index',
    'server/index',
    'cli/main',
    'cli/run',
    'cli/program',
    'package/json-schema',
  ].map((name) => ({ in: `./src/${name}.ts`, out: name })),
  // It is looked for beside the code that starts it, which is in a chunk.
  { in: 'src/package/files/load-worker.ts', out: 'load-worker' },
]

/** A chunk is made for each set of entry points that share a file. If all of them import the whole library, it is one. */
const oneCore = {
  name: 'one-core',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
      const isEntry = kind === 'dynamic-import' || (kind === 'entry-point' && !path.includes('/cli/'))
      return isEntry ? { path: relative('.', resolve(resolveDir, path)), namespace: 'entry' } : undefined
    })
    onLoad({ filter: /./, namespace: 'entry' }, ({ path }) => ({
      contents: `import './src/index.js'; export * from ${JSON.stringify(`./${path}`)}`,
      resolveDir: '.',
    }))
  },
}

export async function bundle() {
  const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
  const libraries = Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })
  const { metafile } = await build({
    entryPoints: ENTRY_POINTS,
    outdir: 'dist',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    external: libraries.filter((name) => !INLINED_DEPENDENCIES.includes(name)),
    plugins: [oneCore],
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    metafile: true,
  })
  writeFileSync('dist/LICENSES.txt', licensesOf(Object.keys(metafile.inputs)))
}

function licensesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []))
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
    const file = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file))
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8').trim() : ''}`
  })
  return `This folder holds code of these libraries.\n\n${notices.join('\n\n\n')}\n`
}
