import { groupBy, unique } from '../../collections.js'
import { looseName } from '../../table/names.js'
import type { Column, ForeignKey, IndexDefinition, TableFacts, TableName, UniqueKey } from '../../table/table.js'
import type { Query, Referrer } from '../dialect.js'
import { uniqueKeyOf } from '../shared/unique-keys.js'
import { expressionSql, type RawColumn, toColumn } from './column-facts.js'
import type { Server } from './link.js'
import { conditionalIn } from './partial-index.js'
import { asText, quote, textLiteral } from './values.js'

/** Starts the names of the columns and indexes that Seedkeep adds to declared tables for its own use. */
export const HELPER_PREFIX = 'seedkeep__'

const TABLE_TYPES = "('BASE TABLE', 'SYSTEM VERSIONED')"

type Part = IndexDefinition['parts'][number]

interface Raw {
  table: { transactions: string | null; comment: string }
  column: RawColumn
  index: { name: string; position: number; column: string | null; prefix: number | null; formula?: string | null }
  key: { name: string; position: number; column: string; schema: string; table: string; target: string }
  rule: { name: string; onUpdate: string }
  trigger: { event: string }
  check: { clause: string }
}
type RawTable = { name: string } & { [Kind in keyof Raw]: Raw[Kind][] }

/** For each kind of fact: its view, the columns that name its database and table, its fields, and any condition. */
function sources({ isMariaDb }: Server): Partial<Record<keyof Raw, string[]>> {
  const engine = 'select e.transactions from information_schema.engines e where e.engine = i.engine'
  return {
    table: [
      'tables',
      'table_schema',
      'table_name',
      `'transactions', (${engine}), 'comment', ${asText('table_comment')}`,
      `table_type in ${TABLE_TYPES}`,
    ],
    column: [
      'columns',
      'table_schema',
      'table_name',
      `'name', column_name, 'position', ordinal_position, 'dataType', ${asText('data_type')}, 'columnType', ${asText('column_type')},
       'collation', collation_name, 'nullable', is_nullable, 'default', ${asText('column_default')}, 'extra', extra,
       'formula', ${asText('generation_expression')}`,
    ],
    index: [
      'statistics',
      'table_schema',
      'table_name',
      `'name', index_name, 'position', seq_in_index, 'column', column_name, 'prefix', sub_part${isMariaDb ? '' : `, 'formula', ${asText('expression')}`}`,
      'non_unique = 0',
    ],
    key: [
      'key_column_usage',
      'table_schema',
      'table_name',
      `'name', constraint_name, 'position', ordinal_position, 'column', column_name, 'schema', referenced_table_schema,
       'table', referenced_table_name, 'target', referenced_column_name`,
      'referenced_table_name is not null',
    ],
    rule: [
      'referential_constraints',
      'constraint_schema',
      'table_name',
      "'name', constraint_name, 'onUpdate', update_rule",
    ],
    trigger: ['triggers', 'event_object_schema', 'event_object_table', "'event', event_manipulation"],
    ...(isMariaDb && { check: ['check_constraints', 'constraint_schema', 'table_name', "'clause', check_clause"] }),
  }
}

/** All that the catalog says of those of one database's tables whose names are `looseNames`, in one statement. */
async function readCatalog(query: Query, server: Server, schema: string, looseNames: string[]): Promise<RawTable[]> {
  const names = looseNames.map(textLiteral).join(', ')
  const selects = Object.entries(sources(server)).map(([kind, [view, database, table, fields, condition = 'true']]) => {
    const loose = `lower(replace(replace(replace(${asText(String(table))}, '_', ''), '-', ''), ' ', ''))`
    const fact = asText(`json_object('kind', '${kind}', 'of', ${table}, ${fields})`)
    return `select ${fact} as fact from information_schema.${view} i
      where ${database} = ${databaseLiteral(server, schema)} and ${loose} in (${names}) and ${condition}`
  })
  const facts = (await query(selects.join(' union all '))).map(
    ({ fact }) => JSON.parse(String(fact)) as { kind: keyof Raw; of: string; position?: number },
  )
  facts.sort((one, other) => (one.position ?? 0) - (other.position ?? 0))
  const none = { table: [], column: [], index: [], key: [], rule: [], trigger: [], check: [] }
  return [...groupBy(facts, ({ of }) => of)]
    .map(([name, own]): RawTable => ({ name, ...none, ...Object.fromEntries(groupBy(own, ({ kind }) => kind)) }))
    .filter(({ table }) => table.length > 0)
    .map((raw) => (server.foldsNames ? { ...raw, name: spelledName(raw) } : raw))
}

/** Where the server keeps names in lower case, a declared table's comment has its name as it was declared. */
function spelledName({ name, table: [table] }: RawTable): string {
  return table?.comment.toLowerCase() === name ? table.comment : name
}

