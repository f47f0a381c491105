import { cel, defineConfig, defineObject, definePackage, defineSeed } from 'seedkeep'
import type { rolePermissions, roles } from '../../examples/drizzle-app/schema.js'

const Account = defineObject({
  name: 'account',
  fields: {
    name: { type: 'text' },
    tier: { type: 'select', options: [{ value: 'free' }, { value: 'pro' }] },
    areas: { type: 'multiselect', options: [{ value: 'eu' }] },
    seats: { type: 'number' },
    active: { type: 'boolean' },
    since: { type: 'date' },
    parent: { type: 'lookup', reference: 'account' },
    total: { type: 'formula' },
  },
})
type Role = typeof roles.$inferInsert
type Grant = typeof rolePermissions.$inferInsert

definePackage({
  manifest: { id: 'app', version: '1.0.0' },
  objects: [Account],
  data: [
    defineSeed(Account, {
      externalId: ['name', 'tier'],
      columns: { seats: { applyOn: 'create' } },
      onRemove: { set: { active: false } },
      records: [
        {
          name: 'Acme',
          $was: ['Acne', 'pro'],
          tier: 'pro',
          areas: ['eu'],
          seats: 3,
          active: null,
          since: cel`daysAgo(${3})`,
          parent: { externalId: 'Root' },
        },
      ],
    }),
    defineSeed<Role>('roles', { mode: 'merge', records: [{ name: 'admin', description: null }] }),
    defineSeed<Grant>('role_permissions', {
      externalId: ['roleId', 'permissionId'],
      records: [{ roleId: 'admin', permissionId: 1 }],
    }),
    defineSeed('untyped', { file: 'rows.csv' }),
    defineSeed('untyped', { externalId: 'code', records: [{ code: 'a', size: 1 }] }),
  ],
})

const wrongColumn = { records: [{ nmae: 'Acme' }] } as const
// @ts-expect-error: no such column
defineSeed(Account, wrongColumn)
// @ts-expect-error: no such column, beside a right one
defineSeed(Account, { records: [{ name: 'Acme', sets: 3 }] })
// @ts-expect-error: a computed field has no column
defineSeed(Account, { records: [{ name: 'Acme', total: 3 }] })
// @ts-expect-error: not a number
defineSeed(Account, { records: [{ seats: 'three' }] })
// @ts-expect-error: not an option
defineSeed(Account, { records: [{ tier: 'gold' }] })
// @ts-expect-error: not an option, in a list
defineSeed(Account, { records: [{ areas: ['us'] }] })
// @ts-expect-error: no such key field
defineSeed(Account, { externalId: 'code', records: [] })
// @ts-expect-error: no such mode
defineSeed(Account, { mode: 'merg', records: [] })
// @ts-expect-error: no such field type
defineObject({ name: 'a', fields: { b: { type: 'string' } } })

// @ts-expect-error: no such column
defineSeed<Role>('roles', { records: [{ name: 'admin', label: 'Admin' }] })
// @ts-expect-error: not text
defineSeed<Role>('roles', { records: [{ name: 7 }] })
// @ts-expect-error: no such key field
defineSeed<Role>('roles', { externalId: 'slug', records: [] })
// @ts-expect-error: the row has no name to be its key
defineSeed<Grant>('role_permissions', { records: [] })

// @ts-expect-error: no such env
defineConfig({ env: 'staging' })
