/** The elements of an array, nested once per dimension. */
export type Elements = (string | null | Elements)[]

const TOKEN = /\s*(?:([{},])|"((?:[^"\\]|\\.)*)"|((?:[^{},"\\]|\\.)+))/sy

/** Reads PostgreSQL's `{a,"b c",NULL}` spelling, which its CSV exports use too. */
export function parseArrayLiteral(literal: string): Elements | undefined {
  const text = literal.trim()
  const outer: Elements = []
  const open: Elements[] = [outer]
  let previous = ''
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < text.length; ) {
    const [token, mark, inQuotes, bare] = TOKEN.exec(text) ?? []
    const current = open.at(-1)
    if (token === undefined || !current || !mayFollow(previous, mark ?? 'element')) return undefined
    previous = mark ?? 'element'
    if (mark === '{') {
      const inner: Elements = []
      current.push(inner)
      open.push(inner)
    } else if (mark === '}') open.pop()
    else if (inQuotes !== undefined) current.push(unescaped(inQuotes))
    else if (bare !== undefined) current.push(/^null$/i.test(bare.trim()) ? null : unescaped(bare.trim()))
  }
  return open.length === 1 && outer.length === 1 && Array.isArray(outer[0]) ? outer[0] : undefined
}

function mayFollow(previous: string, next: string): boolean {
  const afterValue = previous === 'element' || previous === '}'
  if (next === ',') return afterValue
  return next === '}' ? afterValue || previous === '{' : !afterValue
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, '$1')
}

export function formatArrayLiteral(elements: Readonly<Elements>): string {
  // With nothing to escape, JSON differs only in its brackets, and is written much faster.
  const mayBePlain = !elements.some(Array.isArray) && !elements[0]?.includes('\n')
  const json = mayBePlain ? JSON.stringify(elements).slice(1, -1) : undefined
  if (json !== undefined && !json.includes('\\')) return `{${json}}`
  const parts = elements.map((element) => {
    if (element === null) return 'NULL'
    if (typeof element !== 'string') return formatArrayLiteral(element)
    return `"${/["\\]/.test(element) ? element.replace(/["\\]/g, '\\$&') : element}"`
  })
  return `{${parts.join(',')}}`
}
