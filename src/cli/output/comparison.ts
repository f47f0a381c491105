import type { Difference } from '../../site/differences.js'
import { inline } from './terminal.js'

export function differenceLines(differences: readonly Difference[]): string[] {
  return differences.flatMap(({ sign, what, detail, isBreaking, lines }) => [
    inline(`  ${sign} ${what}${detail && `: ${detail}`}${isBreaking ? '  [breaking]' : ''}`),
    ...lines.map((line) => inline(`      ${line.sign} ${line.text}`)),
  ])
}
