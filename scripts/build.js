import { execFileSync } from 'node:child_process'
import { chmodSync, rmSync, writeFileSync } from 'node:fs'
import { bundle } from './bundle.js'

rmSync('dist', { recursive: true, force: true })
try {
  execFileSync('tsc', { stdio: 'inherit', shell: process.platform === 'win32' })
} catch {
  process.exit(1)
}
await bundle()
chmodSync('dist/cli/main.js', 0o755)

const { packageJsonSchema } = await import('../dist/package/json-schema.js')
writeFileSync('dist/package.schema.json', `${JSON.stringify(packageJsonSchema(), null, 2)}\n`)
