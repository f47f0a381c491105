import type { Package } from 'seedkeep'

export default {
  manifest: { id: 'defaults', version: '1.1.0' },
  data: [
    {
      object: 'permissions',
      mode: 'merge',
      records: [{ name: 'read' }, { name: 'write' }, { name: 'invite' }, { name: 'export' }],
    },
    {
      object: 'roles',
      mode: 'merge',
      records: [
        { name: 'admin', description: 'Can do everything' },
        { name: 'editor', description: 'Can read and write' },
      ],
    },
    {
      object: 'rolePermissions',
      externalId: ['roleId', 'permissionId'],
      mode: 'merge',
      records: [
        { roleId: 'admin', permissionId: 'read' },
        { roleId: 'admin', permissionId: 'write' },
        { roleId: 'admin', permissionId: 'invite' },
        { roleId: 'admin', permissionId: 'export' },
        { roleId: 'editor', permissionId: 'read' },
        { roleId: 'editor', permissionId: 'write' },
      ],
    },
    {
      object: 'emailTemplates',
      mode: 'merge',
      records: [
        {
          name: 'welcome',
          subject: { dialect: 'cel', source: '"Welcome to " + os.org.name' },
          body: 'Hello! Start with the tour.',
        },
        { name: 'digest', subject: 'Your week in review', body: 'Here is what happened.' },
      ],
    },
  ],
} satisfies Package
