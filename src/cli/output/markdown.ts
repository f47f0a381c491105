import { type Difference, SIGN_WORDS } from '../../site/differences.js'
import { inline } from './terminal.js'

/** Escapes markup as HTML entities, which every Markdown reader shows as plain text, with no link or @mention. */
function markdownText(raw: string): string {
  return inline(raw).replace(
    /[\\`*[\]<>|&@#~!]|\$(?!was: )|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/)|(?<=www)\./gi,
    (mark) => `&#${mark.charCodeAt(0)};`,
  )
}

/** Nothing in a fenced block is markup. Its fence is longer than any run of backticks in it. */
export function fenced(language: string, lines: readonly string[]): string[] {
  const longest = (lines.join('\n').match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2)
  const fence = '`'.repeat(longest + 1)
  return [`${fence}${language}`, ...lines, fence]
}

export function markdownHeading(level: number, text: string): string {
  return `${'#'.repeat(level)} ${markdownText(text)}`
}

/** A table of the differences, and then a block for each that has lines of its own. Each part starts with a blank line. */
export function markdownDifferences(differences: readonly Difference[]): string[] {
  const rows = differences.map(
    ({ sign, what, detail, isBreaking }) =>
      `| ${isBreaking ? '**breaking**' : ''} | ${SIGN_WORDS[sign]} | ${markdownText(what)} | ${markdownText(detail)} |`,
  )
  const blocks = differences
    .filter(({ lines }) => lines.length > 0)
    .flatMap(({ what, lines }) => [
      '',
      markdownHeading(4, what),
      '',
      ...fenced(
        'diff',
        lines.map(({ sign, text }) => inline(`${sign} ${text}`)),
      ),
    ])
  return rows.length > 0 ? ['', '| | change | what | detail |', '| --- | --- | --- | --- |', ...rows, ...blocks] : []
}
