import type { ASTNode } from '@marcbachmann/cel-js'

/** An expression written out again, so that each value passes through the macro `CHARGE`. */
export interface Instrumented {
  source: string
  /** It loops or runs a regular expression, so few steps may take a long time. */
  maySpin: boolean
}

/** `CHARGE(value)` costs the value's size. `CHARGE(value, other)` also costs the product of their lengths. */
export const CHARGE = '_charge'

/** `LIKE(value, sample)` reads a text as a number or a time, if the sample is one and the text spells one. */
export const LIKE = '_like'

const LOOPS = ['all', 'exists', 'exists_one', 'map', 'filter']
/** Their work grows with the length of one operand times that of the other. */
const PAIRWISE = ['contains', 'indexOf', 'lastIndexOf', 'split', 'join', 'joinNonEmpty']
const FIRST_OPERAND = '_charged_operand'
const COERCING = ['<', '<=', '>', '>=', '+', '-', '*', '/', '%']
const NUMBER_CALLS = ['double', 'int', 'uint']
const TIME_CALLS = ['now', 'today', 'daysAgo', 'daysFromNow', 'date', 'datetime']
/** `duration()` reads its text with a regular expression, which is quick on a literal of this length. */
const SHORT_DURATION = 40

/**
 * The CEL library has no measure of cost, so one is written into the source. `[1, 2].all(n, n > 0)` becomes
 * `_charge(_charge([1, 2], 15).all(n, _charge(_charge(n) > 0)))`, where 15 stands for the work of one turn.
 */
export function instrument(ast: ASTNode): Instrumented {
  let maySpin = false
  const charged = (node: ASTNode): string => (node.op === 'value' ? asWritten(node) : `${CHARGE}(${bare(node)})`)
  const each = (nodes: readonly ASTNode[]): string => nodes.map(charged).join(', ')
  // Reading one member of a large value costs only that member.
  const holder = (node: ASTNode): string => (['id', '.', '[]'].includes(node.op) ? bare(node) : `(${charged(node)})`)

  const pairwise = (first: ASTNode, [second, ...rest]: ASTNode[], call: (operands: string) => string): string => {
    const operands = [`${CHARGE}(${bare(second as ASTNode)}, ${FIRST_OPERAND})`, ...rest.map(charged)].join(', ')
    return `cel.bind(${FIRST_OPERAND}, ${charged(first)}, ${call(operands)})`
  }

  const call = (name: string, operands: ASTNode[]): string => {
    const [first, ...rest] = operands
    const isShort = first?.op === 'value' && asWritten(first).length <= SHORT_DURATION
    maySpin ||= name === 'matches' || name === 'template' || (name === 'duration' && !isShort)
    if (name === 'has') return `has(${operands.map(bare).join(', ')})`
    return PAIRWISE.includes(name) && first && rest.length > 0
      ? pairwise(first, rest, (others) => `${name}(${FIRST_OPERAND}, ${others})`)
      : `${name}(${each(operands)})`
  }

  const method = (name: string, receiver: ASTNode, operands: ASTNode[]): string => {
    const [first, ...rest] = operands
    maySpin ||= name === 'matches' || LOOPS.includes(name)
    if (first && rest.length > 0 && LOOPS.includes(name)) {
      const turn = rest.reduce((length, node) => length + asWritten(node).length, 10)
      return `${CHARGE}(${bare(receiver)}, ${turn}).${name}(${bare(first)}, ${each(rest)})`
    }
    if (first && name === 'bind') return `${holder(receiver)}.bind(${bare(first)}, ${each(rest)})`
    return first && PAIRWISE.includes(name)
      ? pairwise(receiver, operands, (others) => `${FIRST_OPERAND}.${name}(${others})`)
      : `(${charged(receiver)}).${name}(${each(operands)})`
  }

  // As in ObjectStack, a tenant's column may hold a number or a date as text, as SQLite's often do.
  const operand = (node: ASTNode, other: ASTNode): string => {
    const sample = isOfTenant(node) ? sampleOf(other) : undefined
    return sample ? `${LIKE}(${charged(node)}, ${sample})` : charged(node)
  }

  const bare = (node: ASTNode): string => {
    switch (node.op) {
      case 'value':
        return asWritten(node)
      case 'id':
        return node.args
      case '.':
      case '.?':
        return `${holder(node.args[0])}${node.op}${node.args[1]}`
      case '[]':
      case '[?]':
        return `${holder(node.args[0])}${node.op.slice(0, -1)}${charged(node.args[1])}]`
      case 'call':
        return call(...node.args)
      case 'rcall':
        return method(...node.args)
      case 'list':
        // The elements of `[]` have a type that the library can't choose an operator for, once ints and doubles mix.
        return node.args.length > 0 ? `[${each(node.args)}]` : 'dyn([])'
      case 'map':
        return `{${node.args.map((entry) => entry.map(charged).join(': ')).join(', ')}}`
      case '!_':
      case '-_':
        return `${node.op[0]}${charged(node.args)}`
      case '?:': {
        // In CEL both branches have one type. ObjectStack lets either be null.
        const [condition, ...branches] = node.args
        const hasNull = branches.some(({ op, args }) => op === 'value' && args === null)
        return `${charged(condition)} ? ${branches.map((one) => (hasNull ? `dyn(${charged(one)})` : charged(one))).join(' : ')}`
      }
      default: {
        const [left, right] = node.args
        return COERCING.includes(node.op)
          ? `${operand(left, right)} ${node.op} ${operand(right, left)}`
          : `${charged(left)} ${node.op} ${charged(right)}`
      }
    }
  }
  return { source: charged(ast), maySpin }
}

function isOfTenant(node: ASTNode): boolean {
  if (node.op === 'id') return node.args === 'os'
  return (node.op === '.' || (node.op === '[]' && node.args[1].op === 'value')) && isOfTenant(node.args[0])
}

/** The source of a cheap value of the node's type, where that may be a number or a time. */
function sampleOf(node: ASTNode): string | undefined {
  if (node.op === 'value') return typeof node.args === 'number' || typeof node.args === 'bigint' ? '0' : undefined
  if (node.op !== 'call') return isOfTenant(node) ? pathOf(node) : undefined
  return NUMBER_CALLS.includes(node.args[0]) ? '0' : TIME_CALLS.includes(node.args[0]) ? 'now()' : undefined
}

function pathOf(node: ASTNode): string {
  if (node.op === '.') return `${pathOf(node.args[0])}.${node.args[1]}`
  return node.op === '[]' ? `${pathOf(node.args[0])}[${asWritten(node.args[1])}]` : 'os'
}

function asWritten({ input, start, end }: ASTNode): string {
  return input.slice(start, end)
}
