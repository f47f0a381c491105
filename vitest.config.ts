import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'

/** The wide model takes longest, above all in the soak and on SQLite, so it starts first. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const length = ({ moduleId, project }) =>
      !moduleId.includes('/wide-model') ? 0 : project.name === 'sqlite' ? 2 : 1
    return (await super.sort(files)).toSorted((one, other) => length(other) - length(one))
  }
}

// A describe block may hold only tests for another database, and so none for this one.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, passWithNoTests: true } as const
// The suite imports the built package, which Node loads as it is.
const suite = (name: string, mode: string) => ({
  test: {
    ...shared,
    name,
    include: ['test/**/*.test.ts'],
    isolate: false,
    // The servers run only short tests, in which optimizing the code costs more than it saves.
    execArgv: mode === 'soak' || name === 'sqlite' ? [] : ['--no-opt'],
    server: { deps: { external: [/\/dist\//] } },
    env: { SEEDKEEP_TEST_DIALECT: name, SEEDKEEP_TEST_MODE: mode },
  },
})

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: ['test/support/postgres-server.ts', 'test/support/mysql-server.ts'],
    silent: mode === 'soak' ? false : 'passed-only',
    // One more than the cores, since some tests only wait.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...shared, name: 'unit', isolate: false, include: ['src/**/*.test.ts'] } },
      suite('sqlite', mode),
      suite('postgres', mode),
      suite('mysql', mode),
    ],
  },
}))
