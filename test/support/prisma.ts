import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { node, ROOT } from './cli.js'
import { dialect, either, isMysql, SERIAL } from './databases.js'

/** A schema in several files, beside the client that `generateClient` makes of it. */
const FOLDER = join(ROOT, 'test/generated', dialect)
export const SCHEMA = join(FOLDER, 'schema')

/** Runs Prisma's CLI so that it neither downloads its migration engine nor looks for updates. */
export async function prismaCli(args: string[], { cwd, env = {} }) {
  const run = await node([join(ROOT, 'node_modules/prisma/build/index.js'), ...args], {
    cwd,
    env: { CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, ...env },
  })
  if (run.status !== 0) throw new Error(run.stderr)
  return run
}

export const datasource = (more = '') =>
  `datasource db {\n provider = "${either({ sqlite: 'sqlite', postgres: 'postgresql', mysql: 'mysql' })}"\n ${more}\n}\n`

/** Gives the `Prisma` namespace, and a function that opens a client. */
export async function generateClient() {
  rmSync(FOLDER, { recursive: true, force: true })
  mkdirSync(join(SCHEMA, 'models'), { recursive: true })
  cpSync(join(ROOT, 'test/fixtures/prisma/models.prisma'), join(SCHEMA, 'models/app.prisma'))
  const generator = 'generator client {\n provider = "prisma-client"\n output = "../client"\n}\n'
  writeFileSync(join(SCHEMA, 'schema.prisma'), datasource() + generator)
  await prismaCli(['generate', '--schema', SCHEMA], { cwd: FOLDER })
  const { Prisma, PrismaClient } = await import(join(FOLDER, 'client/client.ts'))
  const [from, name, config] = either({
    sqlite: ['@prisma/adapter-better-sqlite3', 'PrismaBetterSqlite3', (url) => ({ url, timeout: 50 })],
    postgres: ['@prisma/adapter-pg', 'PrismaPg', (url) => ({ connectionString: url })],
    mysql: ['@prisma/adapter-mariadb', 'PrismaMariaDb', (url) => url],
  })
  const Adapter = (await import(from))[name]
  const connect = (url: string, options?: object) =>
    new PrismaClient({
      adapter: new Adapter(config(url), isMysql ? { useTextProtocol: true } : options),
      transactionOptions: { maxWait: 30_000, timeout: 30_000 },
    })
  return { Prisma, connect }
}

const TYPES = either({
  sqlite: { level: 'text', time: 'DATETIME', float: 'REAL', decimal: 'DECIMAL', bytes: 'BLOB' },
  postgres: { level: 'level', time: 'timestamp(3)', float: 'float8', decimal: 'decimal(65,30)', bytes: 'bytea' },
  mysql: {
    level: "enum('owner', 'regular member', 'GUEST')",
    time: 'datetime(3)',
    float: 'double',
    decimal: 'decimal(65,30)',
    bytes: 'longblob',
  },
})

const linkTable = (name, a, b) => `create table "${name}" (
  "A" text not null references ${a} on delete cascade on update cascade,
  "B" text not null references ${b} on delete cascade on update cascade,
  ${either({ sqlite: 'unique', postgres: 'primary key' })} ("A", "B"));`

/** The tables of fixtures/prisma/models.prisma. The default of `rank` is left for the client to give. */
export const TABLES = `${either({ sqlite: '', postgres: "create type level as enum ('owner', 'regular member', 'GUEST');" })}
  create table accounts (uid text not null primary key, name text not null, lang text);
  create table access_groups (id text not null primary key, account text not null references accounts,
    slug text not null, display_text text, rank ${TYPES.level} not null, code text not null unique,
    made ${TYPES.time} not null default current_timestamp${isMysql ? '(3)' : ''}, changed ${TYPES.time} not null, unique (account, slug));
  create table "Permission" (id text not null primary key, name text not null unique);
  ${linkTable('_PermissionToRole', '"Permission"', 'access_groups')}
  ${linkTable('_Needs', '"Permission"', '"Permission"')}
  create table "Sample" (id ${SERIAL}, "workspaceId" text not null references accounts, name text not null, text text,
    flag BOOLEAN, count INTEGER, big BIGINT, ratio ${TYPES.float}, price ${TYPES.decimal}, at ${TYPES.time},
    data ${isMysql ? 'json' : 'JSONB'}, bytes ${TYPES.bytes});`
