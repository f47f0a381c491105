import type { Query } from './query.js'

/** How many savepoints each transaction has open. On MySQL a second one of the same name would replace the first. */
const depths = new WeakMap<Query, number>()

/** Runs `work` so that its failure undoes only its own writes. */
export async function underSavepoint<T>({ query }: { query: Query }, work: () => Promise<T>): Promise<T> {
  const depth = depths.get(query) ?? 0
  const savepoint = `savepoint seedkeep_${depth}`
  await query(savepoint)
  depths.set(query, depth + 1)
  try {
    const result = await work()
    await query(`release ${savepoint}`)
    return result
  } catch (error) {
    // The first failure is the one to report, even if it took the whole transaction with it.
    await query(`rollback to ${savepoint}`)
      .then(() => query(`release ${savepoint}`))
      .catch(() => undefined)
    throw error
  } finally {
    depths.set(query, depth)
  }
}