function databaseLiteral(server: Server, schema: string | undefined): string {
  return schema === undefined || schema === server.database ? 'database()' : textLiteral(schema)
}

/** A table of the connection's own database has no schema, so that the database can be renamed or copied. */
function located(server: Server, schema: string, name: string): TableName {
  return schema === server.database ? { name } : { schema, name }
}

function labelOf({ schema, name }: TableName): string {
  return schema === undefined ? name : `${schema}.${name}`
}

export async function describe(
  query: Query,
  server: Server,
  names: readonly string[],
  own: readonly string[],
): Promise<TableFacts[]> {
  const found = new Map<string, TableFacts>()
  const asked = new Set<string>()
  let wanted = names.flatMap((name): TableName[] => {
    const [, schema, table] = /^([^.]+)\.(.+)$/s.exec(name) ?? []
    return schema && table ? [{ name }, located(server, schema, table)] : [{ name }]
  })
  // Each round follows the foreign keys that the last one found.
  while (wanted.length > 0) {
    for (const table of wanted) asked.add(labelOf(table))
    for (const [schema, tables] of groupBy(wanted, (table) => table.schema ?? server.database)) {
      for (const raw of await readCatalog(query, server, schema, unique(tables.map(({ name }) => looseName(name))))) {
        const facts = toFacts(raw, server, schema)
        if (!own.includes(facts.label)) found.set(facts.label, facts)
      }
    }
    wanted = [...found.values()]
      .flatMap(({ foreignKeys }) => foreignKeys.map(({ target }) => target))
      .filter((target) => !found.has(labelOf(target)) && !asked.has(labelOf(target)))
  }
  const tables = [...found.values()].sort((one, other) => (one.label < other.label ? -1 : 1))
  for (const key of tables.flatMap(({ foreignKeys }) => foreignKeys)) {
    const label = labelOf(key.target)
    const spelled = found.get(label) ?? tables.find((table) => table.label.toLowerCase() === label)
    if (spelled) key.target = { ...key.target, name: spelled.name }
  }
  return tables
}

function toFacts(raw: RawTable, server: Server, schema: string): TableFacts {
  const place = located(server, schema, raw.name)
  const rawColumns = raw.column.filter(({ name }) => !name.startsWith(HELPER_PREFIX))
  const holdsJson = ({ name }: RawColumn): boolean =>
    raw.check.some(({ clause }) => clause === `json_valid(${quote(name)})`)
  const columns = rawColumns.map((column) => toColumn(column, server.isMariaDb, holdsJson(column)))
  const position = (name: string | null): number =>
    columns.findIndex((column) => column.name.toLowerCase() === name?.toLowerCase())
  const formulas = rawColumns.map(({ formula }) => formula && expressionSql(formula, server.isMariaDb))
  // MariaDB adds the end of a row's period to each key of a versioned table.
  const isVisible = ({ column }: Raw['index']): boolean =>
    column === null || (position(column) >= 0 && formulas[position(column)] !== 'ROW END')
  const indexes = groupBy(raw.index.filter(isVisible), ({ name }) => name)
  const uniqueKey = (name: string, parts: Raw['index'][]): UniqueKey =>
    uniqueKeyOf(
      columns,
      {
        name,
        ...withCondition(
          parts.map((part) => indexPart(part, columns, position(part.column))),
          columns,
          formulas,
        ),
      },
      (column) => formulas[column],
    )
  const foreignKey = (parts: Raw['key'][]): ForeignKey => {
    const [{ name, schema: home, table }] = parts as [Raw['key']]
    const target = located(server, home, table)
    const onUpdate = raw.rule.find((rule) => rule.name === name)?.onUpdate
    return {
      columns: parts.map(({ column }) => position(column)),
      target,
      targetColumns: parts.map((part) => part.target),
      cascades: onUpdate === 'CASCADE' && labelOf(target) !== labelOf(place),
    }
  }
  const isBlind = !server.isMariaDb && !maySeeTriggers(server.grants, schema)
  return {
    ...place,
    label: labelOf(place),
    columns,
    primaryKey: indexes.get('PRIMARY')?.map(({ column }) => position(column)) ?? [],
    uniqueKeys: inOrder(indexes)
      .filter(([name, parts]) => name !== 'PRIMARY' || parts.some(({ prefix }) => prefix))
      .map(([name, parts]) => uniqueKey(name, parts)),
    foreignKeys: inOrder(groupBy(raw.key, ({ name }) => name)).map(([, parts]) => foreignKey(parts)),
    hasTriggers: isBlind || raw.trigger.length > 0 || rawColumns.some(({ extra }) => /on update/i.test(extra)),
    hasInsertTriggers: isBlind || raw.trigger.some(({ event }) => event === 'INSERT'),
    lacksTransactions: raw.table[0]?.transactions !== 'YES' || undefined,
    reusesIds: false,
    hidesRows: false,
  }
}

