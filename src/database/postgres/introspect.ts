import { groupBy } from '../../collections.js'
import { formatArrayLiteral } from '../../table/array-literal.js'
import { encodeText, isRefusal } from '../../table/encode.js'
import { looseName } from '../../table/names.js'
import type { Column, ForeignKey, TableFacts, TableName, ValueType } from '../../table/table.js'
import type { Query, Referrer } from '../dialect.js'
import { quoteTable } from '../shared/quote.js'
import { uniqueKeyOf } from '../shared/unique-keys.js'
import { textLiteral } from './values.js'

/** Which tables a site sees, and by what names. The conditions are SQL on `c` (pg_class) and `n` (pg_namespace). */
export interface Sight {
  /** It is one of the ledger's or the queue's tables. */
  isOurs: string
  /** Its name alone finds it. */
  isUnqualified: string
  /** The schema that is the site's alone. Its tables are described without it, and so are like another such site's. */
  own?: string
}

const appTable = ({ isOurs }: Sight, kinds = "'r', 'p'"): string =>
  `c.relkind in (${kinds}) and not ${isOurs} and n.nspname <> 'information_schema' and n.nspname !~ '^pg_'`
const label = ({ isUnqualified }: Sight): string =>
  `case when ${isUnqualified} then c.relname::text else n.nspname || '.' || c.relname end`

/** A table and its partitions. Some schemas put a foreign key or a trigger on each partition and none on the parent. */
const family = (table: string): string => `(select ${table} union select relid::oid from pg_partition_tree(${table}))`

const names = (table: string, numbers: string): string =>
  `(select json_agg(a.attname order by k.n) from unnest(${numbers}) with ordinality k(num, n)
    join pg_attribute a on a.attrelid = ${table} and a.attnum = k.num)`

/** `offset 0` keeps the planner from scanning all of pg_type for each column. */
const TYPE_OF_LINK = 'lateral (select * from pg_type where oid = chain.oid offset 0) t'

/** Follows domains down to their base type, and an array to its element's. */
const TYPE_CHAIN = `(
  with recursive chain(oid, typmod, depth) as (
    select a.atttypid, a.atttypmod, 0
    union all
    select case when t.typtype = 'd' then t.typbasetype else t.typelem end, greatest(chain.typmod, t.typtypmod), depth + 1
    from chain, ${TYPE_OF_LINK} where t.typtype = 'd' or t.typcategory = 'A')
  select json_agg(json_build_object(
    'name', t.typname, 'cast', format_type(t.oid, -1), 'typmod', chain.typmod, 'domain', t.typtype = 'd',
    'array', t.typcategory = 'A', 'notNull', t.typnotnull, 'default', pg_get_expr(t.typdefaultbin, 0),
    'labels', case when t.typtype = 'e' then (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = t.oid) end
  ) order by depth) from chain, ${TYPE_OF_LINK})`

/** A trigger does the cascading, so a disabled trigger or the connection's replication role can switch it off. */
const CASCADES = `f.confupdtype = 'c' and exists (select from pg_trigger
  where tgconstraint = f.oid and tgfoid = 'pg_catalog."RI_FKey_cascade_upd"'::regproc
    and tgenabled::text in ('A', case current_setting('session_replication_role') when 'replica' then 'R' else 'O' end))`

/** The parts of the index `i`. A collation counts only if it is not the column's own, and may find different texts equal. */
const INDEX_PARTS = `(select json_agg(json_build_object(
    'column', a.attname, 'sql', coalesce(quote_ident(a.attname), pg_get_indexdef(i.indexrelid, k.n::int, false)),
    'collation', (select oid::regcollation::text from pg_collation
      where oid = k.collation and oid is distinct from a.attcollation and not collisdeterministic)) order by k.n)
  from unnest((i.indkey::int2[])[0:i.indnkeyatts - 1], i.indcollation::oid[]) with ordinality k(num, "collation", n)
  left join pg_attribute a on a.attrelid = i.indrelid and a.attnum = k.num)`

