import { dataset, pack } from './packages.js'
import { either, expect, it, SERIAL } from './suite.js'

export const ID = either({ sqlite: 'integer primary key', postgres: SERIAL })
export const SCHEMA = `
  create table perm (code text primary key, label text);
  create table role (id ${ID}, organization_id text not null, name text not null, color text, unique (organization_id, name));
  create table may (
    role_id integer not null references role on delete cascade,
    perm_code text not null references perm on update cascade,
    primary key (role_id, perm_code));
  create table rule (
    id ${SERIAL}, organization_id text not null, name text not null,
    role_id integer references role on delete set null, perm_code text references perm on update cascade)`

export const perms = (records, more = {}) =>
  dataset(
    'perm',
    Object.entries(records).map(([code, fields]) => ({ code, ...fields })),
    { externalId: 'code', onRemove: 'delete', ...more },
  )
export const roles = (records, more = {}) => dataset('role', records, { onRemove: 'delete', ...more })
export const grants = (pairs, more = {}) =>
  dataset(
    'may',
    pairs.map((pair) => ({ role_id: pair.split(' ')[0], perm_code: pair.split(' ')[1] })),
    { externalId: ['role_id', 'perm_code'], onRemove: 'delete', ...more },
  )
export const base = (...data) => pack({ id: 'base', data })
export const addOn = (...data) => pack({ id: 'add-on', data })

export const withTables = it.extend({
  site: async ({ db, open }, use) => {
    await db.exec(SCHEMA)
    const site = await open()
    for (const tenant of ['a', 'b']) await site.addTenant(tenant)
    await use(site)
  },
  /** Runs an operation after its plan, which must say the same. */
  run: async ({ site }, use) =>
    use(async (operation, first, options = {}) => {
      const plan = await site[operation](first, { ...options, dryRun: true })
      const report = await site[operation](first, { ...options, confirm: plan.token })
      expect(report).toMatchObject({ ok: true, totals: plan.totals, hazards: plan.hazards, changed: plan.changed })
      return report
    }),
  granted: async ({ column }, use) =>
    use(
      () =>
        column`select organization_id || ' ' || name || ' ' || perm_code from may join role on id = role_id order by 1`,
    ),
  revoke: async ({ sql }, use) =>
    use((tenant) => sql`delete from may where role_id in (select id from role where organization_id = ${tenant})`),
})
