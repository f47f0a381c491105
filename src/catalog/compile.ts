import { concat } from '../collections.js'
import { isAdvice, type Problem } from '../errors/problem.js'
import { quoted } from '../errors/wording.js'
import type { Dataset, DeclaredObject, Definition } from '../package/definition.js'
import { columnAt, columnIndex, type Table, tenantColumn } from '../table/table.js'
import { adviseOn } from './advice.js'
import { bindField, Misfit } from './binding.js'
import { type BoundDataset, type Catalog, NO_ORDER, placeOf, type ShippedRecord, type Tables } from './catalog.js'
import { conditionProblems } from './conditions.js'
import { bindDataset } from './dataset.js'
import { claimPlainKeys } from './formatted-keys.js'
import { shareIdentities } from './identities.js'
import { inheritColumns } from './inheritance.js'
import { keyOf, quotedKey } from './keys.js'
import { resolveLinks } from './links.js'
import { readFlags } from './merge-settings.js'
import { keyWaves } from './waves.js'

export interface Compiled {
  catalog: Catalog
  problems: Problem[]
  warnings: Problem[]
  /** Datasets whose object has no table. Only a database can tell whether that is a problem. */
  tableless: Dataset[]
}

/** Reads every record that it can, and lists what is wrong with the rest. */
export function compile(definition: Definition, tables: Tables): Compiled {
  const catalog: Catalog = { package: definition.id, order: NO_ORDER, datasets: [] }
  const compiled: Compiled = { catalog, problems: [], warnings: [], tableless: [] }
  const { problems, warnings } = compiled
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
  for (const authored of definition.datasets) {
    const declared = definition.objects.get(authored.object)
    const table = declared?.external ? undefined : tables.find(authored.object)
    if (table) {
      const dataset = bindDataset(definition, authored, table, tables, problems)
      catalog.datasets.push(dataset)
      problems.push(...scopeProblems(dataset))
    } else if (!declared) compiled.tableless.push(authored)
  }
  claimPlainKeys(catalog.datasets)
  shareIdentities(catalog.datasets, problems)
  for (const problem of inheritColumns(catalog.datasets)) (isAdvice(problem) ? warnings : problems).push(problem)
  resolveLinks(catalog.datasets)
  for (const dataset of catalog.datasets) {
    const declared = definition.objects.get(dataset.authored.object)
    for (const problem of readFlags(dataset, catalog.datasets)) problems.push(problem)
    if (declared) for (const warning of adviseOn(dataset, declared)) warnings.push(warning)
  }
  for (const problem of conditionProblems(catalog.datasets)) problems.push(problem)
  const { cycle } = keyWaves(concat(catalog.datasets.map(({ records }) => records)), (record) => record)
  if (cycle) problems.push(cycleProblem(cycle))
  return compiled
}

function defaultProblems(object: DeclaredObject, table: Table, tables: Tables): Problem[] {
  return [...object.fields.values()].flatMap(({ name, default: written }): Problem[] => {
    if (written === undefined || columnIndex(table, name) === undefined) return []
    const binding = bindField(name, table, object, tables)
    const read = 'column' in binding ? binding.read(written) : undefined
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

function scopeProblems({ authored: { scope, place }, table }: BoundDataset): Problem[] {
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
    (record) => `${record.dataset.table.label} ${quotedKey(keyOf(record))}`,
  )
  const hint = "Key one of them by a field that is no reference, or by '$key'."
  return {
    code: 'MISSING_KEY',
    ...placeOf(cycle[0] as ShippedRecord),
    message: `these keys depend on each other: ${names.join(' → ')}`,
    hint,
  }
}
