import { invalidPackage, SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import { figure } from '../errors/wording.js'
import { unnested } from '../package/bodies.js'
import { assumedEncoding, decode } from '../package/files/encoding.js'
import { readJson } from '../package/files/json.js'
import { datasetsIn } from '../package/files/record-files.js'
import { FileProblem } from '../package/files/text-file.js'
import { isJsonObject, type Json, type JsonObject } from '../table/json.js'

/**
 * A body that says it is too large is refused unread, and one that doesn't say is cut off. `hono/body-limit` won't do:
 * it believes a stated length, and throws on a request without one under node-server's `overrideGlobalObjects: false`.
 */
export async function readBody({ headers, body }: Request, limit: number): Promise<Buffer> {
  const refuseAbove = (size: number): void => {
    if (size > limit)
      throw new SeedkeepError('PAYLOAD_TOO_LARGE', `The request is larger than the limit of ${figure(limit)} bytes.`)
  }
  refuseAbove(Number(headers.get('content-length')))
  const parts: Uint8Array[] = []
  let size = 0
  for await (const part of body?.values({ preventCancel: true }) ?? []) {
    size += part.length
    refuseAbove(size)
    parts.push(part)
  }
  return Buffer.concat(parts)
}

/** As a package's file is read: long numbers keep their digits, and a name that stands twice is refused. */
export function parseSent(name: string, bytes: Buffer): { value: Json; advice: Problem[] } {
  try {
    const { text, isAssumed } = decode(name, bytes)
    return { value: readJson(name, text), advice: isAssumed ? [assumedEncoding(name, 'Send it as UTF-8.', text)] : [] }
  } catch (error) {
    if (!(error instanceof FileProblem)) throw error
    throw new SeedkeepError('INVALID_REQUEST', 'What was sent cannot be read:', { problems: [error.problem] })
  }
}

/** The answer with the advice on what was sent among its warnings, if it is a report. */
export function withAdvice<Answer>(answer: Answer, advice: readonly Problem[]): Answer {
  const { warnings } = answer as { warnings?: Problem[] }
  return warnings ? { ...answer, warnings: [...advice, ...warnings] } : answer
}

/** The artifact that a client sent, without the id and version that ObjectStack's clients repeat at its top. It is only data. */
export function artifactFrom(sent: unknown): JsonObject {
  if (!isJsonObject(sent))
    throw new SeedkeepError('INVALID_REQUEST', 'A package is a JSON object, as `seedkeep build` writes it.')
  const { id, version, ...rest } = sent
  const artifact =
    sent.manifest === undefined && (id !== undefined || !sent.packages) ? unnested({ manifest: sent }) : rest
  const manifest = isJsonObject(artifact.manifest) ? artifact.manifest : {}
  const clashes = Object.entries({ id, version }).filter(
    ([name, value]) => value !== undefined && value !== manifest[name],
  )
  const problems = [
    ...clashes.map(([path]): Problem => ({ code: 'INVALID_SHAPE', path, message: `it differs from manifest.${path}` })),
    ...datasetsIn(artifact)
      .filter(([, { file }]) => file !== undefined)
      .map(
        ([path]): Problem => ({
          code: 'INVALID_SHAPE',
          path: `${path}.file`,
          message: 'the server reads no file that a package names',
          hint: 'Send what `seedkeep build` writes, which has the records in it.',
        }),
      ),
  ]
  if (problems.length > 0) throw invalidPackage(problems)
  return artifact
}
