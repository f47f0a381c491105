import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { tablesFromPrisma } from 'seedkeep/adapters'
import { datasource, TABLES } from './support/prisma.js'
import { describe, expect, failure, it, node, once, ROOT } from './support/suite.js'

const POSTGRES = 'datasource db {\n provider = "postgresql"\n}\n'
const MODELS = readFileSync(join(ROOT, 'test/fixtures/prisma/models.prisma'), 'utf8')
const refusal = (path) => failure((async () => tablesFromPrisma(path))())

describe('tablesFromPrisma', () => {
  once('gives plain settings', ({ file }) => {
    const schema = `datasource db {
        provider = "postgresql"
        schemas = ["public", "billing"]
        relationMode = "prisma"
      }
      generator client {
        provider = "prisma-client"
        output = "client"
        previewFeatures = ["views"]
      }
      model Plan {
        org String
        id String @default(cuid(2))
        code String @default(ulid())
        tags String[] @default(["a"])
        limits Json @default("{\\"seats\\": 1}")
        salt Bytes @default("AP8=")
        old Int? @ignore @map("gone")
        prices Price[]
        @@id([org, id])
        @@schema("billing")
      }
      model Price {
        id String @id @default(nanoid())
        org String
        planId String
        plan Plan @relation(fields: [org, planId], references: [org, id])
        @@schema("public")
      }
      view Total {
        sum Int
        @@schema("public")
      }`
    expect(tablesFromPrisma(file('schema.prisma', `\uFEFF${schema.replaceAll('\n', '\r\n')}`))).toStrictEqual({
      Plan: {
        table: 'billing.Plan',
        columns: {
          id: { generate: 'cuid2' },
          code: { generate: 'ulid' },
          tags: { default: ['a'] },
          limits: { default: { seats: 1 } },
          salt: { default: '\\x00ff' },
        },
      },
      Price: { table: 'public.Price', id: 'nanoid', references: { planId: 'Plan.id' } },
    })
  })

  once('takes a schema with a url for one of the Prismas that kept milliseconds', ({ file }) => {
    const path = file('schema.prisma', datasource('url = env("DATABASE_URL")') + MODELS)
    expect(tablesFromPrisma(path).Role.timestamps).toBe('milliseconds')
  })

  once('names the file and the line of each fault', async ({ file, folder }) => {
    file('db.prisma', POSTGRES)
    const path = file('models/a.prisma', `// ${'🌱é'.repeat(30)}\nmodel A {\n  id Int @id\n  b Strng\n}\n\n\n\n`)
    expect(await refusal(folder)).toMatchObject({
      code: 'INVALID_SETTINGS',
      problems: [{ file: path, line: 4, message: expect.stringContaining('Strng') }],
    })
  })

  once('says what is missing', async ({ file, folder }) => {
    expect((await refusal(folder)).message).toContain('holds no .prisma file')
    expect((await refusal(join(folder, 'schema.prisma'))).message).toContain('no such file')
    expect((await refusal(file('a.prisma', 'model A {\n id Int @id\n}'))).message).toContain('name their folder')
  })

  once('loads its parser only when it is called', async () => {
    const program = `import { createRequire } from 'node:module'
      await import('seedkeep/adapters')
      console.log(Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes('@prisma')))`
    expect((await node(['--input-type=module', '-e', program], { cwd: ROOT })).stdout).toBe('[]\n')
  })
})

describe('init', () => {
  /** Takes the comment marks off the first package's example. */
  const uncommented = (folder) =>
    readFileSync(join(folder, 'seeds/index.ts'), 'utf8').replace(/\/\/ (?=import|defineSeed)/g, '')

  it('notices Prisma, and needs no database to propose the tenants', async ({ cli, db, file, folder, column }) => {
    mkdirSync(join(folder, 'node_modules'))
    symlinkSync(ROOT, join(folder, 'node_modules/seedkeep'))
    file('prisma.config.ts', "export default { schema: path.join('db', 'models') }")
    file('db/models/app.prisma', MODELS)
    file('db/models/db.prisma', `${datasource()}generator c {\n provider = "prisma-client"\n output = "../client"\n}`)
    const { stdout } = await cli('init')
    expect(stdout).toMatch(/Found Prisma.*\n.*workspaceId \(in 2 tables\), and the tenants are the rows of Workspace/)
    expect(stdout).not.toContain('drizzle')
    expect(uncommented(folder)).toMatch(/'..\/db\/client\/client.js'.*defineSeed<Prisma.RoleCreateManyInput>\("Role"/s)

    await db.exec(`${TABLES} insert into accounts (uid, name) values ('a', 'Acme')`)
    file('seeds/index.ts', uncommented(folder))
    expect(await cli('apply')).toMatchObject({ status: 0 })
    expect(await column('select slug from access_groups')).toEqual(['Example'])
  })

  once('warns of a Prisma schema that it cannot read, and goes on without', async ({ cli, file }) => {
    file('prisma/schema.prisma', `${POSTGRES}model {`)
    expect(await cli('init')).toMatchObject({ status: 0, stderr: expect.stringContaining('prisma/schema.prisma:4') })
  })

  once('notices Drizzle', async ({ cli, db, file, folder }) => {
    file('drizzle.config.ts', "export default { dialect: 'sqlite', schema: './src/schema.ts', out: './drizzle' }")
    file('src/schema.ts', "export const jobRoles = sqliteTable('job_roles', {})")
    expect((await cli('init')).stdout).toMatch(/Found Drizzle.*\n.*init --force --db URL/)
    expect(readFileSync(join(folder, 'seedkeep.config.ts'), 'utf8')).not.toContain('seedkeep.db')
    await db.exec('create table job_roles (name text primary key, team_id text)')
    expect((await cli('init', '--force', '--db', db.url)).stdout).toMatch(/team_id.*tablesFilter[^\n]*\n\n/s)
    expect(uncommented(folder)).toMatch(/'..\/src\/schema.js'.*defineSeed<typeof jobRoles.\$inferInsert>\("job_roles"/s)
  })
})
