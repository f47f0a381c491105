import type { Tables } from '../catalog/catalog.js'
import { describeDeclared } from '../catalog/declared-table.js'
import { unique } from '../collections.js'
import { type Dialect, typesIn } from '../database/dialect.js'
import { SeedkeepError } from '../errors/error.js'
import type { Problem } from '../errors/problem.js'
import type { TableHistory } from '../ledger/entries.js'
import type { DeclaredState, SiteState } from '../ledger/site.js'
import type { TypeOfStorage } from '../package/column-changes.js'
import type { ResolvedSettings } from '../settings.js'
import { isCurrentShape } from '../table/id-shape.js'
import { looseName } from '../table/names.js'
import { columnIndex, type Table, type TableFacts, type TableName } from '../table/table.js'
import { type NamedSettings, unusedColumns, withColumnSettings } from './existing/columns.js'
import { describeExisting, splitTarget } from './existing/describe.js'
import { type Generators, generatorName } from './existing/generators.js'
import { TableNames } from './table-names.js'

/** Marks the column that keeps a field's values from before a conversion. */
export const BACKUP_MARK = '__was_'

export interface TableContext {
  settings: ResolvedSettings
  idMakers: Generators
  /** In a plan that may read only seeded tables: gets the names of the others that it would have read. */
  unread?: Set<string>
}

/**
 * The names that the `tables` setting mentions. A reference's target may have a column's name after it.
 * Settings from an ORM list every table, so with `wanted` this leaves out those that neither it nor a reference names.
 */
export function tablesInSettings({ tables }: ResolvedSettings, wanted?: readonly string[]): string[] {
  const targets = Object.values(tables)
    .flatMap(({ references = {} }) => Object.values(references))
    .flatMap((target) => [target, splitTarget(target).table])
  const named = wanted && new Set([...wanted, ...targets].map(looseName))
  const own = Object.entries(tables).flatMap(([name, { table = name, references }]) =>
    !named || references || named.has(looseName(name)) ? [name, table] : [],
  )
  return [...own, ...targets]
}

/** The tables that a run can meet, declared or existing, as they are once its schema steps are done. */
export class SiteTables {
  readonly #described = new Map<string, Table | undefined>()
  readonly #found = new Map<string, Table | undefined>()
  readonly #declared: Map<string, DeclaredState>
  readonly #names: TableNames
  readonly typeOf: TypeOfStorage

  constructor(
    readonly context: TableContext,
    readonly dialect: Dialect,
    readonly facts: readonly TableFacts[],
    readonly state: Pick<SiteState, 'declared' | 'existing' | 'homes'>,
    readonly datasetKeys: ReadonlyMap<string, readonly string[]>,
  ) {
    this.#declared = new Map(state.declared.map((declared) => [declared.name, declared]))
    this.#names = new TableNames(
      [...this.#declared.keys()],
      facts,
      state.existing,
      context.settings.tables,
      context.settings.schema,
    )
    this.typeOf = typesIn(dialect)
  }

  /** The labels of the tables that a name in a package or the settings could mean. */
  candidates(name: string): string[] {
    return this.#names.candidates(name)
  }

  readonly find = (name: string): Table | undefined => {
    if (!this.#found.has(name)) {
      const [label, ...others] = this.candidates(name)
      this.#found.set(name, label === undefined || others.length > 0 ? undefined : this.#describe(label))
    }
    return this.#found.get(name)
  }

  factsOf(label: string): TableFacts | undefined {
    return this.facts.find((facts) => facts.label === label)
  }

