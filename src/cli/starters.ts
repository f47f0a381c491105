import { posix } from 'node:path'
import { looseName } from '../table/names.js'
import type { Orm } from './orms.js'

export const PACKAGE_FILE = './seeds/index.ts'

const WITH_OWN_TABLE = `import { defineObject, definePackage, defineSeed } from 'seedkeep'

const Status = defineObject({
  name: 'status',
  fields: {
    name: { type: 'text', required: true, unique: true },
    color: { type: 'color' },
    position: { type: 'number' },
  },
})

export default definePackage({
  manifest: { id: 'defaults', version: '1.0.0' },
  objects: [Status],
  data: [
    defineSeed(Status, {
      mode: 'merge',
      // Or keep them in a spreadsheet's file beside this one: file: 'statuses.csv'
      records: [
        { name: 'Open', color: '#2563eb', position: 1 },
        { name: 'Done', color: '#16a34a', position: 2 },
      ],
    }),
  ],
})
`

/** The first package: an empty one for the app's table `example`, or else one with a table of its own. */
export function starterPackage(example: string | undefined, orm: Orm | undefined): string {
  if (example === undefined) return WITH_OWN_TABLE
  const row = orm && rowType(example, orm)
  const [object, settings] = [
    JSON.stringify(example),
    "externalId: 'name', mode: 'merge', records: [{ name: 'Example' }]",
  ]
  const hints = row
    ? ["// import { defineSeed } from 'seedkeep'", `// import type { ${row.name} } from '${row.from}'`]
    : []
  const dataset = row ? `defineSeed<${row.type}>(${object}, { ${settings} })` : `{ object: ${object}, ${settings} }`
  return `${["import { definePackage } from 'seedkeep'", ...hints].join('\n')}

export default definePackage({
  manifest: { id: 'defaults', version: '1.0.0' },
  data: [
    // A dataset for each table to seed, such as:
    // ${dataset},
  ],
})
`
}

/** The ORM's type for a new row, and the import that it needs. */
function rowType(table: string, orm: Orm): { type: string; name: string; from: string } | undefined {
  if (orm.name === 'Prisma') {
    const from = orm.client === undefined ? '@prisma/client' : importOf(orm.client)
    return { type: `Prisma.${table}CreateManyInput`, name: 'Prisma', from }
  }
  const [, name] = [...orm.exports].find(([own]) => looseName(own) === looseName(table)) ?? []
  return name && orm.schema ? { type: `typeof ${name}.$inferInsert`, name, from: importOf(orm.schema) } : undefined
}

function importOf(file: string): string {
  return posix.relative(posix.dirname(PACKAGE_FILE), file).replace(/\.(m?)ts$/, '.$1js')
}
