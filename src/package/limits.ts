import { figure } from '../errors/wording.js'

const MiB = 1024 * 1024

/** Each is well above real use, and is there so that a wrong or hostile file is refused quickly. */
export const LIMITS = {
  fileBytes: 256 * MiB,
  /** YAML takes far more time and memory per byte than the other formats. */
  yamlBytes: 16 * MiB,
  unpackedBytes: 256 * MiB,
  records: 2_000_000,
  columns: 2000,
  nesting: 100,
  yamlAliases: 10_000,
  expressionLength: 10_000,
  /** For one evaluation. A step is a value, an element of one, or `CHARACTERS_PER_STEP` characters. */
  expressionSteps: 1_000_000,
  expressionMs: 1000,
  /** A larger cell is not merged inside, but as one value. */
  mergedCharacters: 100_000,
  mergedLines: 1500,
}

export const CHARACTERS_PER_STEP = 10

export function inMiB(bytes: number): string {
  return `${bytes / MiB} MiB`
}

export const TOO_MANY_RECORDS = `it has more than ${figure(LIMITS.records)} records`
