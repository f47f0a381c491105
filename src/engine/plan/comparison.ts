import { lookOf } from '../../catalog/similar-keys.js'
import { asList } from '../../collections.js'
import { type PackageComparison, reviewDefinitions } from '../../compare/compare.js'
import { type Secret, secretsInSettings } from '../../compare/secrets.js'
import { renameWarnings, type Suspect } from '../../compare/suspects.js'
import { ALL_ROOM, USUAL_ROOM } from '../../compare/values.js'
import type { Problem } from '../../errors/problem.js'
import { traceColumn } from '../../package/column-changes.js'
import type { SiteTables } from '../../schema/site-tables.js'
import { columnAt } from '../../table/table.js'
import type { PackageRequest } from '../request.js'
import type { Release } from './release.js'

/** Compares an arriving release with the installed one, in the light of what the site's tables and ledger know. */
export function compareReleases(
  installed: Release | undefined,
  arriving: Release,
  tables: SiteTables,
  { renames, full, incoming }: PackageRequest,
): { plan: PackageComparison; renameWarnings: Problem[] } {
  const secrets = [
    ...secretsInSettings(tables.context.settings.tables),
    ...secretColumns(arriving, tables),
    ...(installed ? [...secretColumns(installed, tables), ...lostColumns(installed)] : []),
  ]
  const terms = { links: renames, secrets, room: full ? ALL_ROOM : USUAL_ROOM }
  const { comparison, suspects } = reviewDefinitions(installed?.definition, arriving.definition, terms)
  // A rollback's content is not the author's to change any more.
  const isRollback = incoming.some(({ restores }) => restores)
  return { plan: comparison, renameWarnings: isRollback ? [] : renameWarnings(landingAsNew(suspects, arriving)) }
}

/** The secret columns of a release's tables, under their former names too. Another package may have declared them. */
function secretColumns({ catalog }: Release, tables: SiteTables): Secret[] {
  return catalog.datasets.flatMap(({ table, authored: { object } }) => {
    const names = table.secrets.map((column) => columnAt(table, column).name)
    const { changes } = tables.history(table)
    const former = changes.filter(({ column }, at) => names.includes(traceColumn(column, changes.slice(at)).name))
    return [...names, ...former.map(({ column }) => column)].map((column) => ({ object, column }))
  })
}

/**
 * The columns that a release ships and its tables no longer have. They count as secret, since the settings can no
 * longer say whether they were.
 */
function lostColumns({ compiled }: Release): Secret[] {
  return compiled.problems.flatMap(({ code, object, field }) =>
    code === 'UNKNOWN_COLUMN' && object && field ? [{ object, column: field }] : [],
  )
}

/**
 * The suspected renames whose new key would get a new row, once for each record whatever its locales. Keys that look
 * the same are left to the warning `SIMILAR_KEYS`.
 */
function landingAsNew(suspects: readonly Suspect[], { catalog }: Release): Suspect[] {
  const bySlot = new Map<number, Suspect>()
  for (const suspect of suspects) {
    const slot = catalog.datasets.find(({ authored }) => authored === suspect.dataset)?.records[suspect.record]
      ?.identity.slot
    // The slots above the catalog's order are new. Any other record has a row already, as under a key that it once had.
    const isNew = slot !== undefined && slot > catalog.order && !bySlot.has(slot)
    if (isNew && lookOf(asList(suspect.from)) !== lookOf(asList(suspect.to))) bySlot.set(slot, suspect)
  }
  return [...bySlot.values()]
}