function inOrder<T>(groups: Map<string, T>): [string, T][] {
  return [...groups].sort(([one], [other]) => (one < other ? -1 : 1))
}

function indexPart({ column, prefix, formula }: Raw['index'], columns: readonly Column[], at: number): Part {
  if (column === null) return { sql: expressionSql(formula ?? '', false) }
  if (!prefix) return { sql: quote(column), column: at }
  const type = columns[at]?.type
  return {
    sql: `left(${quote(column)}, ${prefix})`,
    fold: type?.kind === 'text' && type.caseless ? 'lower' : undefined,
  }
}

/** An index's parts, with any conditions in them set apart, as another database would have them. */
function withCondition(
  given: readonly Part[],
  columns: readonly Column[],
  formulas: readonly (string | null)[],
): Pick<IndexDefinition, 'parts' | 'where'> {
  const found = given.map(({ sql, column }) => conditionalIn(column === undefined ? sql : (formulas[column] ?? '')))
  const parts = given.flatMap((part, at): Part[] => {
    const sql = found[at]?.value
    if (sql === undefined) return found[at] ? [] : [part]
    const column = columns.findIndex(({ name }) => quote(name) === sql)
    return [{ sql, ...(column >= 0 && { column }) }]
  })
  const where = found.flatMap((one) => (one ? `(${one.condition})` : [])).join(' and ') || undefined
  return { parts: parts.length > 0 ? parts : [{ sql: '1' }], where }
}

/** MySQL shows a table's triggers only to a user who may make some. */
export function maySeeTriggers(grants: readonly string[], database: string): boolean {
  return grants.some((grant) => {
    const [, rights = '', pattern] = /^GRANT (.+) ON (?:\*|[`"](.+)[`"])\.\* TO /s.exec(grant) ?? []
    const like = pattern?.replace(/\\?./gs, (part) =>
      part === '%' ? '.*' : part === '_' ? '.' : part.slice(-1).replace(/\W/, '\\$&'),
    )
    return /\b(ALL PRIVILEGES|TRIGGER)\b/.test(rights) && new RegExp(`^${like ?? '.*'}$`).test(database)
  })
}

export async function tableNames(query: Query, own: readonly string[]): Promise<string[]> {
  return (await namesOf(query, TABLE_TYPES)).filter((name) => !own.includes(name))
}

export function viewNames(query: Query): Promise<string[]> {
  return namesOf(query, "('VIEW')")
}

async function namesOf(query: Query, types: string): Promise<string[]> {
  const results = await query(
    `select table_name as name from information_schema.tables where table_schema = database() and table_type in ${types}`,
  )
  return results.map(({ name }) => String(name)).sort()
}

/** A foreign key may be in any database of the server. */
export async function referrers(query: Query, server: Server, table: TableFacts): Promise<Referrer[]> {
  const parts = await query(
    `select table_schema as home, table_name as child, constraint_name as name, column_name as own,
       referenced_table_schema as parenthome, referenced_table_name as parent, referenced_column_name as target
     from information_schema.key_column_usage
     where table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema')
       and referenced_table_schema = ${databaseLiteral(server, table.schema)} and referenced_table_name = ${textLiteral(table.name)}
     order by home, child, name, ordinal_position`,
  )
  const own = parts.filter(
    ({ parent, parenthome }) =>
      parent === (server.foldsNames ? table.name.toLowerCase() : table.name) &&
      parenthome === (table.schema ?? server.database),
  )
  const found: Referrer[] = []
  for (const [home, inOne] of groupBy(own, (part) => String(part.home))) {
    const rules = await query(
      `select constraint_name as name, update_rule as rule from information_schema.referential_constraints
       where constraint_schema = ${databaseLiteral(server, home)}
         and table_name in (${inOne.map(({ child }) => textLiteral(String(child))).join(', ')})`,
    )
    for (const [name, key] of groupBy(inOne, (part) => part.name)) {
      const label = labelOf(located(server, home, String(key[0]?.child)))
      const rule = rules.find((one) => one.name === name)?.rule
      // InnoDB refuses to carry a change from one row of a table to another.
      const isRefused = label === table.label || (rule !== undefined && rule !== 'CASCADE' && rule !== 'SET NULL')
      found.push({
        table: label,
        columns: key.map((part) => String(part.own)),
        targetColumns: key.map(({ target }) => String(target)),
        onUpdate: isRefused ? 'refuse' : rule === 'SET NULL' ? 'reset' : null,
      })
    }
  }
  return found
}
