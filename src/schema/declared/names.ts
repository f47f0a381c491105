import { NAME_BYTES } from '../../package/schemas.js'

/** Cuts `name` short where the whole would be too long for an identifier. `suffix` is ASCII. */
export function withSuffix(name: string, suffix: string): string {
  const letters = [...name]
  while (Buffer.byteLength(letters.join('')) > NAME_BYTES - suffix.length) letters.pop()
  return `${letters.join('')}${suffix}`
}
