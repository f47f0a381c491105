import { either } from '../support/suite.js'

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
export const SETTINGS = { tenantColumn: 'org', tenantSource: { table: 'orgs', locale: 'locale' } }

export const linksOf = (table) => Object.keys(TABLES[table].links)

/** SQLite gives the highest id out again once its row is deleted. */
const ID = either({ sqlite: 'id integer primary key', postgres: 'id serial primary key' })

/** `tag` is shipped and never changes. `mine` is never shipped, and names a row that a customer made. */
const COMMON = 'tag text, mine text, label text, active integer not null default 1'

/** The global table's primary key is its natural key in most histories, and a generated id in the rest. */
const PERMS = {
  natural: { key: 'code text primary key', link: 'text references perms (code)' },
  generated: { key: `${ID}, code text not null unique`, link: 'integer references perms (id)' },
}

export const schemaOf = (permsKey) => `
  create table orgs (id text primary key, locale text);
  create table perms (${PERMS[permsKey].key}, ${COMMON});
  create table queues (org text not null, code text not null, ${COMMON}, primary key (org, code));
  create table roles (
    ${ID}, org text not null, name text not null, ${COMMON}, position integer not null, owner_id text,
    parent_id integer references roles (id) on delete set null,
    unique (org, name), unique (org, position)
  );
  create table grants (
    role_id integer not null references roles (id) on delete cascade,
    perm ${PERMS[permsKey].link} on update cascade on delete cascade not null,
    ${COMMON}, primary key (role_id, perm)
  );
  create table rules (
    ${ID}, org text not null, name text not null, ${COMMON}, deleted_at timestamp,
    role_id integer references roles (id) on delete set null,
    perm ${PERMS[permsKey].link} on update cascade on delete set null,
    queue_code text,
    foreign key (org, queue_code) references queues (org, code) on update cascade,
    unique (org, name)
  );`

const SHARED = ['tag', 'mine', 'label', 'active']
export const columnsOf = (permsKey) => ({
  perms: [...(permsKey === 'generated' ? ['id'] : []), 'code', ...SHARED],
  queues: ['org', 'code', ...SHARED],
  roles: ['id', 'org', 'name', ...SHARED, 'position', 'owner_id', 'parent_id'],
  grants: ['role_id', 'perm', ...SHARED],
  rules: ['id', 'org', 'name', ...SHARED, 'deleted_at', 'role_id', 'perm', 'queue_code'],
})

export const PRIMARY_KEYS = {
  perms: ['code'],
  queues: ['org', 'code'],
  roles: ['id'],
  grants: ['role_id', 'perm'],
  rules: ['id'],
}
