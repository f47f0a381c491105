import type { Problem } from '../errors/problem.js'
import { pathText } from '../errors/shape.js'
import { isJsonObject, type Json } from '../table/json.js'
import { loadAfresh } from './files/isolated.js'
import { isModule } from './files/source-file.js'
import { type ReadPackage, readPackageFrom } from './load.js'

/** Far enough that the year, the month, the day and the time of day all differ. */
const CLOCK_SHIFT_MS = ((400 * 24 + 5) * 3600 + 7 * 60 + 11) * 1000
const DIFFERENCES_SHOWN = 20

/** Reads a package and, if it is a module, reads it again at another time. What differs would look like a new version at every start. */
export async function readRepeatably(file: string): Promise<ReadPackage> {
  const [first, second] = await Promise.all([
    loadAfresh(file),
    isModule(file) ? loadAfresh(file, { clockShiftMs: CLOCK_SHIFT_MS }) : undefined,
  ])
  const read = await readPackageFrom(first)
  const hint =
    'It reads the clock or makes a random value. For a time, use cel`now()` or cel`daysAgo(3)`; for an id, leave it out.'
  const problems: Problem[] = []
  for (const path of second ? differences(first.value as Json, second.value as Json, []) : []) {
    if (
      problems.push({
        code: 'NOT_REPEATABLE',
        file,
        path: pathText('', path),
        message: 'this differs between loads',
        hint,
      }) === DIFFERENCES_SHOWN
    )
      break
  }
  return { ...read, problems: [...read.problems, ...problems] }
}

function* differences(one: Json | undefined, other: Json | undefined, path: PropertyKey[]): Generator<PropertyKey[]> {
  if (Array.isArray(one) && Array.isArray(other) && one.length === other.length) {
    for (const [at, item] of one.entries()) yield* differences(item, other[at], [...path, at])
  } else if (isJsonObject(one) && isJsonObject(other)) {
    for (const key of new Set([...Object.keys(one), ...Object.keys(other)]))
      yield* differences(one[key], other[key], [...path, key])
  } else if (one !== other) yield path
}
