import { definePackage, defineSeed } from 'seedkeep'
import type { Prisma } from '../generated/client.js'

// Rewords both titles, and lets admins export.
export default definePackage({
  manifest: { id: 'defaults', version: '2.0.0' },
  data: [
    defineSeed<Prisma.PermissionCreateManyInput>('Permission', {
      mode: 'merge',
      records: [{ name: 'read' }, { name: 'write' }, { name: 'export' }],
    }),
    defineSeed<Prisma.RoleCreateManyInput>('Role', {
      mode: 'merge',
      records: [
        { name: 'admin', title: 'Administrator', access: 'FULL' },
        { name: 'editor', title: 'Content editor' },
      ],
    }),
    defineSeed<{ roleId: string; permissionId: string }>('PermissionToRole', {
      externalId: ['roleId', 'permissionId'],
      mode: 'merge',
      records: [
        { roleId: 'admin', permissionId: 'read' },
        { roleId: 'admin', permissionId: 'write' },
        { roleId: 'admin', permissionId: 'export' },
        { roleId: 'editor', permissionId: 'read' },
        { roleId: 'editor', permissionId: 'write' },
      ],
    }),
  ],
})
