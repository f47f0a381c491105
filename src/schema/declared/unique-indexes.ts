import type { DeclaredIndex } from '../../catalog/declared-table.js'
import { unique } from '../../collections.js'
import type { Session } from '../../database/dialect.js'
import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import type { SiteState } from '../../ledger/site.js'
import { traceColumn } from '../../package/column-changes.js'
import { columnIndex, type Table } from '../../table/table.js'
import type { Evolution } from './evolve.js'

/**
 * Two of a tenant's rows that a unique index forbids. The index leaves that tenant out, so that it holds up no other,
 * and takes it in once its rows are mended.
 */
export interface Breach {
  tenant: string
  object: string
  index: DeclaredIndex
  ids: string[]
}

export function breachProblem({ tenant, object, index, ids }: Breach): Problem {
  const fields = index.columns.filter((name) => name !== 'organization_id')
  const message = `the rows ${ids.map(quoted).join(' and ')} are equal in ${fields.join(', ')}, which must now be unique`
  return {
    code: 'UNIQUE_VIOLATION',
    ...(tenant && { tenant }),
    object,
    field: fields[0],
    message,
    hint: 'Change or delete one of them, and apply again.',
  }
}

/** The breaches as far as they show before the schema steps are done. */
export async function foreseeBreaches(session: Session, evolutions: readonly Evolution[]): Promise<Breach[]> {
  const breaches: Breach[] = []
  for (const { before, state, changesBefore, newUniqueIndexes } of evolutions) {
    for (const index of before ? [...newUniqueIndexes, ...state.indexes.filter(({ exempt }) => exempt)] : []) {
      const table = before as Table
      const formerNames = index.columns.map(
        (name) =>
          table.columns.find((column) => traceColumn(column.name, state.changes.slice(changesBefore)).name === name)
            ?.name,
      )
      const isFilled = (name: string, at: number): boolean =>
        formerNames[at] !== undefined || state.columns.some((column) => column.name === name && column.default !== null)
      const names = formerNames.filter((name) => name !== undefined)
      if (names.length > 0 && index.columns.every(isFilled))
        breaches.push(...(await breachesOf(session, table, index, names)))
    }
  }
  return breaches
}

async function breachesOf(
  session: Session,
  table: Table,
  index: DeclaredIndex,
  columns: readonly string[],
): Promise<Breach[]> {
  const found = await session.dialect.duplicates(
    session.query,
    table,
    columns.filter((name) => columnIndex(table, name) !== undefined),
  )
  const breaches = found.map(({ tenant, ids }) => ({ tenant: tenant ?? '', object: table.label, index, ids }))
  if (breaches.length > 0 && table.tenancy.by === 'nothing') {
    throw new SeedkeepError('SCHEMA_CONFLICT', 'The rows that are there break a new unique index:', {
      problems: breaches.slice(0, 20).map(breachProblem),
    })
  }
  return breaches
}

export function exemptionsDiffer(evolutions: readonly Evolution[], breaches: readonly Breach[]): boolean {
  return evolutions.some(({ state }) =>
    state.indexes.some((index) => index.exempt && String(index.exempt) !== String(tenantsOf(breaches, index))),
  )
}

function tenantsOf(breaches: readonly Breach[], { name }: DeclaredIndex): string[] {
  return unique(breaches.filter(({ index }) => index.name === name).map(({ tenant }) => tenant)).sort()
}

/** Creates the `missing` unique indexes, and brings those that leave tenants out up to date, here and in `state`. */
export async function settleUniqueIndexes(
  session: Session,
  state: SiteState,
  tableOf: (name: string) => Table | undefined,
  missing: readonly string[],
): Promise<Breach[]> {
  const all: Breach[] = []
  for (const declared of state.declared) {
    const table = tableOf(declared.name)
    for (const index of declared.indexes.filter(({ name, exempt }) => exempt || missing.includes(name))) {
      if (!table) continue
      const breaches = await breachesOf(session, table, index, index.columns)
      const exempt = tenantsOf(breaches, index)
      for (const breach of breaches) all.push(breach)
      if (index.exempt && String(index.exempt) === String(exempt)) continue
      index.exempt = exempt.length > 0 ? exempt : undefined
      await session.dialect.applyStep(session.query, table, { step: 'dropIndex', name: index.name })
      await session.dialect.applyStep(session.query, table, { step: 'createIndex', index })
    }
  }
  return all
}
