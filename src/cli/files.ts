import { existsSync } from 'node:fs'
import { mkdir, rename, rm, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { messageOf, SeedkeepError } from '../errors/error.js'

/** Each file is written beside its place and then moved there, so that none is ever half written. */
export async function writeFiles(files: ReadonlyMap<string, string>, mayReplace: boolean): Promise<void> {
  const taken = mayReplace ? [] : [...files.keys()].filter((path) => existsSync(path))
  if (taken.length > 0)
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `Nothing was written: ${taken.join(', ')} would be replaced. To allow that, add --force.`,
    )
  const draft = (path: string): string => `${path}.${process.pid}.tmp`
  try {
    for (const [path, text] of files) {
      await mkdir(dirname(path), { recursive: true })
      await writeFile(draft(path), text)
    }
    for (const path of files.keys()) await rename(draft(path), path)
  } catch (error) {
    await Promise.allSettled([...files.keys()].map((path) => rm(draft(path), { force: true })))
    throw new SeedkeepError(
      'INVALID_REQUEST',
      `${[...files.keys()][0]} cannot be written: ${messageOf(error).split(',')[0]}`,
    )
  }
}
