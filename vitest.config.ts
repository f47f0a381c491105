import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

// A describe block may hold only tests for another database, and so none for this one.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, passWithNoTests: true } as const
// The suite imports the built package, which Node loads as it is.
const suite = (name: string, mode: string) => ({
  test: {
    ...shared,
    name,
    include: ['test/**/*.test.ts'],
    isolate: false,
    server: { deps: { external: [/\/dist\//] } },
    env: { SEEDKEEP_TEST_DIALECT: name, SEEDKEEP_TEST_MODE: mode },
  },
})

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: ['test/support/postgres-server.ts', 'test/support/mysql-server.ts'],
    silent: mode === 'soak' ? false : 'passed-only',
    maxWorkers: availableParallelism(),
    projects: [
      { test: { ...shared, name: 'unit', isolate: false, include: ['src/**/*.test.ts'] } },
      suite('sqlite', mode),
      suite('postgres', mode),
      suite('mysql', mode),
    ],
  },
}))
