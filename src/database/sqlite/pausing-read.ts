import type { Query } from '../dialect.js'
import { SnapshotLost } from '../failure.js'
import { whenFree } from '../waiting.js'
import { locked, type SqliteClient, type SqliteTransaction, tryBegin, unlessBusy } from './client.js'

/** How long a read holds the event loop before `pause` lets the app run. */
const LONGEST_READ_MS = 50

/** A long read as a series of transactions, between which the app runs. To its user it looks like one. */
export class PausingRead implements SqliteTransaction {
  #current: SqliteTransaction
  /** When `#current` began. Undefined once a pause has ended it. */
  #openSince: number | undefined = performance.now()

  constructor(
    first: SqliteTransaction,
    readonly client: SqliteClient,
    readonly timeoutMs: number,
  ) {
    this.#current = first
  }

  readonly query: Query = (sql, params) => this.#current.query(sql, params)

  /** See `Connection.pause`. */
  readonly pause = async (): Promise<boolean> => {
    if (this.#openSince === undefined || performance.now() - this.#openSince < LONGEST_READ_MS) return false
    const before = await schemaVersion(this.query)
    this.#openSince = undefined
    await this.#current.commit().finally(this.#current.end)
    if ((await whenFree(() => this.#resume(), this.timeoutMs, locked)) !== before) throw new SnapshotLost()
    return true
  }

  commit(): Promise<unknown> {
    return this.#current.commit()
  }

  async end(): Promise<void> {
    if (this.#openSince !== undefined) await this.#current.end()
  }

  /** Begins the next transaction, and gives the schema's version in it. Undefined while the database is busy. */
  async #resume(): Promise<unknown> {
    const next = await tryBegin(this.client, 'read')
    if (!next) return undefined
    this.#current = next
    this.#openSince = performance.now()
    // A read takes its lock only with its first statement, and a writer that was waiting may have it by now.
    const version = await unlessBusy(schemaVersion(this.query))
    if (version === undefined) {
      this.#openSince = undefined
      await next.end()
    }
    return version
  }
}

async function schemaVersion(query: Query): Promise<unknown> {
  return (await query('pragma schema_version'))[0]?.schema_version
}
