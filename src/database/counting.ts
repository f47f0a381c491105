/** The `count` integers that follow `highest`. */
export function countingFrom(highest: bigint, count: number): string[] {
  return Array.from({ length: count }, (_, at) => String(highest + BigInt(at + 1)))
}
