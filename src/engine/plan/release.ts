import { createHash } from 'node:crypto'
import type { Catalog, Condition } from '../../catalog/catalog.js'
import { type Compiled, compile } from '../../catalog/compile.js'
import { conditionsIn } from '../../catalog/conditions.js'
import { restoreLineage } from '../../catalog/lineage.js'
import { getOrAdd, unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { readArchived } from '../../ledger/archive.js'
import { unpackBody } from '../../ledger/bodies.js'
import { parseLineage, type ReleaseLineage, readRelease } from '../../ledger/releases.js'
import { unreadableLedger } from '../../ledger/tables.js'
import type { Inputs } from '../../ledger/tenants.js'
import { type View, viewOf } from '../../merge/view.js'
import type { Definition } from '../../package/definition.js'
import { readStored } from '../../package/read.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { idShapeOf } from '../../table/id-shape.js'
import { columnAt } from '../../table/table.js'

/** One content of a package, read against today's tables. */
export class Release {
  readonly #views = new Map<string, View>()
  readonly catalog: Catalog
  /** Changes when the settings or the tables change what the same records mean. */
  readonly layout: string
  /** See `Inputs`. */
  readonly keys: string | undefined
  readonly conditions: Condition[]

  constructor(
    readonly id: string,
    readonly definition: Definition,
    readonly compiled: Compiled,
  ) {
    this.catalog = compiled.catalog
    this.conditions = conditionsIn(this.catalog)
    const shipped = this.catalog.datasets.filter((dataset) => !dataset.dropped)
    const meaning = shipped.map(({ table, global }) => [
      table.label,
      global,
      table.declared ? [] : table.secrets.map((column) => columnAt(table, column).name),
    ])
    this.layout = digestOf(JSON.stringify(meaning)).slice(0, 8)
    const keys = unique(shipped.map(({ table }) => table)).flatMap((table) => {
      const undeclared = table.declared ? [] : table.references.filter(({ enforced }) => !enforced)
      const links = undeclared.map(({ columns, object }) => [columns.map((at) => columnAt(table, at).name), object])
      return table.firstId || links.length > 0 ? [[table.label, idShapeOf(table), links]] : []
    })
    this.keys = keys.length > 0 ? digestOf(JSON.stringify(keys.sort())).slice(0, 8) : undefined
  }

  get package(): string {
    return this.definition.id
  }

  view(inputs: Omit<Inputs, 'layout'>): View {
    const isLocalized = this.catalog.datasets.some(({ authored }) => authored.locales.length > 0)
    return getOrAdd(
      this.#views,
      JSON.stringify([inputs.env, isLocalized && inputs.locale, inputs.mode, inputs.met, inputs.lacks]),
      () => viewOf(this.catalog, inputs),
    )
  }
}

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex')
}

/**
 * Makes the ids of new releases from all that they were worked out from, so that sites that are alike stay alike.
 * That includes the site's next slot, which only grows, so no site gets an id twice.
 */
export function releaseIds(likeness: string): () => string {
  let made = 0
  return () => createHash('sha256').update(`${likeness} ${made++}`).digest('base64url').slice(0, 12)
}

export interface SavedRelease {
  definition: Definition
  lineage: ReleaseLineage
}

/** Undefined where the ledger doesn't have it. */
export async function findSavedRelease(
  session: Session,
  id: string,
  hasArchive = false,
): Promise<SavedRelease | undefined> {
  const stored = (await readRelease(session, id)) ?? (hasArchive ? await readArchived(session, id) : undefined)
  if (!stored) return undefined
  return {
    definition: readStored(unpackBody(stored.body)),
    lineage: parseLineage(stored.lineage),
  }
}

export async function loadSavedRelease(session: Session, id: string): Promise<SavedRelease> {
  const saved = await findSavedRelease(session, id)
  if (saved) return saved
  throw unreadableLedger('an installed version is missing from it. Restore its tables from a backup.')
}

export function restoreRelease(id: string, { definition, lineage }: SavedRelease, tables: SiteTables): Release {
  const asInstalled = tables.since(lineage.changes)
  const compiled = compile(definition, asInstalled)
  restoreLineage(compiled.catalog, lineage, asInstalled)
  return new Release(id, definition, compiled)
}
