import { defineConfig } from 'drizzle-kit'

export default defineConfig({
  dialect: 'postgresql',
  schema: './schema.ts',
  dbCredentials: { url: process.env.DATABASE_URL ?? '' },
  // Keeps drizzle-kit off Seedkeep's ledger, which has a schema of its own.
  schemaFilter: ['public'],
})
