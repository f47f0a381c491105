import { show } from './failure.js'

/*
 * The columns of `rules` that are merged inside. The model sees such a cell as parts by place: a line, a key or an
 * element. It compares places one by one, and never merges a text.
 */

const LINES = ['one', 'two', 'three']

export const PARTS = {
  /** A heading that nobody changes stands before each place, so changes to different places never touch. */
  body: {
    merge: 'lines',
    places: LINES,
    write: (parts) => LINES.flatMap((at) => [`# ${at}`, ...(parts[at] ? [`${at}: ${parts[at]}`] : [])]).join('\n'),
    read: (text) => text.split('\n').flatMap((line) => (line.startsWith('#') ? [] : [line.split(': ')])),
  },
  settings: {
    merge: 'json',
    places: ['top', 'left', 'right'],
    write: ({ top, ...deep }) => ({ top, deep }),
    read(text) {
      const { deep, ...rest } = JSON.parse(text)
      return Object.entries({ ...rest, ...deep })
    },
  },
  /** An element is its own place. */
  tags: {
    merge: 'set',
    write: (parts) => Object.keys(parts),
    read: (text) => JSON.parse(text).map((element) => [element, element]),
  },
}

export const partsIn = (column, text) => Object.fromEntries(text ? PARTS[column].read(text) : [])

export function textOf(column, parts) {
  const value = PARTS[column].write(parts)
  return typeof value === 'string' ? value : show(value)
}

export const firstParts = (serial) => ({
  body: { one: `a${serial}`, two: `b${serial}`, three: `c${serial}` },
  settings: { top: `a${serial}`, left: `b${serial}` },
  tags: { [`a${serial}`]: `a${serial}`, [`b${serial}`]: `b${serial}` },
})

/** Sets one place of each column that the bits of `b` pick to `fresh`, or empties it. Gives the places and the new parts. */
export function changesTo(partsOf, { b, c }, fresh) {
  return Object.entries(PARTS).flatMap(([column, { places }], at) => {
    if (!(((b % 7) + 1) & (1 << at))) return []
    const [parts, empties] = [partsOf(column), c % 5 < (places ? 1 : 2)]
    const choices = places ?? (empties ? Object.keys(parts) : [fresh])
    const place = choices[(c >> 2) % choices.length]
    if (empties && !parts[place]) return []
    const { [place]: _, ...others } = parts
    const [value, words] = empties ? [undefined, `removes ${place}`] : [fresh, `sets ${place} to ${fresh}`]
    return [
      { column, place, value, parts: empties ? others : { ...parts, [place]: fresh }, words: `${words} in ${column}` },
    ]
  })
}
