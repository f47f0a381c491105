import type { z } from 'zod'
import { SeedkeepError } from '../errors/error.js'
import { checked } from '../operations/options.js'
import type { Frame } from './layout.js'

/** A field that was left empty counts as not given. */
export async function formOf<T>({ c, body }: Frame, schema: z.ZodType<T>): Promise<T> {
  const headers = { 'content-type': c.req.header('content-type') ?? '' }
  const fields = await new Response(body, { headers }).formData().catch(() => {
    throw new SeedkeepError('INVALID_REQUEST', 'The form cannot be read.')
  })
  return checked(schema, Object.fromEntries([...fields].filter(([, value]) => value !== '')), 'form')
}
