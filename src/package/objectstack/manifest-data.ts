import type { Place, Problem } from '../../errors/problem.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { type Body, itemsIn, residualItems } from '../bodies.js'

/** Moves the datasets in the artifact's `manifest.data`, ObjectStack's older place for them, to the end of `data`. */
export function withManifestData(
  { manifest }: JsonObject,
  bodies: readonly Body[],
  place: Place,
  problems: Problem[],
): readonly Body[] {
  if (!isJsonObject(manifest) || !Array.isArray(manifest.data)) return bodies
  const isDataset = (item: Json): item is JsonObject => isJsonObject(item) && typeof item.object === 'string'
  const moved = residualItems('data', manifest.data, bodies).filter(([item]) => isDataset(item))
  if (moved.length === 0) return bodies
  for (const [item, at] of moved) {
    if (!isDataset(item) || item.file === undefined) continue
    const [path, hint] = [`manifest.data[${at}].file`, 'Move the dataset to "data", beside the manifest.']
    problems.push({ code: 'INVALID_SHAPE', ...place, path, message: 'no file is read for a dataset here', hint })
  }
  const own = bodies.find(({ artifact }) => (artifact.manifest as JsonObject | undefined)?.id === manifest.id)
  const { artifact, manifestPath, paths }: Body = own ?? {
    artifact: { manifest },
    manifestPath: 'manifest',
    paths: new Map(),
  }
  const grown: Body = {
    artifact: {
      ...artifact,
      manifest: { ...(artifact.manifest as JsonObject), data: undefined },
      data: [...itemsIn(artifact, 'data'), ...moved.map(([item]) => item)],
    },
    untranslated: own?.artifact,
    manifestPath,
    paths: new Map(paths).set('data', [...(paths.get('data') ?? []), ...moved.map(([, at]) => `manifest.data[${at}]`)]),
  }
  return own ? bodies.map((body) => (body === own ? grown : body)) : [...bodies, grown]
}
