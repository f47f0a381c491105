/**
 * jsonc-parser's scanner on its own. The package's main file finds its parts through a `require` that esbuild cannot
 * follow, and so fails in an app's bundle. This path is no promise of theirs, which is why the version is pinned.
 */
declare module 'jsonc-parser/lib/umd/impl/scanner.js' {
  export { createScanner } from 'jsonc-parser'
}
