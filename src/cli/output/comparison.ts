import { type Difference, SIGN_WORDS } from '../../site/differences.js'
import { inline } from './terminal.js'

export function differenceLines(differences: readonly Difference[]): string[] {
  return differences.map(({ sign, what, detail, isBreaking }) =>
    inline(`  ${sign} ${what}${detail && `: ${detail}`}${isBreaking ? '  [breaking]' : ''}`),
  )
}

export function markdownTable(title: string, differences: readonly Difference[]): string[] {
  // An entity is text to every Markdown reader, and mentions nobody.
  const text = (raw: string): string =>
    inline(raw).replace(/[\\`*[\]<>|&@#~!]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/)/gi, (mark) => `&#${mark.charCodeAt(0)};`)
  const rows = differences.map(
    ({ sign, what, detail, isBreaking }) =>
      `| ${isBreaking ? '**breaking**' : ''} | ${SIGN_WORDS[sign]} | ${text(what)} | ${text(detail)} |`,
  )
  return [
    `### ${text(title)}`,
    ...(rows.length > 0 ? ['', '| | change | what | detail |', '| --- | --- | --- | --- |', ...rows] : []),
  ]
}
