import { changePlan, prisma, signUp, site } from './app.js'
import { oldSignUp } from './old-seed.js'
import v1 from './seeds/v1.js'
import v2 from './seeds/v2.js'

// Acme is from the days of the seed script. It has retitled a role, and taken a permission from it.
const acme = await oldSignUp('Acme')
await prisma.role.update({
  where: { workspaceId_name: { workspaceId: acme, name: 'editor' } },
  data: { title: 'Reviewer', permissions: { disconnect: { name: 'write' } } },
})

await site.adopt([v1])
await site.boot(v1)
const globex = await signUp('Globex', 'admin@globex.example')

const { totals } = await site.boot(v2)
console.log(`Upgrade: ${totals.inserted} inserted, ${totals.updated} updated`)
await changePlan(globex, 'PRO')

const byName = { orderBy: { name: 'asc' } } as const
const include = { roles: { ...byName, include: { permissions: byName } } }
for (const { name, plan, roles } of await prisma.workspace.findMany({ ...byName, include })) {
  console.log(`${name} (${plan})`)
  for (const { title, access, permissions } of roles)
    console.log(`  ${title}, ${access}: ${permissions.map(({ name }) => name).join(', ')}`)
}

await site.close()
await prisma.$disconnect()
