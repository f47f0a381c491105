import { either } from '../support/suite.js'

/** For each table: its key column, the columns that link and where to, and which packages may ship its records. */
export const TABLES = {
  perms: { key: 'code', links: {}, packages: ['base'] },
  queues: { key: 'code', links: {}, packages: ['base'] },
  roles: { key: 'name', links: { parent_id: 'roles' }, packages: ['base', 'extra'] },
  grants: { links: { role_id: 'roles', perm_code: 'perms' }, packages: ['extra', 'base'] },
  rules: {
    key: 'name',
    links: { role_id: 'roles', perm_code: 'perms', queue_code: 'queues' },
    packages: ['extra', 'base'],
  },
}
export const PACKAGES = ['base', 'extra']
export const SETTINGS = { tenantColumn: 'org', tenantSource: { table: 'orgs', locale: 'locale' } }

export const linksOf = (table) => Object.keys(TABLES[table].links)

/** SQLite gives the highest id out again once its row is deleted. */
const ID = either({ sqlite: 'id integer primary key', postgres: 'id serial primary key' })

/** `tag` is shipped and never changes. `mine` is never shipped, and names a row that a customer made. */
const COMMON = 'tag text, mine text, label text, active integer not null default 1'

export const SCHEMA = `
  create table orgs (id text primary key, locale text);
  create table perms (code text primary key, ${COMMON});
  create table queues (org text not null, code text not null, ${COMMON}, primary key (org, code));
  create table roles (
    ${ID}, org text not null, name text not null, ${COMMON}, position integer not null, owner_id text,
    parent_id integer references roles (id) on delete set null,
    unique (org, name), unique (org, position)
  );
  create table grants (
    role_id integer not null references roles (id) on delete cascade,
    perm_code text not null references perms (code) on update cascade on delete cascade,
    ${COMMON}, primary key (role_id, perm_code)
  );
  create table rules (
    ${ID}, org text not null, name text not null, ${COMMON}, deleted_at timestamp,
    role_id integer references roles (id) on delete set null,
    perm_code text references perms (code) on update cascade on delete set null,
    queue_code text,
    foreign key (org, queue_code) references queues (org, code) on update cascade,
    unique (org, name)
  );`

const SHARED = ['tag', 'mine', 'label', 'active']
export const COLUMNS = {
  perms: ['code', ...SHARED],
  queues: ['org', 'code', ...SHARED],
  roles: ['id', 'org', 'name', ...SHARED, 'position', 'owner_id', 'parent_id'],
  grants: ['role_id', 'perm_code', ...SHARED],
  rules: ['id', 'org', 'name', ...SHARED, 'deleted_at', 'role_id', 'perm_code', 'queue_code'],
}

export const PRIMARY_KEYS = {
  perms: ['code'],
  queues: ['org', 'code'],
  roles: ['id'],
  grants: ['role_id', 'perm_code'],
  rules: ['id'],
}
