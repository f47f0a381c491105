import { dataset, pack } from './packages.js'
import { expect, SERIAL } from './suite.js'

// Roles and their permissions, with a good and a bad release of them.

export const SCHEMA = `
  create table perm (code text primary key, label text);
  create table role (
    id ${SERIAL}, organization_id text not null, name text not null, label text, token text,
    can_export boolean not null default false, created_at timestamp, unique (organization_id, name));
  create table may (role_id integer not null references role on delete cascade, code text not null references perm on update cascade, primary key (role_id, code));
  create table member (organization_id text not null, role_id integer references role on delete cascade)`

export function access(number, roles, { grants = ['Admin read'], perms = { read: {} }, ...more } = {}) {
  const links = grants.map((pair) => ({ role_id: pair.split(' ')[0], code: pair.split(' ')[1] }))
  return pack({
    version: `${number}.0.0`,
    data: [
      dataset(
        'perm',
        Object.entries(perms).map(([code, fields]) => ({ code, ...fields })),
        { externalId: 'code' },
      ),
      dataset('role', roles, more),
      dataset('may', links, { externalId: ['role_id', 'code'], onRemove: more.onRemove && 'delete' }),
    ],
  })
}
export const GOOD = access(1, { Admin: { label: 'Admin' }, Viewer: { label: 'Viewer' } })
export const BAD = access(
  2,
  { Admin: { label: 'Admin' }, Viewer: { label: 'Wrong', can_export: true }, Junk: { label: 'Junk' } },
  { grants: ['Admin read', 'Viewer delete_all'], perms: { read: {}, delete_all: {} } },
)
export const ROLES = `select organization_id || ' ' || name || ' ' || label || case when can_export then '!' else '' end from role order by 1`
export const dump = async (sql) => [
  await sql('select * from perm order by 1'),
  await sql('select * from role order by 1'),
  await sql('select * from may order by 1, 2'),
]

/** Previews it, and confirms it with the token. */
export async function rollBack(site, options = {}, id = 'app') {
  const plan = await site.rollback(id, { ...options, dryRun: true })
  const report = await site.rollback(id, { ...options, confirm: plan.token })
  expect(report).toMatchObject({ ok: true, totals: plan.totals })
  return report
}
