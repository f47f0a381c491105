const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$/
const ALREADY_CANONICAL = /^(?:0|-?[1-9]\d*|-?(?:0|[1-9]\d*)\.\d*[1-9])$/

export function isCanonicalNumber(text: string): boolean {
  return ALREADY_CANONICAL.test(text)
}

/** Plain decimal digits with no exponent and no idle zero, or undefined where `text` is no number. */
export function canonicalNumber(text: string): string | undefined {
  if (isCanonicalNumber(text)) return text
  const [, sign, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text.trim()) ?? []
  if (whole + fraction === '') return undefined
  const point = whole.length + Number(exponent)
  const digits = ('0'.repeat(Math.max(-point, 0)) + whole + fraction).padEnd(point, '0')
  const before = digits.slice(0, Math.max(point, 0)).replace(/^0+/, '') || '0'
  const after = withoutTrailingZeros(digits.slice(Math.max(point, 0)))
  const magnitude = after ? `${before}.${after}` : before
  return sign === '-' && magnitude !== '0' ? `-${magnitude}` : magnitude
}

function withoutTrailingZeros(digits: string): string {
  let end = digits.length
  while (digits[end - 1] === '0') end--
  return digits.slice(0, end)
}

export function isInteger(text: string): boolean {
  return /^-?\d+$/.test(text)
}

export function fitsInteger(canonical: string, bits: number): boolean {
  if (!isInteger(canonical)) return false
  if (bits >= 16 && canonical.length < 5) return true
  const number = BigInt(canonical)
  return BigInt.asIntN(bits, number) === number
}

export function fitsDouble(canonical: string): boolean {
  return canonical.length < 16 || canonicalNumber(String(Number(canonical))) === canonical
}
