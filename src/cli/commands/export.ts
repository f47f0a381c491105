import { extname, join } from 'node:path'
import { SeedkeepError } from '../../errors/error.js'
import { count } from '../../errors/wording.js'
import { type ExportedDataset, exportTables } from '../../operations/queries/export/export.js'
import { type Branch, type NestedBranch, nestTables } from '../../operations/queries/export/nesting.js'
import { DEFAULT_KEY, LABEL } from '../../package/definition.js'
import { formatCsv } from '../../package/files/csv.js'
import { toJson } from '../../package/to-json.js'
import { tryJson } from '../../table/encode.js'
import { exactNumber, type Json, type JsonObject } from '../../table/json.js'
import { canonicalNumber } from '../../table/numbers.js'
import type { Row, Value, ValueType } from '../../table/table.js'
import { writeFiles } from '../files.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { print, printError, printJson } from '../output/terminal.js'
import { withContext } from '../site.js'

interface ExportFlags extends SiteFlags {
  tenant?: string
  out?: string
  format?: 'ts' | 'json' | 'csv'
  nested?: boolean
  id: string
  force?: boolean
}

export async function exportRows(tables: string[], flags: ExportFlags): Promise<number> {
  const { out } = flags
  const format = flags.format ?? (out !== undefined && /^\.m?ts$/.test(extname(out)) ? 'ts' : 'json')
  if (format === 'csv' && out === undefined)
    throw new SeedkeepError('INVALID_REQUEST', 'CSV is a file per table: name a folder with --out.')
  if (format === 'csv' && flags.nested)
    throw new SeedkeepError('INVALID_REQUEST', 'CSV is a file per table: use --nested with the format ts or json.')
  const datasets = await withContext(flags, (context) => exportTables(context, tables, flags.tenant))
  for (const { object, secrets, refs } of datasets) {
    if (secrets.length > 0) printError(`warning: ${object}: left out as secret: ${secrets.join(', ')}`)
    if (refs.length > 0)
      printError(
        `warning: ${object}: ${refs.join(', ')} holds this tenant's own ids. Write ref() there again before you ship it.`,
      )
  }

  const csvName = ({ object }: ExportedDataset): string => `${encodeURIComponent(object)}.csv`
  const branches = flags.nested ? nestTables(datasets) : datasets.map((dataset) => ({ dataset, children: [] }))
  const artifact = toArtifact(flags.id, datasets, branches, (branch) =>
    format === 'csv'
      ? { file: csvName(branch.dataset), decimal: '.', formulaGuard: true }
      : { nested: toNested(branch), records: branch.dataset.records.map((row) => toRecord(branch, row)) },
  )
  const json = JSON.stringify(artifact, null, 2)
  const text =
    format === 'ts'
      ? `import { definePackage } from 'seedkeep'\n\nexport default definePackage(${json.replace(/^( *)"([a-z_$][\w$]*)":/gim, '$1$2:').replace(/^( *)__proto__:/gm, '$1["__proto__"]:')})\n`
      : `${json}\n`
  if (out === undefined) {
    print(flags.json ? json : text.trimEnd())
    return EXIT.done
  }
  const csvFiles = datasets.map(
    (dataset) =>
      [join(out, csvName(dataset)), formatCsv([dataset.columns.map(({ name }) => name), ...dataset.records])] as const,
  )
  const files = new Map(format === 'csv' ? [[join(out, 'index.json'), text], ...csvFiles] : [[out, text]])
  await writeFiles(files, flags.force ?? false)
  const records = datasets.reduce((sum, dataset) => sum + dataset.records.length, 0)
  if (flags.json) printJson({ ok: true, files: [...files.keys()], records })
  else print(`Exported ${count(records, 'record')} of ${count(datasets.length, 'table')} to ${[...files.keys()][0]}`)
  return EXIT.done
}

function toArtifact(
  id: string,
  datasets: readonly ExportedDataset[],
  branches: readonly Branch[],
  contents: (branch: Branch) => JsonObject,
): Json | undefined {
  const objects = datasets.flatMap(({ declaration }) => declaration ?? [])
  const data = branches.map((branch) => ({
    object: branch.dataset.object,
    externalId: toExternalId(branch.dataset.key),
    mode: 'merge',
    ...contents(branch),
  }))
  return toJson({ manifest: { id, version: '1.0.0' }, objects: objects.length > 0 ? objects : undefined, data }, {}, [])
}

function toExternalId(key: string[]): Json | undefined {
  return key.length === 1 ? key[0] : key
}

function toNested({ children }: Branch): JsonObject | undefined {
  const settings = children.map((child) => {
    const { dataset, name, parent, key, value } = child
    const isImplied = value !== undefined || String(key) === DEFAULT_KEY
    const externalId = isImplied ? undefined : toExternalId(key.length > 0 ? key : [parent])
    return [name, { object: dataset.object, parent, value, externalId, nested: toNested(child) }]
  })
  return settings.length > 0 ? Object.fromEntries(settings) : undefined
}

function toChild(branch: NestedBranch, row: Row): Json {
  const { parent, key, value } = branch
  const fields = Object.entries(toRecord(branch, row)).filter(
    ([name]) => name !== parent && (name !== LABEL || key.includes(LABEL)),
  )
  const [only, ...others] = fields
  return only && others.length === 0 && only[0] === value ? (only[1] as Json) : Object.fromEntries(fields)
}

/** A row as a record. A null is left out, unless the column has a default that would then take its place. */
function toRecord({ dataset: { columns }, children }: Branch, row: Row): JsonObject {
  const hasDefault = ({ default: fallback }: (typeof columns)[number]): boolean =>
    fallback !== undefined && (!('value' in fallback) || fallback.value !== null)
  return Object.fromEntries([
    ...columns.flatMap((column, at) =>
      row[at] === null && !hasDefault(column) ? [] : [[column.name, asJson(column.type, row[at] ?? null)]],
    ),
    ...children.flatMap((child) => {
      const rows = child.rowsOf(row)
      return rows.length > 0 ? [[child.name, rows.map((one) => toChild(child, one))]] : []
    }),
  ])
}

function asJson(type: ValueType, value: Value): Json {
  if (value === null) return null
  if (type.kind === 'boolean' && /^(true|false)$/.test(value)) return value === 'true'
  if (['integer', 'decimal', 'float'].includes(type.kind) && canonicalNumber(value) === value) return exactNumber(value)
  if (type.kind === 'json') return tryJson(value) ?? value
  const elements = type.kind === 'array' ? tryJson(value) : undefined
  const typed = (element: Json): Json =>
    Array.isArray(element) ? element.map(typed) : asJson(type.kind === 'array' ? type.element : type, element as Value)
  return elements === undefined ? value : typed(elements)
}
