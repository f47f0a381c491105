import { readFile, stat } from 'node:fs/promises'
import { messageOf } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { withoutPassword } from '../../errors/wording.js'
import { inMiB, LIMITS } from '../limits.js'

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'permission to read it is denied',
}

/** What Windows-1252 has at 0x80–0x9f. Some versions of Node decode it as Latin-1, which has control codes there. */
const WINDOWS_1252 = '€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ'

export class FileProblem extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message)
  }
}

/** A database's URL may have been given where a file was expected. */
export function unreadable(file: string, message: string, more: Partial<Problem> = {}): FileProblem {
  return new FileProblem({
    code: 'UNREADABLE_FILE',
    file: withoutPassword(file),
    message: withoutPassword(message),
    ...more,
  })
}

export async function readBytes(file: string, limit = LIMITS.fileBytes): Promise<Buffer> {
  try {
    const stats = await stat(file)
    if (stats.isDirectory()) throw new Error('it is a folder, not a file')
    if (stats.size > limit) throw new Error(`it is larger than ${inMiB(limit)}`)
    return await readFile(file)
  } catch (error) {
    throw unreadable(file, REASONS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error))
  }
}

/** UTF-8, UTF-16 and Windows-1252 are told apart. Bytes that fit none of them are refused, never replaced. */
export function decodeText(file: string, bytes: Buffer, encoding?: string): string {
  const name = encoding ?? unicodeEncodingOf(bytes)
  const isWestern = /^(windows-1252|cp1252|latin-?1|iso-8859-1)$/i.test(name)
  const text = isWestern
    ? decodeWestern(bytes)
    : (tryDecode(name, bytes) ??
      (encoding === undefined && name === 'utf-8' && looksWestern(bytes) ? decodeWestern(bytes) : undefined))
  if (text !== undefined && !text.includes('\0')) return text
  if (text !== undefined && !isWestern && name === 'utf-8')
    throw unreadable(file, 'it holds a NUL byte, so it is no plain text', {
      line: text.slice(0, text.indexOf('\0')).split('\n').length,
    })
  const hint = "Save it as UTF-8, or name its encoding in the dataset, as in encoding: 'shift_jis'."
  throw unreadable(
    file,
    encoding ? `it cannot be read as ${encoding}` : 'it is not UTF-8, UTF-16 or Windows-1252 text',
    { hint },
  )
}

function unicodeEncodingOf(bytes: Buffer): string {
  const [first, second] = bytes
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le'
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : 'utf-8'
}

function tryDecode(encoding: string, bytes: Buffer): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/^\ufeff/, '')
  } catch {
    return undefined
  }
}

/** A UTF-8 sequence means a mixed file, a run of high bytes another alphabet, and a symbol inside a word another code page. */
function looksWestern(bytes: Buffer): boolean {
  return !/[\x81\x8d\x8f\x90\x9d]|[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x80-\xff]{4}|[a-z][\x80\x82-\x8c\x8e\x9f\xa1-\xac\xaf\xb1-\xb3\xb6\xb8\xb9\xbc-\xbf][a-z]/.test(
    bytes.toString('latin1'),
  )
}

function decodeWestern(bytes: Buffer): string {
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (code) => WINDOWS_1252.charAt(code.charCodeAt(0) - 0x80))
}
