import * as z from 'zod'
import { nestedSchema } from './nested/settings.js'
import { datasetSchema, extensionSchema, fieldSchema, manifestSchema, objectSchema } from './schemas.js'

/** A JSON Schema of the package format, for editors. It is made from the schemas that the reader itself uses. */
export function packageJsonSchema(): object {
  const fields = z.record(z.string(), fieldSchema)
  const nested: z.ZodType = z.record(z.string(), nestedSchema.extend({ nested: z.lazy(() => nested).optional() }))
  const collections = {
    objects: z.array(objectSchema.extend({ fields })).optional(),
    objectExtensions: z.array(extensionSchema.extend({ fields: fields.optional() })).optional(),
    data: z
      .array(datasetSchema.extend({ records: z.array(z.looseObject({})).optional(), nested: nested.optional() }))
      .optional(),
  }
  const artifact = z.object({
    manifest: manifestSchema,
    ...collections,
    packages: z.array(z.object({ manifest: manifestSchema.extend(collections) })).optional(),
  })
  return z.toJSONSchema(artifact.meta({ title: 'Seedkeep package' }), {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      // The reader's patterns use Unicode classes, which not every editor's validator knows.
      delete jsonSchema.pattern
      if (jsonSchema.additionalProperties === false) jsonSchema.patternProperties = { '^_': {} }
    },
  })
}
