import { type Children, cel, defineObject, definePackage, defineSeed, ref } from 'seedkeep'
import type { rolePermissions, roles } from '../../examples/drizzle-app/schema.js'

const Board = defineObject({ name: 'board', fields: { name: { type: 'text' } } })
const Lane = defineObject({
  name: 'lane',
  fields: { board: { type: 'master_detail', reference: 'board' }, name: { type: 'text' }, limit: { type: 'number' } },
})
const Tag = defineObject({
  name: 'lane_tag',
  fields: {
    lane: { type: 'master_detail', reference: 'lane' },
    tag: { type: 'select', options: [{ value: 'red' }, { value: 'blue' }] },
    weight: { type: 'number' },
  },
})
const nested = {
  lanes: { object: Lane, parent: 'board', nested: { tags: { object: Tag, parent: 'lane', value: 'tag' } } },
} as const

type Role = typeof roles.$inferInsert & {
  permissions: Children<typeof rolePermissions.$inferInsert, 'permissionId'>
  hints: Children<{ roleId: number; name: string; text: string }>
}
const ofRoles = {
  permissions: { object: 'role_permissions', parent: 'roleId', value: 'permissionId' },
  hints: { object: 'role_hints', parent: 'roleId' },
} as const

definePackage({
  manifest: { id: 'app', version: '1.0.0' },
  data: [
    defineSeed(Board, {
      nested,
      records: [{ name: 'Main', lanes: [{ name: 'To do', $was: 'New', tags: ['red', { tag: 'blue', weight: 2 }] }] }],
    }),
    defineSeed(Board, {
      nested: { lanes: { object: Lane, parent: 'board', mode: 'merge', columns: { limit: { applyOn: 'create' } } } },
      records: [{ name: 'Main', lanes: [{ name: 'To do', limit: cel`1 + 2` }] }, { name: 'Empty' }],
    }),
    defineSeed<Role>('roles', {
      nested: ofRoles,
      records: [
        { name: 'admin', permissions: ['read', ref('permissions', 'write')], hints: [{ name: 'a', text: 'b' }] },
      ],
    }),
    defineSeed('untyped', {
      nested: { links: { object: 'link', parent: 'a_id', value: 'b_id' } },
      records: [{ name: 'a', size: 1, links: ['b', ['b', 1], { b_id: 'c', note: 'd' }] }],
    }),
    { object: 'plain', nested: ofRoles, records: [{ name: 'a', permissions: ['read'] }] },
  ],
})

// @ts-expect-error: no such nested field
defineSeed(Board, { nested, records: [{ name: 'Main', lane: [] }] })
// @ts-expect-error: no list
defineSeed(Board, { nested, records: [{ name: 'Main', lanes: { name: 'To do' } }] })
// @ts-expect-error: no such column in the child
defineSeed(Board, { nested, records: [{ name: 'Main', lanes: [{ name: 'To do', limt: 1 }] }] })
// @ts-expect-error: a bare value needs `value`
defineSeed(Board, { nested, records: [{ name: 'Main', lanes: ['To do'] }] })
// @ts-expect-error: not an option, in a grandchild
defineSeed(Board, { nested, records: [{ name: 'Main', lanes: [{ name: 'To do', tags: ['green'] }] }] })
// @ts-expect-error: no such parent column
defineSeed(Board, { nested: { lanes: { object: Lane, parent: 'bord' } }, records: [] })
// @ts-expect-error: no such value column
defineSeed(Lane, { nested: { tags: { object: Tag, parent: 'lane', value: 'tga' } }, records: [] })
// @ts-expect-error: the child has no name to be its key
defineSeed(Lane, { nested: { tags: { object: Tag, parent: 'lane' } }, records: [] })
// @ts-expect-error: not text, in a child
defineSeed<Role>('roles', { nested: ofRoles, records: [{ name: 'admin', hints: [{ name: 'a', text: 1 }] }] })
// @ts-expect-error: no such parent column
defineSeed<Role>('roles', { nested: { ...ofRoles, hints: { object: 'role_hints', parent: 'role' } } })
