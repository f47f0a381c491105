import type { Session } from './dialect.js'

/** Runs `work` so that its failure undoes only its own writes. */
export async function underSavepoint<T>({ query }: Pick<Session, 'query'>, work: () => Promise<T>): Promise<T> {
  await query('savepoint seedkeep')
  try {
    const result = await work()
    await query('release savepoint seedkeep')
    return result
  } catch (error) {
    // The first failure is the one to report, even if it took the whole transaction with it.
    await query('rollback to savepoint seedkeep')
      .then(() => query('release savepoint seedkeep'))
      .catch(() => undefined)
    throw error
  }
}
