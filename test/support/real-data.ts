import { existsSync } from 'node:fs'
import { resolve } from 'node:path'

/** Real packages and databases that are not part of this repository. Their tests are skipped where they are absent. */
export const REAL_DATA = process.env.SEEDKEEP_TEST_DATA ?? resolve(import.meta.dirname, '../../../shared/data')
export const hasRealData = existsSync(REAL_DATA)
