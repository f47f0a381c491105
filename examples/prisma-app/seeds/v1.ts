import { definePackage, defineSeed } from 'seedkeep'
import type { Prisma } from '../generated/client.js'

// What old-seed.ts writes.
export default definePackage({
  manifest: { id: 'defaults', version: '1.0.0' },
  data: [
    defineSeed<Prisma.PermissionCreateManyInput>('Permission', {
      mode: 'merge',
      records: [{ name: 'read' }, { name: 'write' }],
    }),
    defineSeed<Prisma.RoleCreateManyInput>('Role', {
      mode: 'merge',
      records: [
        { name: 'admin', title: 'Admin', access: 'FULL' },
        { name: 'editor', title: 'Editor' },
      ],
    }),
    defineSeed<{ roleId: string; permissionId: string }>('PermissionToRole', {
      externalId: ['roleId', 'permissionId'],
      mode: 'merge',
      records: [
        { roleId: 'admin', permissionId: 'read' },
        { roleId: 'admin', permissionId: 'write' },
        { roleId: 'editor', permissionId: 'read' },
        { roleId: 'editor', permissionId: 'write' },
      ],
    }),
  ],
})
