import type { Key } from '../catalog/keys.js'
import { groupBy } from '../collections.js'
import type { Dataset, Definition } from '../package/definition.js'
import type { Mode } from '../package/modes.js'
import { canonicalJson } from '../table/json.js'
import type { RenamedField } from './fields.js'
import { followingTargets, referencesIn, type Twins } from './following.js'
import { type Outline, outline, withKey } from './outline.js'
import { type Pairing, pairRecords } from './records.js'
import { type Secret, secretTest } from './secrets.js'
import { type Suspect, type SuspectedRecordRename, suspectsIn } from './suspects.js'
import { type CellChange, changedCells, type NewRecord, newRecords, type Room, USUAL_ROOM } from './values.js'

export interface DatasetChange {
  object: string
  /** The installed version's name for it, where the dataset has `renamedFrom`. */
  previousObject?: string
  key: string[]
  locales: string[]
  mode: Mode
  /** The installed version's mode, where it differs. */
  previousMode?: Mode
  /** `columns` stands for the fields that the records give, and for the `columns` setting. */
  changes: ('object' | 'records' | 'mode' | 'columns' | 'env' | 'onRemove' | 'when' | 'inherit')[]
  /** A record with no key goes by its position, as `#3`. A key renamed with `$was` is a changed record. */
  records: { added: Key[]; removed: Key[]; changed: Key[] }
  /** The cells that differ in the changed records. */
  cells: CellChange[]
  /** The values of the added records. */
  newRecords: NewRecord[]
  suspectedRenames: SuspectedRecordRename[]
  /** How many items each of those three lists leaves out. */
  omitted: { cells: number; newRecords: number; suspectedRenames: number }
}

export interface DatasetComparison {
  added: DatasetChange[]
  removed: DatasetChange[]
  changed: DatasetChange[]
}

interface Terms {
  renames: readonly RenamedField[]
  secrets: readonly Secret[]
  room: Room
}

export function compareDatasets(
  installed: Definition | undefined,
  incoming: Definition,
  terms: Terms,
): { datasets: DatasetComparison; suspects: Suspect[] } {
  const objectOf = ({ object }: Dataset): string =>
    incoming.datasets.find(({ renamedFrom }) => renamedFrom.includes(object))?.object ?? object
  const identity = ({ dataset, key }: Outline): string =>
    JSON.stringify([objectOf(dataset), key.toSorted(), dataset.locales.toSorted()])
  const versions = { ...outlinesOf(installed, incoming, objectOf, terms), definition: incoming }
  const before = groupBy(versions.installed, identity)
  const datasets: DatasetComparison = { added: [], removed: [], changed: [] }
  const paired = versions.incoming.map((after): Twins => {
    const twins = before.get(identity(after)) ?? []
    const sameEnv = twins.filter(({ dataset }) => sameSet(dataset.env, after.dataset.env))
    const closest = sameEnv.find(({ dataset }) => dataset.when === after.dataset.when) ?? sameEnv[0]
    const [twin] = twins.splice(closest ? twins.indexOf(closest) : 0, 1).map((one) => withKey(one, after.key))
    return { before: twin, after, pairing: pairRecords(twin, after) }
  })
  const suspects = followingTargets(paired, referencesIn(incoming)).flatMap(({ before: twin, after, pairing }) => {
    const found = twin ? suspectsIn(twin, after, pairing, versions) : []
    const change = describe(twin, after, pairing, found, terms.room)
    if (!twin) datasets.added.push(change)
    else if (change.changes.length > 0) datasets.changed.push(change)
    return found
  })
  datasets.removed = [...before.values()]
    .flat()
    .map((gone) => describe(gone, undefined, pairRecords(gone, undefined), [], terms.room))
  return { datasets, suspects }
}

/** `objectOf` gives the name that a dataset's object has in the incoming version. */
function outlinesOf(
  installed: Definition | undefined,
  incoming: Definition,
  objectOf: (dataset: Dataset) => string,
  { renames, secrets }: Terms,
): { installed: Outline[]; incoming: Outline[] } {
  const columnRenames = (datasets: readonly Dataset[]): RenamedField[] =>
    datasets.flatMap(({ object, renamedColumns }) => renamedColumns.map((link) => ({ object, ...link })))
  const links = [...renames, ...columnRenames(incoming.datasets)]
  const linksOf = (dataset: Dataset): RenamedField[] => links.filter(({ object }) => object === objectOf(dataset))
  // Secrets follow the renames of both versions, since the incoming one may be the older.
  const all = [...(installed?.datasets ?? []), ...incoming.datasets]
  const namings = all.map(({ object, renamedFrom }) => [object, ...renamedFrom])
  const secretsOf = ({ object }: Dataset): ((column: string) => boolean) =>
    secretTest(secrets, namings.filter((names) => names.includes(object)).flat(), [...renames, ...columnRenames(all)])
  return {
    installed: installed?.datasets.map((one) => outline(one, installed, linksOf(one), secretsOf(one))) ?? [],
    incoming: incoming.datasets.map((one) => outline(one, incoming, [], secretsOf(one))),
  }
}

function describe(
  before: Outline | undefined,
  after: Outline | undefined,
  pairing: Pairing,
  suspects: readonly Suspect[],
  room: Room,
): DatasetChange {
  const { dataset, key } = (after ?? before) as Outline
  const { added, removed, changed } = pairing
  const differs = before &&
    after && {
      object: before.dataset.object !== dataset.object,
      records: added.length + removed.length + changed.length > 0,
      mode: before.dataset.mode !== dataset.mode,
      columns: before.columnSettings !== after.columnSettings || !sameSet(before.fields, after.fields),
      env: !sameSet(before.dataset.env, dataset.env),
      onRemove: canonicalJson(before.dataset.onRemove) !== canonicalJson(dataset.onRemove),
      when: before.dataset.when !== dataset.when,
      inherit: Boolean(before.dataset.inherit) !== Boolean(dataset.inherit),
    }
  const changes = Object.entries(differs ?? {}).flatMap(([what, does]) =>
    does ? [what as DatasetChange['changes'][number]] : [],
  )
  const cells = before && after && changedCells(before, after, pairing, room)
  const fresh = after && newRecords(after, added, room)
  // These are only keys, so they are listed even where there is no room for values.
  const renames = suspects.slice(0, Math.max(room.items, USUAL_ROOM.items))
  return {
    object: dataset.object,
    ...(differs?.object && { previousObject: before?.dataset.object }),
    key,
    locales: dataset.locales,
    mode: dataset.mode,
    ...(differs?.mode && { previousMode: before?.dataset.mode }),
    changes,
    records: { added: keysAt(after, added), removed: keysAt(before, removed), changed: keysAt(after, changed) },
    cells: cells?.items ?? [],
    newRecords: fresh?.items ?? [],
    suspectedRenames: renames.map(({ from, to }) => ({ from, to })),
    omitted: {
      cells: cells?.omitted ?? 0,
      newRecords: fresh?.omitted ?? 0,
      suspectedRenames: suspects.length - renames.length,
    },
  }
}

function keysAt(outline: Outline | undefined, positions: readonly number[]): Key[] {
  const keys = outline?.keys ?? []
  return positions.map((at) => keys[at] as Key)
}

function sameSet(one: readonly string[], other: readonly string[]): boolean {
  return JSON.stringify(one.toSorted()) === JSON.stringify(other.toSorted())
}
