import { getOrAdd } from '../collections.js'
import { SeedkeepError } from '../errors/error.js'

const FAILURES_ALLOWED = 10
export const WINDOW_SECONDS = 60

/** Turns an address away once it has guessed wrong too often. Each process counts for itself. */
export class Attempts {
  /** By address, the oldest first. */
  readonly #failures = new Map<string, { since: number; guesses: Set<unknown> }>()

  assertAllowed(address: string): void {
    for (const [known, { since }] of this.#failures) {
      if (Date.now() - since < WINDOW_SECONDS * 1000) break
      this.#failures.delete(known)
    }
    if ((this.#failures.get(address)?.guesses.size ?? 0) >= FAILURES_ALLOWED)
      throw new SeedkeepError('RATE_LIMITED', 'Too many wrong tokens have come from this address. Wait a minute.')
  }

  /** The same `guess` counts once, so that a client with an outdated token locks nobody out. */
  fail(address: string, guess: unknown): void {
    getOrAdd(this.#failures, address, () => ({ since: Date.now(), guesses: new Set() })).guesses.add(guess)
  }
}
