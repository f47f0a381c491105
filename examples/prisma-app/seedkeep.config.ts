import { defineConfig } from 'seedkeep'
import { tablesFromPrisma } from 'seedkeep/adapters'

export default defineConfig({
  packages: ['./seeds/v2.ts'],
  tenantColumn: 'workspaceId',
  tenantSource: { table: 'Workspace' },
  tables: tablesFromPrisma(new URL('prisma/schema.prisma', import.meta.url)),
})
