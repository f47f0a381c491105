import { defineConfig } from 'vitest/config'

// A describe block may hold only tests for the other database, and so none for this one.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, passWithNoTests: true } as const
const suite = ['test/**/*.test.ts']

export default defineConfig({
  test: {
    globalSetup: 'test/support/postgres-server.ts',
    silent: 'passed-only',

    maxWorkers: '100%',
    projects: [
      { test: { ...shared, name: 'unit', include: ['src/**/*.test.ts'] } },
      { test: { ...shared, name: 'sqlite', include: suite, isolate: false, env: { SEEDKEEP_TEST_DIALECT: 'sqlite' } } },
      {
        test: {
          ...shared,
          name: 'postgres',
          include: suite,
          isolate: false,
          env: { SEEDKEEP_TEST_DIALECT: 'postgres' },
        },
      },
    ],
  },
})
