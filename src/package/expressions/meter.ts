import { createContext, Script } from 'node:vm'
import { type ASTNode, type Environment, Optional } from '@marcbachmann/cel-js'
import { figure } from '../../errors/wording.js'
import { CHARACTERS_PER_STEP, LIMITS } from '../limits.js'
import { TOO_MANY_STEPS, TooCostly } from './failure.js'
import { CHARGE } from './instrument.js'

/** Counts the steps of an instrumented expression, and stops it at the limit. */
export class Meter {
  #steps = 0

  constructor(environment: Environment) {
    const macro = ({ args }: { args: [ASTNode, ASTNode?] }): object => this.#macro(...args)
    environment.registerFunction(`${CHARGE}(ast): dyn`, macro).registerFunction(`${CHARGE}(ast, ast): dyn`, macro)
  }

  /** Throws `TooCostly` past a limit, also where `||` or `exists` has swallowed that. */
  measure(evaluate: () => unknown, maySpin: boolean): unknown {
    this.#steps = 0
    try {
      return maySpin ? withinTime(evaluate) : evaluate()
    } finally {
      this.#spend(0)
    }
  }

  #macro(node: ASTNode, other: ASTNode | undefined): object {
    return {
      async: false,
      typeCheck(checker: { check(node: ASTNode, scope: unknown): unknown }, _: unknown, scope: unknown): unknown {
        if (other) checker.check(other, scope)
        return checker.check(node, scope)
      },
      evaluate: (evaluator: { run(node: ASTNode, scope: unknown): unknown }, _: unknown, scope: unknown): unknown => {
        this.#spend(0)
        const value = evaluator.run(node, scope)
        this.#spendOn(value)
        if (other) this.#spend((lengthOf(value) * lengthOf(evaluator.run(other, scope))) / CHARACTERS_PER_STEP)
        return value
      },
    }
  }

  #spendOn(value: unknown): void {
    const isText = typeof value === 'string' || value instanceof Uint8Array
    this.#spend(isText ? 1 + value.length / CHARACTERS_PER_STEP : 1)
    if (isText || typeof value !== 'object' || value === null) return
    if (value instanceof Optional) this.#spendOn(value.orValue(null))
    for (const part of Array.isArray(value) ? value : Object.entries(value).flat()) this.#spendOn(part)
  }

  #spend(steps: number): void {
    this.#steps += steps
    if (this.#steps > LIMITS.expressionSteps) throw TOO_MANY_STEPS
  }
}

/** An int stands for a length. */
function lengthOf(value: unknown): number {
  if (typeof value === 'bigint') return Math.abs(Number(value))
  if (typeof value === 'string' || Array.isArray(value)) return value.length
  return typeof value === 'object' && value !== null ? Object.keys(value).length : 0
}

let timed: { script: Script; context: { evaluate?: () => unknown } } | undefined

/** Only a script's timeout can stop a regular expression that backtracks. */
function withinTime(evaluate: () => unknown): unknown {
  timed ??= { script: new Script('evaluate()'), context: createContext() }
  timed.context.evaluate = evaluate
  try {
    return timed.script.runInContext(timed.context, { timeout: LIMITS.expressionMs })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error
    throw new TooCostly(`it takes more than ${figure(LIMITS.expressionMs)} ms`)
  }
}
