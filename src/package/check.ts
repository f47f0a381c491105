import type { Problem } from '../errors/problem.js'
import type { Tables } from './catalog/catalog.js'
import { compile } from './catalog/compile.js'
import { outsideReferences, unresolvedAmong } from './catalog/outside.js'
import { columnsOf, describeDeclared, IDEAL_TYPES } from './declared-table.js'
import type { Definition } from './definition.js'
import { valueTypeOf } from './field-types.js'

/** All that is wrong with a package as far as that shows without a database, beginning with the `known` problems. */
export function problemsWithoutDatabase(definition: Definition, known: readonly Problem[]): Problem[] {
  const declared = new Map(
    [...definition.objects.values()].map((object) => {
      const shape = { global: object.global, columns: columnsOf(object, IDEAL_TYPES), indexes: [] }
      return [object.name, describeDeclared(object.name, shape, IDEAL_TYPES)]
    }),
  )
  const tables: Tables = { find: (name) => declared.get(name), changesSince: () => [], typeOf: valueTypeOf }
  const { catalog, problems } = compile(definition, tables)
  const all = [...known, ...problems]
  if (all.length === 0) return all
  // A tenant's own rows could satisfy these, so they only join the list of a package that is refused anyway.
  const dangling = outsideReferences(catalog).filter(({ link }) => declared.has(link.object))
  return [...all, ...unresolvedAmong(catalog, dangling)]
}
