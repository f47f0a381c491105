import { existsSync } from 'node:fs'
import { isPlainPath } from '../../database/sources.js'
import { SeedkeepError } from '../../errors/error.js'
import { commandLine, count } from '../../errors/wording.js'
import { type Discovery, discover } from '../../operations/queries/discover.js'
import { DEFAULT_DATABASE } from '../../settings.js'
import { writeFiles } from '../files.js'
import { EXIT } from '../flags.js'
import { findOrm, type Orm } from '../orms.js'
import { print, printError, printJson } from '../output/terminal.js'
import { CONFIG_FILES } from '../settings.js'
import { withContext } from '../site.js'
import { PACKAGE_FILE, starterPackage } from '../starters.js'

export async function init(flags: { db?: string; force?: boolean; json?: boolean }): Promise<number> {
  const other = CONFIG_FILES.slice(1).find((name) => existsSync(name))
  if (other) throw new SeedkeepError('INVALID_REQUEST', `Nothing was written: there are settings already, in ${other}.`)
  const orm = readableOrm()
  // An app with an ORM has a database already, so it gets no new file.
  const database = flags.db ?? (orm ? undefined : DEFAULT_DATABASE)
  const found =
    orm?.name === 'Prisma'
      ? orm.found
      : flags.db === undefined
        ? undefined
        : await withContext({}, discover, { database })
  const inDrizzle = orm?.name === 'Drizzle' ? ([...orm.exports.keys()][0] ?? 'TABLE') : undefined
  const example = found?.tenancy?.usedBy[0] ?? found?.tables[0] ?? inDrizzle
  const files = new Map([
    [CONFIG_FILES[0] as string, settingsText(database, found, orm)],
    [PACKAGE_FILE, starterPackage(example, orm)],
  ])
  await writeFiles(files, flags.force ?? false)
  const notes = [
    ...ormFindings(orm, found),
    ...(found ? [...findings(found), ...referenceFindings(found), '', ...migrationAdvice(found, orm), ''] : []),
  ]
  if (flags.json)
    printJson({ ok: true, files: [...files.keys()], tenancy: found?.tenancy ?? null, notes: notes.filter(Boolean) })
  else
    print(
      `Wrote ${[...files.keys()].join(' and ')}.`,
      ...(database !== undefined && isPlainPath(database)
        ? []
        : ['Set DATABASE_URL to your database: its URL is kept out of the settings.']),
      '',
      ...notes,
      'Next:',
      ...nextCommands(example, found).map((command) => `  ${command}`),
    )
  return EXIT.done
}

/** `example` is a table of the app's. Without one, the first package brings its own, and can be applied at once. */
function nextCommands(example: string | undefined, found: Discovery | undefined): string[] {
  if (example === undefined) return ['seedkeep apply']
  const adopt = `seedkeep adopt  # if a script has seeded rows: first put exactly those in ${PACKAGE_FILE}`
  return [
    ...(found?.hasRows === false ? [] : [adopt]),
    'seedkeep plan',
    commandLine(['seedkeep', 'export', example, ...(found?.tenancy ? ['--tenant', 'ID'] : []), '--format', 'ts']),
  ]
}

/** A schema that cannot be read is no reason to write nothing. */
function readableOrm(): Orm | undefined {
  try {
    return findOrm()
  } catch (error) {
    if (!(error instanceof SeedkeepError)) throw error
    printError(`warning: ${error.message}`)
    return undefined
  }
}

function settingsText(database: string | undefined, found: Discovery | undefined, orm: Orm | undefined): string {
  const { column, table, id } = found?.tenancy ?? {}
  const literal = (text: string): string => (/^[\w ./-]*$/.test(text) ? `'${text}'` : JSON.stringify(text))
  const property = (name: string): string => (/^[a-z_]\w*$/i.test(name) ? name : literal(name))
  const references = Object.entries(found?.references ?? {}).map(([name, targets]) => {
    const pairs = Object.entries(targets).map(([own, target]) => `${property(own)}: ${literal(target)}`)
    return `  ${property(name)}: { references: { ${pairs.join(', ')} } },`
  })
  const lines = [
    database !== undefined && isPlainPath(database)
      ? `database: ${literal(database)},`
      : '// The database is the one that DATABASE_URL names.',
    `packages: [${literal(PACKAGE_FILE)}],`,
    column && `tenantColumn: ${literal(column)},`,
    table && `tenantSource: { table: ${literal(table)}${id ? `, id: ${literal(id)}` : ''} },`,
    orm?.name === 'Prisma' && `tables: tablesFromPrisma(new URL(${literal(orm.schema)}, import.meta.url)),`,
    ...(references.length > 0 ? ['tables: {', ...references, '},'] : []),
  ]
  const adapter = orm?.name === 'Prisma' ? "import { tablesFromPrisma } from 'seedkeep/adapters'\n" : ''
  return `import { defineConfig } from 'seedkeep'\n${adapter}\nexport default defineConfig({\n${lines
    .filter(Boolean)
    .map((line) => `  ${line}\n`)
    .join('')}})\n`
}

function ormFindings(orm: Orm | undefined, found: Discovery | undefined): string[] {
  if (!orm) return []
  const signUp = `At sign-up, pass transaction: from${orm.name}(tx) to site.addTenant.`
  return [
    orm.name === 'Prisma'
      ? `Found Prisma: packages can use the models, fields and enums of ${orm.schema}. ${signUp}`
      : `Found Drizzle. ${signUp}`,
    ...(found ? [] : ['To have the tenants proposed, run `seedkeep init --force --db URL`.', '']),
  ]
}

function findings({ tables, tenancy }: Discovery): string[] {
  if (!tenancy)
    return [
      `Of ${count(tables.length, 'table')}, none has a column that looks like a tenant's, so each would be seeded once.`,
    ]
  const whose = tenancy.table
    ? `the tenants are the rows of ${tenancy.table}`
    : 'you add the tenants with `seedkeep tenant add`'
  return [
    `Proposed: the tenant column is ${tenancy.column} (in ${count(tenancy.usedBy.length, 'table')}), and ${whose}. Check that in the settings.`,
  ]
}

function referenceFindings({ references }: Discovery): string[] {
  const columns = Object.values(references).flatMap(Object.keys).length
  return columns === 0
    ? []
    : [
        `Proposed: references for ${count(columns, 'column')} named after a table, with no foreign key. Check each in the settings.`,
      ]
}

function migrationAdvice({ ledger }: Discovery, orm: Orm | undefined): string[] {
  if (!orm) {
    const place = ledger.hasOwnSchema ? 'the schema seedkeep' : 'the tables seedkeep_*'
    return [`Seedkeep will keep its ledger in ${place}, which your migration tool must leave alone.`]
  }
  const external = ledger.tables.map((name) => `'${name}'`).join(', ')
  const [inOwnSchema, amongAppTables] =
    orm.name === 'Prisma'
      ? [
          '  Prisma             leave the schema seedkeep out of `schemas`',
          `  prisma.config.ts   experimental: { externalTables: true }, tables: { external: [${external}] }`,
        ]
      : ["  drizzle.config.ts  schemaFilter: ['public']", "  drizzle.config.ts  tablesFilter: ['!seedkeep_*']"]
  return [
    "To keep your migration tool off Seedkeep's ledger:",
    ...(ledger.hasOwnSchema
      ? [inOwnSchema, "With the setting `schema`, the ledger stands among the app's tables. Then:"]
      : []),
    amongAppTables,
  ]
}
