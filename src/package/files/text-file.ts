import { readFile, stat } from 'node:fs/promises'
import { messageOf } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { withoutPassword } from '../../errors/wording.js'
import { inMiB, LIMITS } from '../limits.js'

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'permission to read it is denied',
}

export const LINE_BREAK = /\r\n?|\n/

export class FileProblem extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message)
  }
}

/** Passwords are masked, since a database's URL may have been given where a file was expected. */
export function unreadable(file: string, message: string, more: Partial<Problem> = {}): FileProblem {
  return new FileProblem({
    code: 'UNREADABLE_FILE',
    file: withoutPassword(file),
    message: withoutPassword(message),
    ...more,
  })
}

/** Refuses a file that is empty or wrapped in Markdown. A parser's own message would not name the cause. */
export function checkHasContent(file: string, text: string): void {
  // A failed export leaves an empty file, which must not read as every record dropped.
  if (!/\S/.test(text)) throw unreadable(file, 'it is empty')
  if (/^\s*```/.test(text) && text.trimEnd().endsWith('```'))
    throw unreadable(file, 'it is wrapped in a Markdown code fence', { hint: 'Remove the two lines with ```.' })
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

/** Lines count from 1. */
export function lineAt(text: string, position: number): number {
  return text.slice(0, position).split(LINE_BREAK).length
}
