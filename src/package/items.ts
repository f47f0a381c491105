import { isJsonObject, type Json, type JsonObject } from '../table/json.js'

const VIEW_PARTS = ['list', 'form']
const VIEW_MAPS = ['listViews', 'formViews']

function textAt(item: Json | undefined, ...path: string[]): string | undefined {
  const value = path.reduce((value, step) => (isJsonObject(value) ? value[step] : undefined), item)
  return typeof value === 'string' ? value : undefined
}

/** The object that a view container binds. A single view has a name and an object too, but holds no views. */
function boundObject(item: Json): string | undefined {
  const isContainer =
    isJsonObject(item) &&
    (item.name === undefined || [...VIEW_PARTS, ...VIEW_MAPS].some((part) => isJsonObject(item[part])))
  return isContainer
    ? (textAt(item, 'object') ?? textAt(item, 'list', 'data', 'object') ?? textAt(item, 'form', 'data', 'object'))
    : undefined
}

/** What an item of a collection goes by. A view container goes by its object, whatever its name. */
export function itemName(collection: string, item: Json): string | undefined {
  return (collection === 'views' ? boundObject(item) : undefined) ?? textAt(item, 'name')
}

/** The names that an item declares: its own and, for a view container, those of the views inside it. */
export function declaredNames(collection: string, item: Json): string[] {
  const object = collection === 'views' ? boundObject(item) : undefined
  if (object === undefined) return [itemName(collection, item) ?? []].flat()
  const container = item as JsonObject
  const views = [
    ...VIEW_PARTS.flatMap((part) =>
      isJsonObject(container[part]) ? [[part === 'list' ? 'default' : part, container[part]] as const] : [],
    ),
    ...VIEW_MAPS.flatMap((map) => (isJsonObject(container[map]) ? Object.entries(container[map]) : [])),
  ]
  return [
    object,
    ...views.flatMap(([key, view]) =>
      [key, textAt(view, 'name') ?? key].flatMap((name) => [name, `${object}.${name}`]),
    ),
  ]
}

/** The package that an item's `_packageId` names. */
export function ownerStamp(item: Json | undefined): string | undefined {
  return textAt(item, '_packageId')
}
