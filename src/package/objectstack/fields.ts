import { getOrAdd } from '../../collections.js'
import { matchName } from '../../table/names.js'
import type { Dataset, Definition, Field } from '../definition.js'

/** The fields that an artifact's packages give an object. */
export function fieldsOf(object: string, definitions: readonly Definition[]): Map<string, Field> {
  return new Map(
    definitions.flatMap(({ objects, extensions }) => [
      ...((objects.get(object) ?? extensions.get(object))?.fields ?? []),
    ]),
  )
}

/** Gives the field that a name in a dataset's records stands for. A file's headers may differ in case and spacing. */
export function fieldFinder({ spelled }: Dataset, fields: Map<string, Field>): (name: string) => Field | undefined {
  const found = new Map<string, Field | undefined>()
  return (name) =>
    spelled
      ? getOrAdd(found, name, () => matchName(name, [...fields.values()], (one) => one.name)[0])
      : fields.get(name)
}