  declaredTables(): Table[] {
    return [...this.#declared.keys()].flatMap((name) => this.find(name) ?? [])
  }

  /** The tables that the settings give references to. */
  withUndeclaredReferences(): Table[] {
    const { tables } = this.context.settings
    return Object.keys(tables).flatMap((name) => (tables[name]?.references && this.find(name)) || [])
  }

  /** The columns that the settings name, and their tables lack. */
  unusedColumns(): Problem[] {
    return Object.entries(this.context.settings.tables).flatMap(([name, own]) => {
      const facts = this.factsOf(String(this.candidates(name)))
      return facts ? unusedColumns(facts, name, own) : []
    })
  }

  /** Throws where rows may be hidden, and the settings don't say how to see a tenant's. */
  assertReadable(table: Table): void {
    if (!this.context.settings.rowSecurity) assertVisible(table)
  }

  history(table: Table): TableHistory {
    return {
      table,
      changes:
        (this.#declared.get(table.label) ?? this.state.existing.find(({ name }) => name === table.label))?.changes ??
        [],
      typeOf: this.typeOf,
    }
  }

  changeCounts(): [string, number][] {
    return [...this.#declared.values(), ...this.state.existing]
      .filter(({ changes }) => changes.length > 0)
      .map(({ name, changes }) => [name, changes.length])
  }

  /** The tables for a release that was installed when they had been through `counts` column changes. */
  since(counts: readonly [string, number][]): Tables {
    const seen = new Map(counts.map(([name, count]) => [this.find(name)?.label, count]))
    return {
      find: this.find,
      changesSince: (table) => this.history(table).changes.slice(seen.get(table.label) ?? 0),
      typeOf: this.typeOf,
    }
  }

  #describe(label: string): Table | undefined {
    if (this.#described.has(label)) return this.#described.get(label)
    this.#described.set(label, undefined)
    const [declared, facts] = [this.#declared.get(label), this.factsOf(label)]
    try {
      const table = declared ? declaredTable(declared, facts, this.dialect) : facts && this.existing(facts)
      this.#described.set(label, table)
      return table
    } catch (error) {
      // The next call must meet the same error, and not a table that seems to be missing.
      this.#described.delete(label)
      throw error
    }
  }

  #settingsOf({ label }: TableFacts): NamedSettings {
    const { settings, idMakers } = this.context
    const name = this.#names.inSettings(label)
    if (name === undefined) return { name: label, generator: () => undefined }
    return { ...settings.tables[name], name, generator: (column) => idMakers.get(generatorName(name, column)) }
  }

  existing(facts: TableFacts): Table {
    if (!this.factsOf(facts.label))
      return new SiteTables(this.context, this.dialect, [...this.facts, facts], this.state, this.datasetKeys).existing(
        facts,
      )
    const { settings } = this.context
    const isThis = (name: string): boolean => String(this.candidates(name)) === facts.label
    const own = this.#settingsOf(facts)
    const labelOf = (target: TableName): string | undefined =>
      this.facts.find(({ schema, name }) => schema === target.schema && name === target.name)?.label
    const table = describeExisting(withColumnSettings(facts, own, this.dialect), {
      settings: own,
      tenantColumn: settings.tenantSource && isThis(settings.tenantSource.table) ? null : settings.tenantColumn,
      fallbackId: [...this.datasetKeys].find(([name]) => isThis(name))?.[1] ?? [],
      labelOf,
      tableAt: (label) => this.#describe(label),
      outlineOf: (name) => {
        const [label = '', ...others] = this.candidates(name)
        if (others.length > 0) return undefined
        if (this.#declared.has(label)) return this.#describe(label)
        const found = this.factsOf(label)
        return found && withColumnSettings(found, this.#settingsOf(found), this.dialect)
      },
    })
    const names = [facts.label, ...(this.state.existing.find(({ name }) => name === facts.label)?.formerNames ?? [])]
    const first = this.state.homes?.find(({ name }) => names.includes(name))?.id
    return first && !isCurrentShape(table, first) ? { ...table, firstId: first } : table
  }
}

/** The columns that no field accounts for come last: backups, which are never compared, and any that the app added. */
export function declaredTable(state: DeclaredState, facts: TableFacts | undefined, dialect: Dialect): Table {
  const table = describeDeclared(state.name, state, dialect.columnTypes)
  if (!facts) return table
  const wasOurs = (name: string): boolean => state.changes.some((change) => change.column === name)
  const extras = facts.columns.filter(({ name }) => columnIndex(table, name) === undefined && !wasOurs(name))
  const backups = extras.flatMap(({ name }, at) => (name.includes(BACKUP_MARK) ? [table.columns.length + at] : []))
  const { schema, hasTriggers, hasInsertTriggers, rewritesWrites, lacksTransactions, hidesRows } = facts
  return {
    ...table,
    schema,
    hasTriggers,
    hasInsertTriggers,
    rewritesWrites,
    lacksTransactions,
    hidesRows,
    columns: [...table.columns, ...extras],
    secrets: [...table.secrets, ...backups],
  }
}

/** Throws for tables whose storage engine has no transactions, which a failed run would leave half written. */
export function assertTransactional(tables: readonly Table[]): void {
  const problems = unique(tables.filter(({ lacksTransactions }) => lacksTransactions)).map(
    ({ label }): Problem => ({
      code: 'SCHEMA_CONFLICT',
      object: label,
      message: "the table's storage engine has no transactions",
      hint: `Run ALTER TABLE ${label} ENGINE = InnoDB.`,
    }),
  )
  if (problems.length > 0)
    throw new SeedkeepError('SCHEMA_CONFLICT', 'A failed write could not be undone:', { problems })
}

/** Throws if row-level security may hide rows of the table or of its parents, since those would read as deleted. */
export function assertVisible(table: TableFacts | Table): void {
  if (table.hidesRows) {
    const hint =
      "Connect as a role that has BYPASSRLS, or as the table's owner if the table does not FORCE row-level security. For all but adopt, export and changes to declared fields, the rowSecurity setting will do too."
    const problems = [
      {
        code: 'ROW_SECURITY' as const,
        object: table.label,
        message: 'row-level security may hide rows from this role',
        hint,
      },
    ]
    throw new SeedkeepError('ROW_SECURITY', 'Hidden rows would read as deleted:', { problems })
  }
  if ('tenancy' in table && table.tenancy.by === 'parent') assertVisible(table.tenancy.parent)
}
