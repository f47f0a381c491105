const SIGNALS = ['SIGINT', 'SIGTERM'] as const

/** Turns the first Ctrl-C or SIGTERM into `signal`. A second one ends the process, as does any before `arm`. */
export class Interrupt {
  readonly #controller = new AbortController()
  readonly signal: AbortSignal = this.#controller.signal

  readonly #abort = (): void => {
    this.release()
    this.#controller.abort()
  }

  arm(): this {
    for (const name of SIGNALS)
      if (!this.signal.aborted && !process.listeners(name).includes(this.#abort)) process.on(name, this.#abort)
    return this
  }

  release(): void {
    for (const name of SIGNALS) process.off(name, this.#abort)
  }
}