/** pg_class has no index by schema, and with a schema per tenant it is far too long to scan for each. pg_depend has one. */
const inSchema = (schema: string): string => `(select * from pg_class where oid = any(array(select objid from pg_depend
  where refclassid = 'pg_namespace'::regclass and classid = 'pg_class'::regclass
    and refobjid = (select oid from pg_namespace where nspname = ${textLiteral(schema)}))) offset 0)`

const describeSql = (sight: Sight, among: string): string => `
with recursive wanted(oid) as (
  select c.oid from ${among} c join pg_namespace n on n.oid = c.relnamespace
  where ${appTable(sight)} and lower(translate(c.relname, '_- ', '')) = any($1::text[])
    and (${sight.isUnqualified} or lower(translate(n.nspname || '.' || c.relname, '_- ', '')) = any($2::text[]))
  union
  select unnest(array(select f.confrelid from pg_constraint f
    where f.contype = 'f' and f.conparentid = 0 and f.conrelid = any(array${family('wanted.oid')}))) from wanted)
select json_build_object(
  'schema', n.nspname, 'name', c.relname, 'label', ${label(sight)}, 'hidesRows', row_security_active(c.oid),
  'hasTriggers', c.relhasrules or exists (select from pg_trigger where tgrelid = any(array${family('c.oid')}) and not tgisinternal),
  'hasInsertTriggers', c.relhasrules or exists (select from pg_trigger
    where tgrelid = any(array${family('c.oid')}) and not tgisinternal and tgtype & 4 <> 0),
  'rewritesWrites', c.relhasrules,
  'columns', (select json_agg(json_build_object(
      'name', a.attname, 'notNull', a.attnotnull, 'generated', a.attgenerated <> '', 'types', ${TYPE_CHAIN},
      'default', (select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = c.oid and adnum = a.attnum),
      'identity', case when a.attidentity <> '' then pg_get_serial_sequence(c.oid::regclass::text, a.attname)::regclass::text end,
      'caseless', (select not collisdeterministic from pg_collation where oid = a.attcollation)
    ) order by a.attnum) from pg_attribute a where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped),
  'uniques', (select json_agg(json_build_object(
      'name', (select relname from pg_class where oid = i.indexrelid), 'primary', i.indisprimary,
      'where', pg_get_expr(i.indpred, i.indrelid), 'deferrable', not i.indimmediate, 'parts', ${INDEX_PARTS},
      'nullsAreEqual', not i.indisprimary and pg_get_indexdef(i.indexrelid) like '%) NULLS NOT DISTINCT%'
    ) order by i.indexrelid) from pg_index i where i.indrelid = c.oid and i.indisunique),
  'foreignKeys', (select json_agg(json_build_object(
      'columns', ${names('f.conrelid', 'f.conkey')}, 'targetColumns', ${names('f.confrelid', 'f.confkey')},
      'cascades', ${CASCADES},
      'target', (select json_build_object('schema', nspname, 'name', relname)
        from pg_class tc join pg_namespace tn on tn.oid = tc.relnamespace where tc.oid = f.confrelid)
    ) order by f.oid) from pg_constraint f where f.contype = 'f' and f.conparentid = 0 and f.conrelid = any(array${family('c.oid')}))
)::text as facts
from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.oid = any(array(select oid from wanted)) order by c.oid`

interface RawType {
  name: string
  cast: string
  typmod: number
  domain: boolean
  array: boolean
  notNull: boolean
  default: string | null
  labels: string[] | null
}

interface RawColumn {
  name: string
  notNull: boolean
  generated: boolean
  types: RawType[]
  default: string | null
  identity: string | null
  caseless: boolean | null
}

interface RawIndex {
  name: string
  primary: boolean
  where: string | null
  deferrable: boolean
  nullsAreEqual: boolean
  parts: { column: string | null; sql: string; collation: string | null }[]
}

interface RawTable
  extends Pick<
    TableFacts,
    'schema' | 'name' | 'label' | 'hidesRows' | 'hasTriggers' | 'hasInsertTriggers' | 'rewritesWrites'
  > {
  columns: RawColumn[] | null
  uniques: RawIndex[] | null
  foreignKeys: (Omit<ForeignKey, 'columns'> & { columns: string[] })[] | null
}

