import { PrismaPg } from '@prisma/adapter-pg'
import { openSite } from 'seedkeep'
import { fromPrisma } from 'seedkeep/adapters'
import { type Plan, PrismaClient } from './generated/client.js'
import settings from './seedkeep.config.js'

export const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) })
export const site = await openSite(settings)

/** The workspace, its seeded rows and its first member commit together, or not at all. */
export function signUp(name: string, email: string): Promise<string> {
  return prisma.$transaction(
    async (tx) => {
      const { id } = await tx.workspace.create({ data: { name } })
      const { ids } = await site.addTenant(id, { ids: true, transaction: fromPrisma(tx) })
      await tx.member.create({ data: { workspaceId: id, email, roleId: ids?.Role.admin as string } })
      return id
    },
    { timeout: 35_000 },
  )
}

/** The plan and the rows that come with it change together. */
export function changePlan(id: string, plan: Plan): Promise<void> {
  return prisma.$transaction(
    async (tx) => {
      await tx.workspace.update({ where: { id }, data: { plan } })
      await site.sync(id, { transaction: fromPrisma(tx) })
    },
    { timeout: 35_000 },
  )
}
