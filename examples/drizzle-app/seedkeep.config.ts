import { defineConfig } from 'seedkeep'

export default defineConfig({
  tenantColumn: 'workspace_id',
  tenantSource: { table: 'workspaces' },
})
