import { checkWithoutDatabase } from '../catalog/check.js'
import { invalidPackage } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { Package } from '../package/artifact.js'
import { type ReadPackage, readPackage } from '../package/load.js'

/** Reads a package's file and its record files, and throws with every problem that shows without a database. */
export async function loadPackage(path: string): Promise<Package> {
  return checked(await readPackage(path)).artifact as unknown as Package
}

export function checked(read: ReadPackage): ReadPackage & { warnings: Problem[] } {
  const { problems, warnings } = checkWithoutDatabase(read.definitions, read.problems)
  if (problems.length > 0) throw invalidPackage(problems)
  return { ...read, warnings }
}
