import { cel, definePackage, defineSeed } from 'seedkeep'
import type { emailTemplates, permissions, rolePermissions, roles } from '../schema.js'

export default definePackage({
  manifest: { id: 'defaults', version: '1.0.0' },
  data: [
    defineSeed<typeof permissions.$inferInsert>('permissions', {
      mode: 'merge',
      records: [{ name: 'read' }, { name: 'write' }, { name: 'invite' }],
    }),
    defineSeed<typeof roles.$inferInsert>('roles', {
      mode: 'merge',
      records: [
        { name: 'admin', description: 'Can do everything' },
        { name: 'editor', description: 'Can read and wirte' },
      ],
    }),
    defineSeed<typeof rolePermissions.$inferInsert>('rolePermissions', {
      externalId: ['roleId', 'permissionId'],
      mode: 'merge',
      records: [
        { roleId: 'admin', permissionId: 'read' },
        { roleId: 'admin', permissionId: 'write' },
        { roleId: 'admin', permissionId: 'invite' },
        { roleId: 'editor', permissionId: 'read' },
        { roleId: 'editor', permissionId: 'write' },
      ],
    }),
    defineSeed<typeof emailTemplates.$inferInsert>('emailTemplates', {
      mode: 'merge',
      records: [
        { name: 'welcome', subject: cel`"Welcome to " + os.org.name`, body: 'Hello!' },
        { name: 'digest', subject: 'Your week', body: 'Here is what happened.' },
      ],
    }),
  ],
})