export async function describe(query: Query, wanted: readonly string[], sight: Sight): Promise<TableFacts[]> {
  if (wanted.length === 0) return []
  // In some locales lower() changes only ASCII letters, so each name is sent folded both ways.
  const loose = wanted.flatMap((name) => [
    looseName(name),
    name.replace(/[ _-]/g, '').replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
  ])
  const bare = [...loose, ...loose.map((name) => name.slice(name.indexOf('.') + 1))]
  const isLocal = sight.own !== undefined && !wanted.some((name) => name.includes('.'))
  const among = isLocal ? inSchema(sight.own as string) : 'pg_class'
  const results = await query(describeSql(sight, among), [formatArrayLiteral(bare), formatArrayLiteral(loose)])
  return results.map(({ facts }) => toFacts(JSON.parse(String(facts)) as RawTable, sight))
}

function toFacts({ uniques, foreignKeys, ...raw }: RawTable, { own }: Sight): TableFacts {
  const located = ({ schema, name }: TableName): TableName => ({ schema: schema === own ? undefined : schema, name })
  const columns = (raw.columns ?? []).map(toColumn)
  const positions = (names: string[]): number[] =>
    names.map((name) => columns.findIndex((column) => column.name === name))
  // Each partition may have its own copy of a key.
  const copies = groupBy(foreignKeys ?? [], (key) => JSON.stringify([key.columns, key.target, key.targetColumns]))
  return {
    ...raw,
    ...located(raw),
    columns,
    primaryKey: positions(uniques?.find((key) => key.primary)?.parts.map(({ column }) => String(column)) ?? []),
    uniqueKeys: (uniques ?? [])
      .filter((key) => !key.primary)
      .map(({ where, parts, ...key }) =>
        uniqueKeyOf(
          columns,
          {
            ...key,
            where: where ?? undefined,
            parts: parts.map(({ column, sql, collation }) =>
              collation
                ? { sql: `${sql} collate ${collation}`, fold: 'lower' }
                : { sql, column: column === null ? undefined : positions([column])[0] },
            ),
          },
          (column) => raw.columns?.[column]?.default,
        ),
      ),
    foreignKeys: [...copies.values()].flatMap(([key, ...others]) =>
      key
        ? {
            ...key,
            target: located(key.target),
            columns: positions(key.columns),
            cascades: key.cascades && others.every((other) => other.cascades),
          }
        : [],
    ),
    reusesIds: false,
  }
}

function toColumn(raw: RawColumn): Column {
  const [outer, element = outer] = raw.types.filter((type) => !type.domain) as [RawType, RawType?]
  const { type: inner, lossy } = toType(element, raw.caseless === true)
  const type: ValueType = outer.array ? { kind: 'array', element: inner } : inner
  const domains = raw.types.slice(0, raw.types.indexOf(outer))
  const fallback = raw.generated ? null : (raw.default ?? domains.find((domain) => domain.default)?.default ?? null)
  const counter = /^nextval\('((?:[^']|'')+)'::regclass\)$/.exec(fallback ?? '')?.[1]?.replaceAll("''", "'")
  return {
    name: raw.name,
    type,
    storage: outer.cast,
    nullable: !raw.notNull && !domains.some((domain) => domain.notNull),
    default: fallback === null ? undefined : toDefault(fallback, type),
    sequence: raw.identity ?? counter,
    generated: raw.generated,
    lossy,
  }
}

