import { prisma } from './app.js'

/** How the app gave a workspace its roles before it had Seedkeep. */
export async function oldSignUp(name: string): Promise<string> {
  const all = [{ name: 'read' }, { name: 'write' }]
  await prisma.permission.createMany({ data: all, skipDuplicates: true })
  const permissions = { connect: all }
  const create = [
    { name: 'admin', title: 'Admin', access: 'FULL' as const, permissions },
    { name: 'editor', title: 'Editor', permissions },
  ]
  return (await prisma.workspace.create({ data: { name, roles: { create } } })).id
}
