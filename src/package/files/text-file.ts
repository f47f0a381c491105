import { readFile, stat } from 'node:fs/promises'
import { messageOf } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'

const MAX_FILE_BYTES = 256 * 1024 * 1024

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission to read it is denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text',
}

export class FileProblem extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message)
  }
}

export function unreadable(file: string, message: string, more: Partial<Problem> = {}): FileProblem {
  return new FileProblem({ code: 'UNREADABLE_FILE', file, message, ...more })
}

/** Bytes that are not the text they claim to be are refused, never replaced. */
export async function readTextFile(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > MAX_FILE_BYTES)
      throw new Error(`it is larger than ${MAX_FILE_BYTES / 1024 / 1024} MiB`)
    const bytes = await readFile(file)
    const mark = bytes.subarray(0, 2).toString('hex')
    const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8'
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch (error) {
    throw unreadable(file, REASONS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error))
  }
}
