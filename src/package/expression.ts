import { TypeError as CelTypeError, Environment } from '@marcbachmann/cel-js'
import { getOrAdd } from '../collections.js'
import type { Problem } from '../errors/problem.js'
import { figure } from '../errors/wording.js'
import { isRefusal, type Refusal } from '../table/encode.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'
import type { Value, ValueType } from '../table/table.js'
import { causeWithoutValues, firstLine, TooCostly } from './expressions/failure.js'
import { addFunctions } from './expressions/functions.js'
import { instrument } from './expressions/instrument.js'
import { Meter } from './expressions/meter.js'
import { type Reads, readsOf } from './expressions/reads.js'
import { encodeResult } from './expressions/result.js'
import { LIMITS } from './limits.js'
import type { Env } from './modes.js'

/** What an expression can read, as `os.org` and `os.env`. */
interface ExpressionScope {
  org: Record<string, unknown> | null
  env: Env
}

export type Evaluate = (source: string, type: ValueType, scope: ExpressionScope) => Value | Refusal

/** The user that ObjectStack's loader binds, since nobody is signed in while it seeds. */
const NOBODY = { id: null, positions: [], isPlatformAdmin: false }

/** The names that an expression can start from. All but `os` are ObjectStack's other spellings of `os.user`. */
export const VARIABLES = ['os', 'user', 'current_user', 'ctx'] as const

/** Instrumenting puts each level of an expression inside calls, which the parser counts as levels too. */
const INSTRUMENTED_LIMITS = { maxDepth: LIMITS.expressionLength }

export function expression(source: string): JsonObject {
  return { dialect: 'cel', source }
}

/** The source of `{ dialect: 'cel', source }`. */
export function expressionSource(value: Json | undefined): string | undefined {
  return isJsonObject(value) && value.dialect === 'cel' && typeof value.source === 'string' ? value.source : undefined
}

/** The value is the expression `os.org.id`, which a record may give for its tenant column. */
export function isTenantId(value: Json | undefined): boolean {
  return expressionSource(value)?.trim() === 'os.org.id'
}

type Program = (scope: ExpressionScope) => unknown

/** CEL with ObjectStack's functions and a limit of cost, at one reading of the clock. */
class Compiler {
  readonly #written = new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
  readonly #instrumented = this.#written.clone({ limits: INSTRUMENTED_LIMITS })
  readonly #meter = new Meter(this.#instrumented)

  constructor(clock: Date) {
    for (const name of VARIABLES) this.#instrumented.registerVariable(name, 'map')
    addFunctions(this.#instrumented, clock)
  }

  reads(written: string): Reads {
    return readsOf(this.#written.parse(written).ast)
  }

  /** Throws if the source is not well formed, or its types don't fit. */
  compile(written: string): Program {
    const { source, maySpin } = instrument(this.#written.parse(written).ast)
    const run = this.#instrumented.parse(source)
    const { error } = run.check()
    if (error) throw error
    return (scope) => {
      const variables = { os: { ...scope, user: NOBODY }, user: NOBODY, current_user: NOBODY, ctx: { user: NOBODY } }
      return this.#meter.measure(() => run(variables), maySpin)
    }
  }
}

/** Evaluates expressions against one reading of the clock. No refusal's reason quotes a tenant's value. */
export function evaluatorAt(clock: Date): Evaluate {
  const programs = new Map<string, Program>()
  let compiler: Compiler | undefined
  return (source, type, scope) => {
    try {
      const program = getOrAdd(programs, source, () => {
        compiler ??= new Compiler(clock)
        return compiler.compile(source)
      })
      return encodeResult(type, program(scope))
    } catch (error) {
      return { reason: `fails: ${causeWithoutValues(error)}` }
    }
  }
}

const FAILURE_HINT = 'Correct the expression, or write the value itself.'

let checker: Compiler | undefined

/** What is wrong with an expression, as far as that shows without a tenant. */
export function checkExpression(source: string, type: ValueType): Refusal | undefined {
  if (source.length > LIMITS.expressionLength)
    return { reason: `is longer than ${figure(LIMITS.expressionLength)} characters` }
  const compiled = tryCompile(source)
  if ('error' in compiled) {
    const hint =
      'An expression is CEL with the functions in docs/reference/expressions.md. It can read os.org, os.env and os.user.'
    return { reason: `is no valid expression: ${firstLine(compiled.error)}`, hint }
  }
  // One that reads the tenant is tried on a blank one, which tells only what it costs.
  const needsTenant = /\bos\b/.test(source)
  try {
    const result = encodeResult(type, compiled.program({ org: { id: '' }, env: 'prod' }))
    return isRefusal(result) && !needsTenant ? result : undefined
  } catch (error) {
    if (needsTenant && !(error instanceof TooCostly)) return undefined
    return { reason: `fails: ${firstLine(error)}`, hint: FAILURE_HINT }
  }
}

/** What an expression reads. It must be one that `checkExpression` takes. */
export function expressionReads(source: string): Reads {
  checker ??= new Compiler(new Date())
  return checker.reads(source)
}

/** The problem says that an expression is well formed, but threw when `checkExpression` tried it. */
export function isFailedTrial({ hint }: Problem): boolean {
  return hint === FAILURE_HINT
}

/** The first name in an expression that stands for nothing. */
export function unknownVariable(source: string): string | undefined {
  const compiled = source.length > LIMITS.expressionLength ? {} : tryCompile(source)
  const error = 'error' in compiled && compiled.error
  return error instanceof CelTypeError && error.code === 'unknown_variable' ? String(error.node?.args) : undefined
}

function tryCompile(source: string): { program: Program } | { error: unknown } {
  checker ??= new Compiler(new Date())
  try {
    return { program: checker.compile(source) }
  } catch (error) {
    return { error }
  }
}
