import type { Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import type { Dataset, DeclaredObject, Definition } from '../package/definition.js'
import { columnAt, columnIndex, type Table, tenantColumn } from '../table/table.js'
import { adviseOn } from './advice.js'
import { bindField, Misfit } from './binding.js'
import { type Catalog, type Feed, placeOf, type ShippedRecord, type Tables } from './catalog.js'
import { readFeed } from './dataset.js'
import { shareIdentities } from './identities.js'
import { keyOf, quotedKey } from './keys.js'
import { resolveLinks } from './links.js'
import { keyWaves } from './waves.js'

export interface Compiled {
  catalog: Catalog
  problems: Problem[]
  warnings: Problem[]
  /** Datasets whose object has no table. Only a database can tell whether that is a problem. */
  homeless: Dataset[]
}

/** Reads every record that it can, and lists what is wrong with the rest. */
export function compile(definition: Definition, tables: Tables): Compiled {
  const compiled: Compiled = { catalog: { feeds: [] }, problems: [], warnings: [], homeless: [] }
  const { catalog, problems, warnings } = compiled
  for (const object of definition.objects.values()) {
    const table = object.external ? undefined : tables.find(object.name)
    if (table) problems.push(...defaultProblems(object, table, tables))
    if (object.external)
      warnings.push({
        code: 'OBJECT_SKIPPED',
        ...object.place,
        message: 'skipped: the object lives in another datasource',
      })
  }
  for (const dataset of definition.datasets) {
    const declared = definition.objects.get(dataset.object)
    const table = declared?.external ? undefined : tables.find(dataset.object)
    if (table) {
      const feed = readFeed(dataset, table, declared, tables, problems)
      catalog.feeds.push(feed)
      problems.push(...scopeProblems(feed))
      if (declared) for (const warning of adviseOn(feed, declared)) warnings.push(warning)
    } else if (!declared) compiled.homeless.push(dataset)
  }
  shareIdentities(catalog.feeds, problems)
  resolveLinks(catalog.feeds, tables)
  const { cycle } = keyWaves(
    catalog.feeds.flatMap((feed) => feed.records),
    (record) => record,
  )
  if (cycle) problems.push(cycleProblem(cycle))
  return compiled
}

function defaultProblems(object: DeclaredObject, table: Table, tables: Tables): Problem[] {
  return [...object.fields.values()].flatMap(({ name, default: authored }): Problem[] => {
    if (authored === undefined || columnIndex(table, name) === undefined) return []
    const binding = bindField(name, table, object, tables)
    const read = 'column' in binding ? binding.read(authored) : undefined
    return read instanceof Misfit
      ? [
          {
            code: 'INVALID_VALUE',
            ...object.place,
            field: name,
            message: `the default ${read.refusal.reason}`,
            hint: read.refusal.hint,
          },
        ]
      : []
  })
}

function scopeProblems({ dataset: { scope, place }, table }: Feed): Problem[] {
  const column = tenantColumn(table)
  if (scope === 'tenant' && table.tenancy.by === 'nothing') {
    return [
      {
        code: 'INVALID_SHAPE',
        ...place,
        message: "scope is 'tenant', but the table has no tenant column",
        hint: 'Set tenantColumn in the settings.',
      },
    ]
  }
  if (scope === 'global' && column !== undefined && !columnAt(table, column).nullable) {
    return [
      {
        code: 'INVALID_SHAPE',
        ...place,
        message: `scope is 'global', but the tenant column ${quoted(columnAt(table, column).name)} is NOT NULL`,
      },
    ]
  }
  return []
}

function cycleProblem(cycle: ShippedRecord[]): Problem {
  const names = [...cycle, ...cycle.slice(0, 1)].map(
    (record) => `${record.feed.table.label} ${quotedKey(keyOf(record))}`,
  )
  const hint = "Key one of them by a field that is no reference, or by '$key'."
  return {
    code: 'MISSING_KEY',
    ...placeOf(cycle[0] as ShippedRecord),
    message: `these keys depend on each other: ${names.join(' → ')}`,
    hint,
  }
}
