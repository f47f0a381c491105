import { either, isMysql, trigger } from '../support/suite.js'

/** For each table: its key column, the columns that link and where to, and which packages may ship its records. */
export const TABLES = {
  perms: { key: 'code', links: {}, packages: ['base'] },
  queues: { key: 'code', links: {}, packages: ['base'] },
  roles: { key: 'name', links: { parent_id: 'roles' }, packages: ['base', 'extra'] },
  grants: { links: { role_id: 'roles', perm: 'perms' }, packages: ['extra', 'base'] },
  rules: {
    key: 'name',
    links: { role_id: 'roles', perm: 'perms', queue_code: 'queues' },
    packages: ['extra', 'base'],
  },
}
export const PACKAGES = ['base', 'extra']

export const linksOf = (table) => Object.keys(TABLES[table].links)

/** SQLite gives the highest id out again once its row is deleted. */
const ID = either({ sqlite: 'id integer primary key', postgres: 'id serial primary key' })

const JSON_TYPE = either({ sqlite: 'json', postgres: 'jsonb' })

/** `tag` is shipped and never changes. `mine` is never shipped, and names a row that a customer made. */
const COMMON = 'tag text, mine text, label text, active integer not null default 1'

/** The global table's primary key is its natural key in most histories, and a generated id in the rest. */
const PERMS = {
  natural: { key: 'code text primary key', link: 'text references perms (code)' },
  generated: { key: `${ID}, code text not null unique`, link: 'integer references perms (id)' },
}

/** The columns that refer to a role. With `isLoose` they have no foreign key, and a trigger does what the app would. */
const ROLE_LINKS = { roles: 'parent_id', grants: 'role_id', rules: 'role_id' }
/** A MySQL trigger may not write to its own table, so there a role's parent always has a foreign key. */
const TIDY_UP = `${isMysql ? '' : 'update roles set parent_id = null where parent_id = old.id;'}
  delete from grants where role_id = old.id; update rules set role_id = null where role_id = old.id`

export function settingsOf({ isLoose }) {
  const tables = Object.entries(ROLE_LINKS).map(([table, column]) => [table, { references: { [column]: 'roles' } }])
  return {
    tenantColumn: 'org',
    tenantSource: { table: 'orgs', locale: 'locale' },
    tables: isLoose ? Object.fromEntries(tables) : {},
  }
}

/** For each table, its columns and constraints apart from its primary key. */
export function definitionsOf({ permsKey, isLoose }) {
  const role = (onDelete, isPlain = isLoose) =>
    isPlain ? 'integer' : `integer references roles (id) on delete ${onDelete}`
  const perm = `${PERMS[permsKey].link} on update cascade on delete`
  return {
    queues: `org text not null, code text not null, ${COMMON}`,
    roles: `org text not null, name text not null, ${COMMON}, position integer not null, owner_id text,
      parent_id ${role('set null', isLoose && !isMysql)}, unique (org, name), unique (org, position)`,
    grants: `role_id ${role('cascade')} not null, perm ${perm} cascade not null, ${COMMON}`,
    rules: `org text not null, name text not null, ${COMMON}, deleted_at timestamp, role_id ${role('set null')},
      perm ${perm} set null, queue_code text, options ${JSON_TYPE},
      body text, settings ${JSON_TYPE}, tags ${JSON_TYPE}, is_default boolean not null default false,
      foreign key (org, queue_code) references queues (org, code) on update cascade, unique (org, name)`,
  }
}

/** For each new role, makes the rules that `to_make` lists for it, as an app's own trigger would. */
const MAKE_RULES = `insert into rules (id, org, name, label)
  select ${either({ sqlite: 'id', postgres: "nextval('rules_id_seq')", mysql: 'null' })}, org, name, 'by trigger' from to_make where org = new.org and role = new.tag`
/** Notes a role that is written before its parent. */
const READ_PARENT = `insert into orphans select new.org, new.tag ${isMysql ? 'from dual' : ''}
  where new.parent_id is not null and not exists (select 1 from roles where id = new.parent_id)`

export const OTHER_TABLES = ['orgs', 'to_make', 'orphans']

export function flagIndexOf({ flagIndex }) {
  if (!flagIndex) return ''
  return isMysql
    ? `alter table rules add mark tinyint as (if(${flagIndex}, 1, null)), add unique one_default (org, mark);`
    : `create unique index one_default on rules (org) where ${flagIndex};`
}

export function schemaOf(app) {
  const { queues, roles, grants, rules } = definitionsOf(app)
  const onRoles = (name, event, body) => trigger(name, event, 'roles', { sqlite: body, postgres: body })
  return `
    create table orgs (id text primary key, locale text, plan text);
    create table to_make (id integer, org text, role text, name text);
    create table orphans (org text, tag text);
    create table perms (${PERMS[app.permsKey].key}, ${COMMON});
    create table queues (${queues}, primary key (org, code));
    create table roles (${ID}, ${roles});
    create table grants (${grants}, primary key (role_id, perm));
    create table rules (${ID}, ${rules});
    ${flagIndexOf(app)}
    ${app.isLoose ? onRoles('tidy_up', 'delete', TIDY_UP).replace(' before ', ' after ') : ''}
    ${app.hasTriggers ? onRoles('on_insert', 'insert', `${MAKE_RULES}; ${READ_PARENT}`) : ''}`
}

const MERGED = ['body', 'settings', 'tags', 'is_default']
const SHARED = ['tag', 'mine', 'label', 'active']
export const columnsOf = (permsKey) => ({
  perms: [...(permsKey === 'generated' ? ['id'] : []), 'code', ...SHARED],
  queues: ['org', 'code', ...SHARED],
  roles: ['id', 'org', 'name', ...SHARED, 'position', 'owner_id', 'parent_id'],
  grants: ['role_id', 'perm', ...SHARED],
  rules: ['id', 'org', 'name', ...SHARED, 'deleted_at', 'role_id', 'perm', 'queue_code', 'options', ...MERGED],
})

export const PRIMARY_KEYS = {
  perms: ['code'],
  queues: ['org', 'code'],
  roles: ['id'],
  grants: ['role_id', 'perm'],
  rules: ['id'],
}
