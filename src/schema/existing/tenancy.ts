import type { Session } from '../../database/dialect.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { didYouMean, quoted } from '../../errors/wording.js'
import type { ExistingState, SiteState } from '../../ledger/site.js'
import { traceColumn } from '../../package/column-changes.js'
import { DEFAULT_TENANT_COLUMN, invalidSettings } from '../../settings.js'
import { looseName } from '../../table/names.js'
import { columnAt, type Table, type TableFacts } from '../../table/table.js'
import type { SiteTables } from '../site-tables.js'
import { columnInSettings } from './columns.js'

function tenancyText(table: Table): string {
  const { tenancy } = table
  return tenancy.by === 'column'
    ? columnAt(table, tenancy.column).name
    : tenancy.by === 'parent'
      ? '(its parent)'
      : '(global)'
}

function sourceText(tables: SiteTables): string {
  const { tenantSource } = tables.context.settings
  const table = tenantSource && tables.find(tenantSource.table)
  const primary = table?.primaryKey.length === 1 ? columnAt(table, table.primaryKey[0] as number).name : 'id'
  const at = table && tenantSource.id !== undefined ? columnInSettings(table, tenantSource.id) : undefined
  const id = table?.columns[at ?? -1]?.name ?? tenantSource?.id ?? primary
  return tenantSource ? `${table?.label ?? tenantSource.table}.${id}` : "(Seedkeep's own list)"
}

export function existingState(state: SiteState, table: Table): ExistingState {
  const known = state.existing.find(({ name }) => name === table.label)
  const fresh = known ?? { name: table.label, formerNames: [], tenancy: tenancyText(table), changes: [] }
  if (!known) state.existing.push(fresh)
  return fresh
}

export function recordTenancy(state: SiteState, seeded: readonly Table[], tables: SiteTables): void {
  state.tenantSource = sourceText(tables)
  for (const table of seeded) if (!table.declared) existingState(state, table).tenancy = tenancyText(table)
}

/**
 * Throws if the settings tell tenants apart in another way than when the site was seeded. Tenants would then seem to
 * have left, and their rows to be deleted.
 */
export function assertSameTenancy({ tenantSource, existing, packages }: SiteState, tables: SiteTables): void {
  const problems: Problem[] = []
  const compare = (was: string, now: string, place: Partial<Problem>, what: string): void => {
    if (looseName(was) !== looseName(now))
      problems.push({
        code: 'INVALID_SETTINGS',
        ...place,
        message: `${what} ${now} under these settings, but ${was} when the site was seeded`,
      })
  }
  if (tenantSource !== undefined)
    compare(tenantSource, sourceText(tables), { path: 'tenantSource' }, 'tenants come from')
  for (const { name, tenancy, changes } of existing) {
    const table = tables.find(name)
    if (table && !table.declared)
      compare(
        traceColumn(tenancy, changes).name,
        tenancyText(table),
        { path: 'tenantColumn', object: name },
        "its rows' tenant is",
      )
  }
  if (problems.length === 0 || packages.length === 0) return
  const summary =
    'The settings are not those that this site was seeded with. Use its settings file (--config) or, if the change is meant, apply with --change-tenancy:'
  throw new SeedkeepError('INVALID_SETTINGS', summary, { problems })
}

/** Throws if no table has the tenant column that the settings name. A misspelt one would make every table global. */
export async function assertTenantColumnExists(
  { dialect, query }: Session,
  { context, facts }: SiteTables,
): Promise<void> {
  const { tenantColumn } = context.settings
  const namesIn = (tables: readonly TableFacts[]): string[] =>
    tables.flatMap(({ columns }) => columns.map(({ name }) => name))
  const isAmong = (names: string[]): boolean => names.some((name) => looseName(name) === looseName(tenantColumn))
  const aliases = Object.values(context.settings.tables).flatMap(({ columns = {} }) => Object.keys(columns))
  if (tenantColumn === DEFAULT_TENANT_COLUMN || isAmong([...aliases, ...namesIn(facts)])) return
  const all = namesIn(await dialect.describe(query, await dialect.tableNames(query)))
  if (!isAmong(all))
    throw invalidSettings([
      {
        code: 'UNKNOWN_COLUMN',
        path: 'tenantColumn',
        message: `no table has a column ${quoted(tenantColumn)}`,
        hint: didYouMean(tenantColumn, all),
      },
    ])
}
