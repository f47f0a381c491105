import { count, figure } from '../../errors/wording.js'
import type { Progress } from '../../operations/options.js'
import { printError } from './terminal.js'

const BAR_WIDTH = 30
/** Work that is over sooner than this shows no progress. */
const QUIET_MS = 1000
const LINE_EVERY_MS = 5000

/** On stderr: a bar on a terminal, and otherwise a line every few seconds. */
export class ProgressMeter {
  #due = Date.now() + QUIET_MS
  #isDrawn = false

  constructor(readonly unit = 'tenant') {}

  show({ done, total }: Progress, note = ''): void {
    if (Date.now() < this.#due) return
    const text = `${figure(done)} of ${count(total, this.unit)} (${Math.floor((100 * done) / total)}%)${note}`
    if (process.stderr.isTTY) {
      const bar = '█'.repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '░')
      process.stderr.write(`\r${`${bar} ${text}`.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`)
      this.#isDrawn = true
    } else {
      printError(text)
      this.#due = Date.now() + LINE_EVERY_MS
    }
  }

  clear(): void {
    if (this.#isDrawn) process.stderr.write('\r\x1b[K')
    this.#isDrawn = false
  }
}
