import { isJsonObject } from '../table/json.js'
import { itemsIn } from './bodies.js'
import { CONDITION, type Definition } from './definition.js'

const NEW_SETTINGS = ['when', 'inherit', 'nulls', 'skipColumns']

/** Whether the package, as it is stored, has a dataset that Seedkeep 1.0 would misread. */
export function usesNewSyntax({ body, datasets }: Definition): boolean {
  return (
    itemsIn(body, 'data').some((dataset) => isJsonObject(dataset) && NEW_SETTINGS.some((name) => name in dataset)) ||
    datasets.some(({ merges, records }) => merges.size > 0 || records.some((record) => CONDITION in record))
  )
}
