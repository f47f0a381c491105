import type { DeclaredObject, Definition } from './definition.js'

/** The package's objects with the fields and indexes that `others` add to them. */
export function withExtensions(definition: Definition, others: readonly Definition[]): Definition {
  const extended = (object: DeclaredObject): DeclaredObject => {
    const parts = [object, ...others.flatMap(({ extensions }) => extensions.get(object.name) ?? [])]
    if (parts.length === 1) return object
    return {
      ...object,
      fields: new Map(parts.flatMap(({ fields }) => [...fields])),
      indexes: parts.flatMap(({ indexes }) => indexes),
      removedFields: parts.flatMap(({ removedFields }) => removedFields),
    }
  }
  return { ...definition, objects: new Map([...definition.objects].map(([name, object]) => [name, extended(object)])) }
}

/** The packages of one artifact as if they were one, with this id and version. */
export function combined(
  definitions: readonly Definition[],
  { id, version }: Pick<Definition, 'id' | 'version'>,
): Definition {
  const [first] = definitions as [Definition]
  const objects = new Map(definitions.flatMap((definition) => [...withExtensions(definition, definitions).objects]))
  const extensions = new Map(
    definitions.flatMap((definition) => [...definition.extensions]).filter(([name]) => !objects.has(name)),
  )
  const lists = definitions.flatMap(({ body }) => Object.entries(body))
  const body = Object.fromEntries(
    lists.map(([name, value]) => [
      name,
      Array.isArray(value)
        ? lists.flatMap(([other, items]) => (other === name && Array.isArray(items) ? items : []))
        : value,
    ]),
  )
  return { ...first, id, version, objects, extensions, datasets: definitions.flatMap(({ datasets }) => datasets), body }
}
