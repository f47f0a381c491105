import { groupBy, unique } from '../collections.js'
import { canonicalJson, isJsonObject, type Json, type JsonObject } from '../table/json.js'

export interface CollectionChange {
  added: string[]
  removed: string[]
  changed: string[]
}

const COMPARED_ELSEWHERE = ['manifest', 'objects', 'objectExtensions', 'data', 'packages']

/** The collections that Seedkeep only carries, such as views and flows. Those that are the same are left out. */
export function compareCollections(installed: JsonObject, incoming: JsonObject): Record<string, CollectionChange> {
  const names = unique([...Object.keys(installed), ...Object.keys(incoming)]).filter(
    (name) => !COMPARED_ELSEWHERE.includes(name),
  )
  const changes = names.map((name) => {
    const [before, after] = [itemsByName(installed[name]), itemsByName(incoming[name])]
    const added = [...after.keys()].filter((item) => !before.has(item))
    const removed = [...before.keys()].filter((item) => !after.has(item))
    const changed = [...after.keys()].filter((item) => before.has(item) && before.get(item) !== after.get(item))
    return [name, { added, removed, changed }] as const
  })
  return Object.fromEntries(
    changes.filter(([, { added, removed, changed }]) => added.length + removed.length + changed.length > 0),
  )
}

function itemsByName(collection: Json | undefined): Map<string, string> {
  if (isJsonObject(collection))
    return new Map(Object.entries(collection).map(([name, item]) => [name, canonicalJson(item)]))
  const items = Array.isArray(collection) ? [...collection.entries()] : []
  const named = groupBy(items, ([index, item]) => nameOf(item) ?? `#${index + 1}`)
  return new Map([...named].map(([name, same]) => [name, canonicalJson(same.map(([, item]) => item))]))
}

/** A view container has no name of its own, and goes by the object that it shows. */
function nameOf(item: Json): string | undefined {
  const paths = [[], ['name'], ['id'], ['object'], ['list', 'data', 'object'], ['form', 'data', 'object']]
  const values = paths.map((path) =>
    path.reduce<Json | undefined>((value, step) => (isJsonObject(value) ? value[step] : undefined), item),
  )
  return values.find((value) => typeof value === 'string')
}
