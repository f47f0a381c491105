import { and, eq, inArray } from 'drizzle-orm'
import { db, pool, signUp, site } from './app.js'
import { emailTemplates, permissions, rolePermissions, roles } from './schema.js'
import v1 from './seeds/v1.js'
import v2 from './seeds/v2.js'
import { templateScreen } from './template-screen.js'

await site.boot(v1)
const acme = await signUp('Acme', 'admin@acme.example')
const globex = await signUp('Globex', 'admin@globex.example')

// Acme renames a role, takes a permission from it, and rewords a subject.
const editor = Number(await site.idOf('roles', 'editor', { tenant: acme }))
const write = Number(await site.idOf('permissions', 'write'))
await db.update(roles).set({ name: 'author' }).where(eq(roles.id, editor))
await db.delete(rolePermissions).where(and(eq(rolePermissions.roleId, editor), eq(rolePermissions.permissionId, write)))
await db
  .update(emailTemplates)
  .set({ subject: 'Acme weekly' })
  .where(and(eq(emailTemplates.workspaceId, acme), eq(emailTemplates.name, 'digest')))

const { totals } = await site.boot(v2)
console.log(`Upgrade: ${totals.inserted} inserted, ${totals.updated} updated, ${totals.kept} kept`)

for (const [name, id] of Object.entries({ Acme: acme, Globex: globex })) {
  console.log(name)
  for (const role of await db.select().from(roles).where(eq(roles.workspaceId, id)).orderBy(roles.id)) {
    const granted = db
      .select({ id: rolePermissions.permissionId })
      .from(rolePermissions)
      .where(eq(rolePermissions.roleId, role.id))
    const may = await db.select().from(permissions).where(inArray(permissions.id, granted)).orderBy(permissions.id)
    console.log(`  ${role.name}: ${role.description} (${may.map(({ name }) => name).join(', ')})`)
  }
  for (const template of await db
    .select()
    .from(emailTemplates)
    .where(eq(emailTemplates.workspaceId, id))
    .orderBy(emailTemplates.name)) {
    console.log(`  ${template.name}: ${template.subject} / ${template.body}`)
  }
}

// Acme's settings screen offers the new subject. They keep their own, and later change their mind.
const digest = String(await site.idOf('emailTemplates', 'digest', { tenant: acme }))
const screen = await templateScreen(acme, digest)
console.log(screen.notice)
await screen.keepMine()
console.log((await templateScreen(acme, digest)).notice || 'Kept: no update is waiting')
await screen.resetToDefault()
const [{ subject }] = await db.select().from(emailTemplates).where(eq(emailTemplates.id, digest))
console.log(`Reset: ${subject}`)

await site.close()
await pool.end()
