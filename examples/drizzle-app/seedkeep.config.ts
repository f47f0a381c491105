import type { Settings } from 'seedkeep'

export default {
  tenantColumn: 'workspace_id',
  tenantSource: { table: 'workspaces' },
} satisfies Settings
