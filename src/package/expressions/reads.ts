import type { ASTNode } from '@marcbachmann/cel-js'

/** What an expression's value depends on. */
export interface Reads {
  /** The members of `os.org` that it names. */
  columns: string[]
  /** The texts that it compares those with. */
  texts: { column: string; text: string }[]
  /** It uses `os` or `os.org` in some other way, so it may read any column. */
  readsAny: boolean
  readsClock: boolean
}

const CLOCK_CALLS = ['now', 'today', 'daysAgo', 'daysFromNow']

export function readsOf(ast: ASTNode): Reads {
  const reads: Reads = { columns: [], texts: [], readsAny: false, readsClock: false }
  const visit = (part: unknown): void => {
    if (Array.isArray(part)) for (const item of part) visit(item)
    if (typeof part !== 'object' || part === null || !('op' in part)) return
    const node = part as ASTNode
    const [root, member, column] = pathOf(node) ?? []
    if (root === undefined) {
      reads.readsClock ||= node.op === 'call' && CLOCK_CALLS.includes(node.args[0])
      reads.texts.push(...comparedTexts(node))
      if (node.op !== 'value') visit(node.args)
    } else if (root === 'os' && member === 'org' && column !== undefined) reads.columns.push(column)
    else reads.readsAny ||= root === 'os' && (member ?? 'org') === 'org'
  }
  visit(ast)
  return reads
}

function comparedTexts(node: ASTNode): Reads['texts'] {
  if (node.op !== '==' && node.op !== '!=' && node.op !== 'in') return []
  const [root, member, column, ...deeper] = node.args.map(pathOf).find(Boolean) ?? []
  if (root !== 'os' || member !== 'org' || column === undefined || deeper.length > 0) return []
  return node.args
    .flatMap((operand) => (operand.op === 'list' ? operand.args : [operand]))
    .flatMap(({ op, args }) => (op === 'value' && typeof args === 'string' ? [{ column, text: args }] : []))
}

/** The names in `a.b["c"]`. Undefined for any other kind of node. */
function pathOf(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args]
  if (node.op !== '.' && node.op !== '.?' && node.op !== '[]' && node.op !== '[?]') return undefined
  const [holder, member] = node.args
  const name = typeof member === 'string' ? member : member.op === 'value' ? String(member.args) : undefined
  const path = pathOf(holder)
  return path && name !== undefined ? [...path, name] : undefined
}
