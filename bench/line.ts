import type { Target } from './databases.js'

/** What a line of the benchmark works with, on one kind of database. */
export interface Bench {
  target: Target
  /** A second database of the same kind, for comparing two sizes in turns. */
  other: Target
  /** An empty folder. */
  folder: string
  rounds: number
  /** A count of rows, tenants or sites, which a quick run makes smaller. */
  size(count: number): number
  /** Adds panels to the chart. */
  draw(panels: Panel[]): void
}

export interface Panel {
  title: string
  bars: { label: string; ms: number }[]
}

/** One row of the table, for one database. */
export type Figure = [work: string, target: string, result: string]

export type Line = (bench: Bench) => Promise<Figure[]>

export const number = (value: number): string => Math.round(value).toLocaleString('en-US')
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 20 ? 1 : 0)}×`
export const MiB = (value: number): string => `${number(value)} MiB`

export function duration(ms: number): string {
  return ms >= 999.5 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`
}

export function judged(text: string, holds: boolean): string {
  return holds ? text : `**${text}, missed**`
}

export function statements(work: string, count: number, limit: number): Figure {
  return [work, `at most ${limit} statements`, judged(String(count), count <= limit)]
}

/** A time against its baseline's, with both in brackets. */
export function against(work: string, baseline: string, limit: number, ms: number, baselineMs: number): Figure {
  const ratio = judged(times(ms / baselineMs), ms <= baselineMs * limit)
  return [work, `at most ${limit}× ${baseline}`, `${ratio} (${duration(ms)} / ${duration(baselineMs)})`]
}

export function median(values: readonly number[]): number {
  return values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)] ?? Number.NaN
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** The median of what each measure gives. They take turns, so that a noisy minute hits them alike. */
export async function inTurns<const Measures extends readonly ((round: number) => Promise<number>)[]>(
  rounds: number,
  measures: Measures,
): Promise<{ [At in keyof Measures]: number }> {
  const samples = measures.map((): number[] => [])
  for (let round = 0; round < rounds; round++)
    for (const [at, measure] of measures.entries()) samples[at]?.push(await measure(round))
  return samples.map(median) as { [At in keyof Measures]: number }
}
