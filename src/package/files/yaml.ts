import { type Document, isMap, isScalar, isSeq, LineCounter, type Node, parseDocument, type Scalar, visit } from 'yaml'
import { messageOf } from '../../errors/error.js'
import { pathText } from '../../errors/shape.js'
import { figure } from '../../errors/wording.js'
import type { Json } from '../../table/json.js'
import { LIMITS } from '../limits.js'
import { literal } from '../literal.js'
import { recordsIn } from './json.js'
import type { FileRecords, FileSettings } from './reader.js'
import { FileProblem, unreadable } from './text-file.js'

/** The keys under which a package holds cell values. */
const VALUE_KEYS = ['records', 'set', 'defaultValue']

/** White space that looks right in an editor. */
const SLIPS: [RegExp, string][] = [
  [/^ *\t\s*[^\s#]/, 'the line is indented with a tab'],
  [/^[ -]*([\w$]+:)?\u00a0/, 'the line has a no-break space in the place of a space'],
]

interface Yaml {
  value: Json
  /** The lines of the items of the list at a path. */
  linesAt(path: readonly (string | number)[]): number[] | undefined
  /** The same for each list inside those items, by its path from there, such as `[2].hints`. */
  innerLinesAt(path: readonly (string | number)[]): [string, number[]][]
  has(path: readonly (string | number)[]): boolean
}

/** YAML 1.2's core schema, whatever the file declares: `NO` and `2024-01-02` are text. */
function readYaml(file: string, source: string, isAllValues: boolean): Yaml {
  const text = source.replace(/\r\n?/g, '\n')
  const lineCounter = new LineCounter()
  const lineOf = (node: unknown): number => lineCounter.linePos((node as Node | null)?.range?.[0] ?? 0).line
  try {
    const document = parseDocument(text, {
      lineCounter,
      schema: 'core',
      merge: true,
      stringKeys: true,
      prettyErrors: false,
    })
    const [fault] = [...document.errors, ...document.warnings]
    if (fault?.code === 'RESOURCE_EXHAUSTION') throw new RangeError()
    const slip = fault && slipNear(text, lineCounter.linePos(fault.pos[0]).line)
    if (slip)
      throw unreadable(file, `it is not valid YAML: ${slip.cause}`, { line: slip.line, hint: 'Use plain spaces.' })
    if (fault)
      throw unreadable(
        file,
        `it is not valid YAML: ${fault.code === 'MULTIPLE_DOCS' ? 'it holds more than one document' : fault.message}`,
        { line: lineCounter.linePos(fault.pos[0]).line },
      )
    keepSpellings(document, isAllValues, (node) => {
      const start = node.range?.[0] ?? 0
      if (/^ *#\w/.test(text.slice(start, start + 80)))
        throw unreadable(file, 'a value that starts with # is a comment to YAML', {
          line: lineOf(node),
          hint: 'Put it in quotes.',
        })
    })
    const nodeAt = (path: readonly (string | number)[]): unknown =>
      path.length === 0 ? document.contents : document.getIn(path, true)
    return {
      value: document.toJS({ maxAliasCount: LIMITS.yamlAliases }) as Json,
      linesAt(path) {
        const list = nodeAt(path)
        return isSeq(list) ? list.items.map(lineOf) : undefined
      },
      innerLinesAt: (path) => listsInside(nodeAt(path), '').map(([at, items]) => [at, items.map(lineOf)]),
      has: (path) => document.hasIn(path),
    }
  } catch (error) {
    if (error instanceof FileProblem) throw error
    if (error instanceof RangeError) throw unreadable(file, `it is nested more than ${LIMITS.nesting} levels deep`)
    throw unreadable(
      file,
      /alias count/.test(messageOf(error))
        ? `its aliases expand more than ${figure(LIMITS.yamlAliases)} times`
        : `it is not valid YAML: ${messageOf(error)}`,
    )
  }
}

/** The lists that the items of a list hold, at any depth, each with its path. */
function listsInside(list: unknown, path: string): [string, unknown[]][] {
  return (isSeq(list) ? list.items : []).flatMap((item, at) =>
    (isMap(item) ? item.items : []).flatMap(({ key, value }): [string, unknown[]][] => {
      const inner = `${path}[${at}].${isScalar(key) ? String(key.value) : ''}`
      return isSeq(value) ? [[inner, value.items], ...listsInside(value, inner)] : []
    }),
  )
}

/** The parser seldom names such white space as the cause. It stumbles on the line that has it, or on the one before. */
function slipNear(text: string, faultLine: number): { line: number; cause: string } | undefined {
  const lines = text.split('\n')
  for (const line of [faultLine, faultLine + 1]) {
    const cause = SLIPS.find(([pattern]) => pattern.test(lines[line - 1] ?? ''))?.[1]
    if (cause) return { line, cause }
  }
  return undefined
}

/** Only a column can tell whether `1.10` is a number, so a scalar keeps its spelling wherever its value would lose it. */
function keepSpellings(document: Document, isAllValues: boolean, checkEmpty: (node: Scalar) => void): void {
  visit(document, {
    Scalar(role, node, path) {
      const { value, source = '' } = node
      if (value === null && source === '') checkEmpty(node)
      if (role === 'key' || (typeof value !== 'number' && typeof value !== 'boolean')) return
      const keys = path.flatMap((step) => ('key' in step && isScalar(step.key) ? [String(step.key.value)] : []))
      const isValue = isAllValues || keys.some((key) => VALUE_KEYS.includes(key))
      const isName =
        !isValue && (['id', 'version', 'name'].includes(keys.at(-1) ?? '') || keys.at(-2) === 'dependencies')
      if (isName || (String(value) !== source && !isValue && typeof value === 'number')) node.value = source
      else if (String(value) !== source && isValue) node.value = literal(source)
    },
  })
}

export function readYamlRecords(file: string, text: string, settings: FileSettings): FileRecords {
  const { value, linesAt, innerLinesAt } = readYaml(file, text, true)
  const { records, key } = recordsIn(file, value, settings.key)
  const path = key === undefined ? [] : [key]
  return { records, lines: linesAt(path) ?? [], innerLines: new Map(settings.isNested ? innerLinesAt(path) : []) }
}

/** A package, and by each dataset's path the lines of its records. Those of nested records go by their list's path. */
export function readYamlPackage(file: string, text: string): { value: Json; lines: Map<string, number[]> } {
  const { value, linesAt, innerLinesAt, has } = readYaml(file, text, false)
  const bodies = [[], ...(linesAt(['packages']) ?? []).map((_, at) => ['packages', at, 'manifest'])]
  const datasets = bodies.flatMap((body) => (linesAt([...body, 'data']) ?? []).map((_, at) => [...body, 'data', at]))
  return {
    value,
    lines: new Map(
      datasets.flatMap((path): [string, number[]][] => {
        const [name, lines] = [pathText('', path), linesAt([...path, 'records'])]
        const inner = has([...path, 'nested']) ? innerLinesAt([...path, 'records']) : []
        return lines
          ? [[name, lines], ...inner.map(([list, lines]): [string, number[]] => [`${name}.records${list}`, lines])]
          : []
      }),
    ),
  }
}
