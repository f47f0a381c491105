import { drizzle } from 'drizzle-orm/node-postgres'
import pg from 'pg'
import { openSite } from 'seedkeep'
import { fromDrizzle } from 'seedkeep/adapters'
import { members, workspaces } from './schema.js'
import settings from './seedkeep.config.js'

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
export const db = drizzle(pool)
export const site = await openSite({ ...settings, database: pool })

/** The workspace, its seeded rows and its first member commit together, or not at all. */
export function signUp(name: string, email: string): Promise<string> {
  return db.transaction(async (tx) => {
    const [{ id }] = await tx.insert(workspaces).values({ name }).returning()
    const { ids } = await site.addTenant(id, { owner: email, ids: true, transaction: fromDrizzle(tx) })
    await tx.insert(members).values({ workspaceId: id, email, roleId: Number(ids?.roles.admin) })
    return id
  })
}
