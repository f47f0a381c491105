import {
  DummyDriver,
  IdentifierNode,
  Kysely,
  type Dialect as KyselyDialect,
  OperationNodeTransformer,
  type SchemableIdentifierNode,
} from 'kysely'
import type { TableName } from '../table/table.js'

/** A Kysely that only compiles, and that puts every table it names where `locate` says. */
export function ledgerBuilder(
  dialect: Omit<KyselyDialect, 'createDriver'>,
  locate: (name: string) => TableName,
): Kysely<unknown> {
  const relocation = new (class extends OperationNodeTransformer {
    protected override transformSchemableIdentifier(node: SchemableIdentifierNode): SchemableIdentifierNode {
      // A subquery comes through twice: on its own, and as part of the whole.
      if (node.identifier.name.startsWith('seedkeep_')) return node
      const { schema, name } = locate(node.identifier.name)
      return {
        ...node,
        identifier: IdentifierNode.create(name),
        ...(schema && { schema: IdentifierNode.create(schema) }),
      }
    }
  })()
  return new Kysely({
    dialect: { ...dialect, createDriver: () => new DummyDriver() },
    plugins: [
      { transformQuery: ({ node }) => relocation.transformNode(node), transformResult: async ({ result }) => result },
    ],
  })
}
