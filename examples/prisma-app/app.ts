import { PrismaPg } from '@prisma/adapter-pg'
import { openSite } from 'seedkeep'
import { fromPrisma } from 'seedkeep/adapters'
import { PrismaClient } from './generated/client.js'
import settings from './seedkeep.config.js'

export const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) })
export const site = await openSite(settings)

/** The workspace, its seeded rows and its first member commit together, or not at all. */
export function signUp(name: string, email: string): Promise<string> {
  return prisma.$transaction(
    async (tx) => {
      const { id } = await tx.workspace.create({ data: { name } })
      const transaction = fromPrisma(tx)
      await site.addTenant(id, { transaction })
      const roleId = await site.idOf('Role', 'admin', { tenant: id, transaction })
      await tx.member.create({ data: { workspaceId: id, email, roleId: roleId as string } })
      return id
    },
    { timeout: 35_000 },
  )
}
