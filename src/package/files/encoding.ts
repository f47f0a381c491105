import type { Problem } from '../../errors/problem.js'
import { lineAt, unreadable } from './text-file.js'

export interface Decoded {
  text: string
  /** Nothing said what the encoding is, and it is not UTF-8, so it was taken for Windows-1252. */
  isAssumed: boolean
}

/** Nearly any bytes pass for Windows-1252. These show a part in UTF-8, another alphabet, or a symbol inside a word. */
const NOT_WESTERN =
  /[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x80-\xff]{4}|[a-z][\x80\x82-\x8c\x8e\x9f\xa1-\xac\xaf\xb1-\xb3\xb6\xb8\xb9\xbc-\xbf][a-z]/

/** A byte order mark comes before `encoding`. Bytes that don't fit are refused, never replaced. */
export function decode(file: string, bytes: Buffer, encoding?: string): Decoded {
  const known = markedEncoding(bytes) ?? encoding?.replace(/^latin-1$/i, 'latin1') ?? bareUtf16(bytes)
  const certain = tryDecode(known ?? 'utf-8', bytes)
  const text =
    certain ?? (known || NOT_WESTERN.test(bytes.toString('latin1')) ? undefined : tryDecode('windows-1252', bytes))
  if (text === undefined)
    throw unreadable(file, known ? `it cannot be read as ${known}` : 'it is not UTF-8, UTF-16 or Windows-1252 text', {
      hint: "Save it as UTF-8, or name its encoding in the dataset, as in encoding: 'shift_jis'.",
    })
  if (text.includes('\0'))
    throw unreadable(file, 'it holds a NUL byte, so it is no plain text', { line: lineAt(text, text.indexOf('\0')) })
  return { text, isAssumed: certain === undefined }
}

/** It quotes nothing, since any of the text may be a secret. The line is that of the first letter outside ASCII. */
export function assumedEncoding(file: string, hint: string, text?: string): Problem {
  return {
    code: 'ENCODING_ASSUMED',
    file,
    ...(text !== undefined && { line: lineAt(text, text.search(/\P{ASCII}/u)) }),
    message: 'it is not UTF-8, and was read as Windows-1252',
    hint,
  }
}

function markedEncoding(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, 3)
  if (start === 'efbbbf') return 'utf-8'
  return start.startsWith('fffe') ? 'utf-16le' : start.startsWith('feff') ? 'utf-16be' : undefined
}

function bareUtf16([first, second]: Buffer): string | undefined {
  return first && second === 0 ? 'utf-16le' : first === 0 && second ? 'utf-16be' : undefined
}

function tryDecode(encoding: string, bytes: Buffer): string | undefined {
  try {
    const decoder = new TextDecoder(encoding, { fatal: true })
    if (decoder.encoding !== 'windows-1252') return decoder.decode(bytes).replace(/^\ufeff/, '')
    // Unless it is streaming, Node 20 and 22 decode this one as Latin-1, which has no € and no curly quotes.
    const text = decoder.decode(bytes, { stream: true })
    // A byte that the code page leaves undefined comes out as a control code.
    return /[\x80-\x9f]/.test(text) ? undefined : text
  } catch {
    return undefined
  }
}
