import { getOrAdd } from '../collections.js'
import type { Place, Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import { canonicalJson, isJsonObject, type Json, type JsonObject } from '../table/json.js'
import type { Manifest, Package } from './artifact.js'
import { declaredNames, itemName, ownerStamp } from './items.js'

/** The top-level collections of a multi-package artifact whose items' `_packageId` is not checked. */
const UNJUDGED = ['data', 'datasets', 'jobs']

/** One package of an artifact, in the shape of an artifact of its own. */
export interface Body {
  artifact: JsonObject
  /** See `Definition`. */
  untranslated?: JsonObject
  /** Where its manifest stands in the file. */
  manifestPath: string
  /** Where each item of each collection stands in the file. */
  paths: Map<string, string[]>
}

/**
 * Splits an artifact into its packages. It is a problem where an item's `_packageId` names another package than its
 * own.
 */
export function splitArtifact(artifact: JsonObject, place: Place, problems: Problem[]): Body[] {
  const { packages, manifest, ...collections } = artifact
  const judge = (item: Json | undefined, path: string, carrier: Json | undefined): void => {
    const [stamp, id] = [ownerStamp(item), isJsonObject(carrier) ? carrier.id : undefined]
    if (stamp === undefined || typeof id !== 'string' || stamp === id) return
    const message = `its _packageId is ${quoted(stamp)}, but ${quoted(id)} carries it`
    problems.push({
      code: 'OWNED_ELSEWHERE',
      ...place,
      path,
      message,
      hint: 'Move it to that package, or correct the stamp.',
    })
  }
  const toBody = (own: JsonObject, manifestPath: string, prefix: string): Body => {
    const paths = new Map<string, string[]>()
    for (const [name, items] of Object.entries(own)) {
      if (Array.isArray(items))
        paths.set(
          name,
          items.map((_, at) => `${prefix}${name}[${at}]`),
        )
      if (name === 'manifest' || typeof items !== 'object') continue
      for (const [key, item] of Object.entries(items ?? {}))
        judge(item as Json, `${prefix}${name}${Array.isArray(items) ? `[${key}]` : `.${key}`}`, own.manifest)
    }
    return { artifact: own, manifestPath, paths }
  }
  if (!Array.isArray(packages) || packages.length === 0) return [toBody(artifact, 'manifest', '')]

  for (const [at, entry] of packages.entries()) {
    const inner = isJsonObject(entry) && isJsonObject(entry.manifest) ? entry.manifest : {}
    for (const [name, items] of isJsonObject(entry) ? Object.entries(entry) : []) {
      if (!Array.isArray(items) || !Array.isArray(inner[name])) continue
      const message = 'it stands both inside the manifest and beside it'
      problems.push({
        code: 'INVALID_SHAPE',
        ...place,
        path: `packages[${at}].${name}`,
        message,
        hint: 'Join the two lists.',
      })
    }
  }
  const bodies = packages.map((entry, at) =>
    toBody(unnested(entry), `packages[${at}].manifest`, `packages[${at}].manifest.`),
  )
  const main =
    manifest && (bodies.find((body) => idOf(body.artifact) === idOf(artifact)) ?? toBody({ manifest }, 'manifest', ''))
  for (const [name, items] of Object.entries(collections)) {
    for (const [item, at] of Array.isArray(items) ? residualItems(name, items, bodies) : []) {
      const owner = main || likeliestOwner(item, bodies)
      if (!UNJUDGED.includes(name) && itemName(name, item) !== undefined)
        judge(item, `${name}[${at}]`, owner.artifact.manifest)
      owner.artifact[name] = [...itemsIn(owner.artifact, name), item]
      getOrAdd(owner.paths, name, () => []).push(`${name}[${at}]`)
    }
  }
  return !main || bodies.includes(main) || main.paths.size === 0 ? bodies : [...bodies, main]
}

function idOf({ manifest }: JsonObject): Json | undefined {
  return isJsonObject(manifest) ? manifest.id : undefined
}

/** Where the top level has no manifest: the package that the item's stamp names, or that declares its object, or the last. */
function likeliestOwner(item: Json, bodies: readonly Body[]): Body {
  const declares = ({ artifact }: Body): boolean =>
    isJsonObject(item) && itemsIn(artifact, 'objects').some((object) => itemName('objects', object) === item.object)
  return (
    bodies.find(({ artifact }) => idOf(artifact) === ownerStamp(item)) ??
    bodies.find(declares) ??
    (bodies.at(-1) as Body)
  )
}

/** What an artifact goes by: its own manifest or, if it only holds packages, the last one's. */
export function manifestOf(artifact: object): Manifest {
  const { manifest, packages } = artifact as Partial<Package>
  return (manifest ?? packages?.at(-1)?.manifest) as Manifest
}

export function itemsIn(holder: JsonObject, collection: string): Json[] {
  return Array.isArray(holder[collection]) ? holder[collection] : []
}

/** An entry of `packages` keeps its collections inside its manifest, or beside it. */
export function unnested(entry: Json): JsonObject {
  if (!isJsonObject(entry) || !isJsonObject(entry.manifest)) return {}
  const members = Object.entries(entry.manifest)
  const manifest = Object.fromEntries(members.filter(([, value]) => !Array.isArray(value)))
  return { ...entry, ...Object.fromEntries(members.filter(([, value]) => Array.isArray(value))), manifest }
}

/** The top level's items that are no copy of a body's: by name or, for those that have none, by content. */
export function residualItems(collection: string, items: Json[], bodies: readonly Body[]): [Json, number][] {
  const content = (item: Json): string =>
    canonicalJson(
      isJsonObject(item) ? Object.fromEntries(Object.entries(item).filter(([key]) => !key.startsWith('_'))) : item,
    )
  const theirs = bodies.flatMap(({ artifact }) => itemsIn(artifact, collection))
  const names = new Set(theirs.flatMap((item) => declaredNames(collection, item)))
  const contents = new Set(theirs.filter((item) => itemName(collection, item) === undefined).map(content))
  return items.flatMap((item, at): [Json, number][] => {
    const name = itemName(collection, item)
    return (name === undefined ? contents.has(content(item)) : names.has(name)) ? [] : [[item, at]]
  })
}
