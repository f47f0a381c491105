import type { Place, Problem } from '../errors/problem.js'
import { likeness, quoted } from '../errors/wording.js'
import { isJsonObject, type Json } from '../table/json.js'
import { itemsIn } from './bodies.js'
import type { Definition } from './definition.js'
import { fieldSchema, objectSchema } from './schemas.js'

const TYPO_LIKENESS = 0.78

/** Objects and fields carry many settings that are not Seedkeep's, so only a near miss of one of its own is worth a word. */
export function likelyTypos({ body, objects, datasets, place }: Definition): Problem[] {
  const nearMisses = (item: Json | undefined, known: readonly string[], at: Place): Problem[] =>
    Object.keys(isJsonObject(item) ? item : {}).flatMap((key) => {
      const meant = known.includes(key) ? undefined : known.find((name) => likeness(key, name) >= TYPO_LIKENESS)
      return meant
        ? [
            {
              code: 'LIKELY_TYPO',
              ...at,
              message: `the setting ${quoted(key)} means nothing to Seedkeep`,
              hint: `Did you mean ${quoted(meant)}?`,
            },
          ]
        : []
    })
  const inObjects = itemsIn(body, 'objects')
    .filter(isJsonObject)
    .flatMap((object) => {
      const at = objects.get(String(object.name))?.place ?? place
      const fields = Object.entries(isJsonObject(object.fields) ? object.fields : {})
      return [
        ...nearMisses(object, Object.keys(objectSchema.shape), at),
        ...fields.flatMap(([field, settings]) =>
          nearMisses(settings, Object.keys(fieldSchema.shape), { ...at, field }),
        ),
      ]
    })
  const holdsRecords = ([, items]: [string, Json | undefined]): boolean =>
    Array.isArray(items) &&
    items.some((item) => isJsonObject(item) && 'object' in item && ('records' in item || 'file' in item))
  const [misplaced] = datasets.length === 0 ? (Object.entries(body).find(holdsRecords) ?? []) : []
  return misplaced && misplaced !== 'data'
    ? [
        ...inObjects,
        {
          code: 'LIKELY_TYPO',
          ...place,
          path: misplaced,
          message: 'these records are not seeded',
          hint: 'Datasets go in "data".',
        },
      ]
    : inObjects
}
