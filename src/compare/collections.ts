import { groupBy, unique } from '../collections.js'
import { itemName } from '../package/items.js'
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
    const [before, after] = [itemsByName(name, installed[name]), itemsByName(name, incoming[name])]
    const added = [...after.keys()].filter((item) => !before.has(item))
    const removed = [...before.keys()].filter((item) => !after.has(item))
    const changed = [...after.keys()].filter((item) => before.has(item) && before.get(item) !== after.get(item))
    return [name, { added, removed, changed }] as const
  })
  return Object.fromEntries(
    changes.filter(([, { added, removed, changed }]) => added.length + removed.length + changed.length > 0),
  )
}

function itemsByName(kind: string, collection: Json | undefined): Map<string, string> {
  if (isJsonObject(collection))
    return new Map(Object.entries(collection).map(([name, item]) => [name, canonicalJson(item)]))
  const items = Array.isArray(collection) ? [...collection.entries()] : []
  const named = groupBy(
    items,
    ([index, item]) => (typeof item === 'string' ? item : itemName(kind, item)) ?? `#${index + 1}`,
  )
  return new Map([...named].map(([name, same]) => [name, canonicalJson(same.map(([, item]) => item))]))
}
