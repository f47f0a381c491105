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
  for (const evolution of evolutions) {
    const { before, state, newUniqueIndexes } = evolution
    for (const index of [...newUniqueIndexes, ...state.indexes.filter(({ exempt }) => exempt)]) {
      const names = index.unbuilt ? [] : comparedBefore(evolution, index)
      if (before && names.length > 0) breaches.push(...(await breachesOf(session, before, index, names)))
    }
  }
  return breaches
}

/** The columns, by their present names, in which equal rows will break the index. None where no rows can. */
function comparedBefore({ before, state, changesBefore }: Evolution, { columns }: DeclaredIndex): string[] {
  const changes = state.changes.slice(changesBefore)
  const formerNames = columns.map(
    (name) => before?.columns.find((column) => traceColumn(column.name, changes).name === name)?.name,
  )
  const isFilled = (name: string, at: number): boolean =>
    formerNames[at] !== undefined || state.columns.some((column) => column.name === name && column.default !== null)
  return columns.every(isFilled) ? formerNames.filter((name) => name !== undefined) : []
}

/** Advice on each index across tenants that will still be unbuilt after the run. */
export async function unbuiltIndexAdvice(session: Session, evolution: Evolution): Promise<Problem[]> {
  const { before, state, newUniqueIndexes } = evolution
  const advice: Problem[] = []
  for (const index of state.indexes.filter(({ unbuilt }) => unbuilt)) {
    const names = comparedBefore(evolution, index)
    const isBlocked =
      !newUniqueIndexes.includes(index) || (before && names.length > 0 && (await hasTwins(session, before, names)))
    if (isBlocked)
      advice.push({
        code: 'SETTING_IGNORED',
        object: state.name,
        field: index.columns[0],
        message: "unique: 'global' holds only per tenant, since tenants have or would be shipped the same values",
        hint: "Write unique: 'organization', or make the values differ. The next version number tries again.",
      })
  }
  return advice
}

async function hasTwins({ dialect, query }: Session, table: Table, columns: readonly string[]): Promise<boolean> {
  return (await dialect.duplicates(query, table, columns)).length > 0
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
      if (!table || (index.unbuilt && (await hasTwins(session, table, index.columns)))) continue
      const breaches = index.unbuilt ? [] : await breachesOf(session, table, index, index.columns)
      index.unbuilt = undefined
      const exempt = tenantsOf(breaches, index)
      for (const breach of breaches) all.push(breach)
      if (index.exempt && String(index.exempt) === String(exempt)) continue
      index.exempt = exempt.length > 0 ? exempt : undefined
      await session.dialect.applyStep(session.query, table, { step: 'createIndex', index })
    }
  }
  return all
}
