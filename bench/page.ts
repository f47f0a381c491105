import { readFileSync, writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import type { Figure } from './line.js'

const PAGE = '../docs/reference/performance.md'

/** The figures of one line of the benchmark, for each database. */
export type Columns = Figure[][]

const row = (cells: string[]): string => `| ${cells.join(' | ')} |`

/** A target that differs between the databases is given for each. */
function rowsOf(name: string, columns: Columns): string[] {
  return (columns[0] ?? []).map(([work, target], at) => {
    const figures = columns.map((column) => column[at] as Figure)
    const limits = figures.flatMap(([, own]) => /[\d.]+×/.exec(own)?.[0] ?? [])
    const goal = new Set(limits).size > 1 ? target.replace(/[\d.]+×/, limits.join(' / ')) : target
    return row([at === 0 ? `\`${name}\`` : '', work, goal, ...figures.map(([, , result]) => result)])
  })
}

/** Each of `lines` gets its `measured` rows or, failing that, those that it has in the `former` table. */
export function table(headings: string[], lines: string[], measured: Map<string, Columns>, former = ''): string {
  const blocks = former.split(/\n(?=\| `)/).map((block) => block.split('\n\n')[0] as string)
  const rows = lines.flatMap((name) => {
    const columns = measured.get(name)
    return columns ? rowsOf(name, columns) : blocks.filter((block) => block.startsWith(`| \`${name}\``))
  })
  const header = ['line', 'work', 'target', ...headings]
  const machine = `${cpus().length} cores (${cpus()[0]?.model.trim()}), with ${Math.round(totalmem() / 2 ** 30)} GiB of memory`
  const about = `Measured on ${machine} and Node ${process.versions.node}.`
  return [row(header), row(header.map(() => '---')), ...rows, '', about].join('\n')
}

export function rewritePage(rewrite: (figures: string) => string): void {
  writeFileSync(PAGE, readFileSync(PAGE, 'utf8').replace(/(?<=<!-- figures -->\n\n).*(?=\n\n<!-- end -->)/s, rewrite))
}
