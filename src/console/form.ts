import type { z } from 'zod'
import { SeedkeepError } from '../errors/error.js'
import { checked } from '../operations/options.js'
import type { Frame } from './visit.js'

// In a form and in an address alike, a field that was left empty counts as not given.

export async function formOf<T>({ c, body }: Frame, schema: z.ZodType<T>): Promise<T> {
  const headers = { 'content-type': c.req.header('content-type') ?? '' }
  const fields = await new Response(body, { headers }).formData().catch(() => {
    throw new SeedkeepError('INVALID_REQUEST', 'The form cannot be read.')
  })
  return checked(schema, filledIn([...fields]), 'form')
}

export function queryOf<T>({ c }: Frame, schema: z.ZodType<T>): T {
  return checked(schema, filledIn(Object.entries(c.req.query())), 'address')
}

function filledIn(fields: [string, unknown][]): object {
  return Object.fromEntries(fields.filter(([, value]) => value !== ''))
}
