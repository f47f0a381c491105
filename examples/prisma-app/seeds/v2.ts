import { type Children, cel, definePackage, defineSeed } from 'seedkeep'
import type { Prisma } from '../generated/client.js'

type Role = Prisma.RoleCreateManyInput & {
  permissions: Children<{ roleId: string; permissionId: string }, 'permissionId'>
}

// Rewords both titles, lets admins export, and gives paying workspaces an auditor. The permissions are now nested.
export default definePackage({
  manifest: { id: 'defaults', version: '2.0.0' },
  data: [
    defineSeed<Prisma.PermissionCreateManyInput>('Permission', {
      mode: 'merge',
      records: [{ name: 'read' }, { name: 'write' }, { name: 'export' }],
    }),
    defineSeed<Role>('Role', {
      mode: 'merge',
      onRemove: 'delete',
      nested: { permissions: { object: 'PermissionToRole', parent: 'roleId', value: 'permissionId' } },
      records: [
        { name: 'admin', title: 'Administrator', access: 'FULL', permissions: ['read', 'write', 'export'] },
        { name: 'editor', title: 'Content editor', permissions: ['read', 'write'] },
        { name: 'auditor', title: 'Auditor', permissions: ['read', 'export'], $when: cel`os.org.plan == 'pro'` },
      ],
    }),
  ],
})
