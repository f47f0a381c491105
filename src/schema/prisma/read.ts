import { readdirSync, readFileSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'

/** As much as Seedkeep needs of the data model that Prisma's own parser gives. */
export interface PrismaSchema {
  models: Model[]
  enums: { name: string; values: Named[] }[]
  provider: string | undefined
  /** The module that the `prisma-client` generator makes. */
  client: string | undefined
  /** `relationMode = "prisma"`: the database has no foreign keys. */
  emulatesRelations: boolean
  /** It has a `url`, which Prisma 7 refuses. */
  predatesPrisma7: boolean
}

interface Named {
  name: string
  dbName?: string | null
}

export interface Model extends Named {
  schema: string | null
  fields: Field[]
}

export interface Field extends Named {
  kind: 'scalar' | 'enum' | 'object'
  type: string
  nativeType: [name: string, args: string[]] | null
  isList: boolean
  isId: boolean
  isUpdatedAt: boolean
  default?: Constant | Constant[] | { name: string; args: Constant[] }
  relationName?: string
  relationFromFields?: string[]
  relationToFields?: string[]
}

export type Constant = string | number | boolean

interface Config {
  datasources: { activeProvider: string }[]
  generators: { provider: { value: string | null }; output: { value: string | null } | null; sourceFilePath: string }[]
}

type Parser = typeof import('@prisma/prisma-schema-wasm')
type Source = [file: string, text: string]

const URL_LINE = /^[ \t]*(?:url|directUrl|shadowDatabaseUrl)[ \t]*=.*/gm
const PRISMA_RELATIONS = /^[ \t]*relationMode[ \t]*=[ \t]*"prisma"/m
const VIEW = /^[ \t]*view[ \t]+(\w+)[ \t]*\{/gm

/** `path` is a file, or a folder whose `.prisma` files at any depth make one schema. Views are left out. */
export function readPrismaSchema(path: string): PrismaSchema {
  const written = readSources(path)
  const whole = written.map(([, text]) => text).join('\n')
  const sources = written.map(([file, text]): Source => [file, text.replace(URL_LINE, '')])
  const parser = createRequire(import.meta.url)('@prisma/prisma-schema-wasm') as Parser
  const problems = problemsIn(sources, parser)
  if (problems.length > 0) throw unreadable(problems)
  const request = JSON.stringify({ prismaSchema: sources })
  const { models, enums } = JSON.parse(parser.get_datamodel(request)) as Pick<PrismaSchema, 'models' | 'enums'>
  const { config } = JSON.parse(parser.get_config(request)) as { config: Config }
  const generator = config.generators.find(({ provider }) => provider.value === 'prisma-client')
  const views = [...whole.matchAll(VIEW)].map(([, name]) => name)
  return {
    models: models.filter(({ name }) => !views.includes(name)),
    enums,
    provider: config.datasources[0]?.activeProvider,
    client: generator?.output?.value
      ? join(dirname(generator.sourceFilePath), generator.output.value, 'client.ts')
      : undefined,
    emulatesRelations: PRISMA_RELATIONS.test(whole),
    predatesPrisma7: whole.search(URL_LINE) >= 0,
  }
}

function readSources(path: string): Source[] {
  let sources: Source[]
  try {
    const files = statSync(path).isDirectory() ? schemaFilesIn(path) : [path]
    sources = files.map((file) => [file, readFileSync(file, 'utf8').replace(/^\uFEFF/, '')])
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT'
    const message = isMissing ? 'there is no such file or folder' : messageOf(error)
    const hint = isMissing ? `A relative path starts from the current folder, ${process.cwd()}.` : undefined
    throw unreadable([{ code: 'INVALID_SETTINGS', file: path, message, hint }])
  }
  if (sources.length > 0) return sources
  throw unreadable([{ code: 'INVALID_SETTINGS', file: path, message: 'the folder holds no .prisma file' }])
}

/** A client that was generated into the folder has a copy of the schema, beside its package.json. */
function schemaFilesIn(folder: string): string[] {
  return readdirSync(folder)
    .sort()
    .map((name) => join(folder, name))
    .flatMap((path) => {
      if (!statSync(path).isDirectory()) return path.endsWith('.prisma') ? [path] : []
      return readdirSync(path).includes('package.json') ? [] : schemaFilesIn(path)
    })
}

/** The parser counts its positions in UTF-16 units, as editors do. */
function problemsIn(sources: readonly Source[], parser: Parser): Problem[] {
  type Finding = { file_name: string; start: number; text: string; is_warning: boolean }
  const findings = JSON.parse(parser.lint(JSON.stringify(sources))) as Finding[]
  return findings
    .filter((finding) => !finding.is_warning)
    .map(({ file_name: file, start, text: message }) => {
      const [, text = ''] = sources.find(([name]) => name === file) ?? []
      return { code: 'INVALID_SETTINGS', file, line: text.slice(0, start).split('\n').length, message }
    })
}

export function unreadable(problems: Problem[]): SeedkeepError {
  return new SeedkeepError('INVALID_SETTINGS', 'The Prisma schema cannot be read:', { problems })
}
