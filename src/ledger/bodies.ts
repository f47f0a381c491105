import { createHash } from 'node:crypto'
import { gunzipSync, gzipSync } from 'node:zlib'
import { isJsonObject, type JsonObject, parseJson, writeCanonical } from '../table/json.js'
import { unreadableLedger } from './tables.js'

const CHARACTERS_PER_PART = 100_000

/** A package's canonical JSON as the ledger stores it, gzipped and in base64, and its SHA-256 digest. */
export function packBody(artifact: JsonObject): { body: string; digest: string } {
  const hash = createHash('sha256')
  // Gzip files that are joined end to end are one gzip file.
  const parts: Buffer[] = []
  let text = ''
  const flush = (): void => {
    const bytes = Buffer.from(text)
    hash.update(bytes)
    parts.push(gzipSync(bytes, { level: 1 }))
    text = ''
  }
  writeCanonical(artifact, (piece) => {
    text += piece
    if (text.length > CHARACTERS_PER_PART) flush()
  })
  flush()
  return { body: Buffer.concat(parts).toString('base64'), digest: hash.digest('hex') }
}

export function unpackBody(body: string): JsonObject {
  try {
    const artifact = parseJson(gunzipSync(Buffer.from(body, 'base64')).toString())
    if (isJsonObject(artifact)) return artifact
  } catch {}
  throw unreadableLedger("a package's body is damaged. Restore the ledger's tables from a backup.")
}
