/** As many as a pool of `pg` has by default. */
const MOST_AT_ONCE = 10

/** How to open and close a connection to one database. Those with the same `key` can stand in for each other. */
export interface Opener<T> {
  key: string
  open(): T | Promise<T>
  close(connection: T): unknown
}

export interface Loan<T> {
  connection: T
  giveBack(): void
}

interface Idle {
  key: string
  connection: unknown
  close(): unknown
}

/**
 * The connections and files that many sites share, each lent for one transaction. An idle one is closed before another
 * is opened past the limit, so their number does not grow with the sites.
 */
export class Connections {
  /** The longest idle first. */
  readonly #idle: Idle[] = []
  readonly #waiting: (() => void)[] = []
  /** The `concurrency` of each call that is running. */
  readonly #widths: number[] = []
  #lent = 0

  /** Keeps to `width` connections while `work` runs, unless another call needs more. */
  async within<T>(width: number, work: () => Promise<T>): Promise<T> {
    this.#widths.push(width)
    return work().finally(() => this.#widths.splice(this.#widths.indexOf(width), 1))
  }

  async borrow<T>({ key, open, close }: Opener<T>): Promise<Loan<T>> {
    if (this.#lent < Math.max(MOST_AT_ONCE, ...this.#widths)) this.#lent++
    else await new Promise<void>((resolve) => this.#waiting.push(resolve))
    try {
      const at = this.#idle.findLastIndex((idle) => idle.key === key)
      const [found] = at < 0 ? [] : this.#idle.splice(at, 1)
      const limit = this.#widths.length > 0 ? Math.max(...this.#widths) : MOST_AT_ONCE
      await closeAll(this.#idle.splice(0, this.#idle.length + this.#lent - limit))
      const connection = found ? (found.connection as T) : await open()
      const giveBack = (): void => {
        this.#idle.push({ key, connection, close: () => close(connection) })
        this.#passOn()
      }
      return { connection, giveBack }
    } catch (error) {
      this.#passOn()
      throw error
    }
  }

  /** Closes those that are idle. */
  close(): Promise<void> {
    return closeAll(this.#idle.splice(0))
  }

  #passOn(): void {
    const next = this.#waiting.shift()
    if (next) next()
    else this.#lent--
  }
}

/** Nothing is lost if an idle connection fails to close. */
async function closeAll(idle: readonly Idle[]): Promise<void> {
  await Promise.allSettled(idle.map(async ({ close }) => close()))
}

/** A connection from a pool that is itself on loan, and goes back with it. */
export async function throughLoan<Pool, C extends { release(isBroken: boolean): unknown }>(
  connections: Connections,
  opener: Opener<Pool>,
  connect: (pool: Pool) => Promise<C>,
): Promise<C> {
  const { connection: pool, giveBack } = await connections.borrow(opener)
  const connection = await connect(pool).catch((error: unknown) => {
    giveBack()
    throw error
  })
  const release = (isBroken: boolean): void => {
    connection.release(isBroken)
    giveBack()
  }
  return { ...connection, release }
}