function toType({ name, typmod, labels }: RawType, caseless: boolean): { type: ValueType; lossy?: boolean } {
  if (labels) return { type: { kind: 'enum', labels } }
  const modifier = typmod < 0 ? undefined : typmod - 4
  switch (name) {
    case 'text':
    case 'citext':
    case 'varchar':
    case 'bpchar':
      return {
        type: {
          kind: 'text',
          maxLength: modifier,
          padded: name === 'bpchar',
          caseless: caseless || name === 'citext' ? 'unicode' : undefined,
        },
      }
    case 'int2':
    case 'int4':
    case 'int8':
      return { type: { kind: 'integer', bits: 8 * Number(name.slice(3)) } }
    case 'numeric':
      // The scale is the low eleven bits, signed.
      return modifier === undefined
        ? { type: { kind: 'decimal' } }
        : { type: { kind: 'decimal', precision: modifier >> 16, scale: (modifier << 21) >> 21 }, lossy: true }
    case 'float4':
    case 'float8':
      return { type: { kind: 'float' }, lossy: true }
    case 'timestamp':
    case 'timestamptz':
      return { type: { kind: 'timestamp' }, lossy: true }
    case 'time':
      return { type: { kind: 'time' }, lossy: true }
    case 'bool':
      return { type: { kind: 'boolean' } }
    case 'json':
    case 'jsonb':
      return { type: { kind: 'json' } }
    case 'bytea':
      return { type: { kind: 'bytes' } }
    case 'date':
    case 'uuid':
      return { type: { kind: name } }
    default:
      return { type: { kind: 'other' }, lossy: true }
  }
}

const CONSTANT =
  /^\(?(?:'((?:[^']|'')*)'|(-?[\d.]+|true|false)|(NULL))\)?(?:::(?:[\w. ]|"[^"]*")+(?:\([\d,]+\))?[a-z ]*(?:\[\])*)*$/

function toDefault(sql: string, type: ValueType): Column['default'] {
  const [, inQuotes, bare, isNull] = CONSTANT.exec(sql.replace(/^ARRAY\[\]/, "'{}'")) ?? []
  if (isNull) return undefined
  const text = inQuotes?.replaceAll("''", "'") ?? bare
  const value = text === undefined ? undefined : encodeText(type, text)
  return value === undefined || isRefusal(value) ? { sql } : { value }
}

export function tableNames(query: Query, sight: Sight): Promise<string[]> {
  return labels(query, sight, `${appTable(sight)} and not c.relispartition`)
}

export function viewNames(query: Query, sight: Sight): Promise<string[]> {
  return labels(query, sight, appTable(sight, "'v', 'm', 'f'"))
}

/** A site with a schema of its own is shown no other site's names. */
async function labels(query: Query, sight: Sight, condition: string): Promise<string[]> {
  const among = sight.own === undefined ? 'pg_class' : inSchema(sight.own)
  const results = await query(
    `select ${label(sight)} as label from ${among} c join pg_namespace n on n.oid = c.relnamespace where ${condition}`,
  )
  return results.map((result) => String(result.label))
}

export async function referrers(query: Query, table: TableFacts, sight: Sight): Promise<Referrer[]> {
  const results = await query(
    `select distinct json_build_object('table', ${label(sight)}, 'columns', ${names('f.conrelid', 'f.conkey')},
       'targetColumns', ${names('f.confrelid', 'f.confkey')}, 'onUpdate', case
         when current_setting('session_replication_role') = 'replica' then null
         when f.confupdtype in ('n', 'd') then 'reset'
         when f.confupdtype = 'r' or f.confupdtype = 'a' and not f.condeferrable then 'refuse' end)::text as referrer
     from pg_constraint f join pg_class c on c.oid = coalesce(pg_partition_root(f.conrelid), f.conrelid)
     join pg_namespace n on n.oid = c.relnamespace
     where f.contype = 'f' and f.confrelid in ${family('to_regclass($1)::oid')}`,
    [quoteTable(table)],
  )
  return results.map(({ referrer }) => JSON.parse(String(referrer)) as Referrer)
}

/** A row of the catalog gets a new `xmin` whenever DDL changes it. */
export function schemaStamp(tables: readonly string[]): string {
  const oids = `any(array[${tables.map((table) => `to_regclass(${textLiteral(table)})`).join(', ')}]::oid[])`
  return `(select string_agg(mark, ' ' order by mark) from (
    select concat(oid, xmin, row_security_active(oid)) as mark from pg_class where oid = ${oids}
    union all select xmin::text from pg_attribute where attrelid = ${oids} and attnum > 0
    union all select xmin::text from pg_index where indrelid = ${oids}
    union all select xmin::text from pg_constraint where conrelid = ${oids}) marks)`
}
