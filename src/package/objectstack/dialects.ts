import type { Refusal } from '../../table/encode.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { expression, VARIABLES } from '../expression.js'
import { parseTemplate } from '../expressions/template.js'

export interface Envelope {
  dialect: 'cel' | 'template' | 'cron'
  source: string
}

/** The value as one of ObjectStack's expressions, if it is one. */
export function envelopeOf(value: Json | undefined): Envelope | undefined {
  if (!isJsonObject(value)) return undefined
  const { dialect, source } = value
  const isKnown = dialect === 'cel' || dialect === 'template' || dialect === 'cron'
  return isKnown && typeof source === 'string' ? { dialect, source } : undefined
}

/** What ObjectStack makes of an expression, in Seedkeep's terms: a template becomes CEL, and a schedule is its text. */
export function translated({ dialect, source }: Envelope): { value: Json } | Refusal {
  if (dialect === 'cel') return { value: expression(source) }
  if (dialect === 'cron') return { value: source.trim() }
  const parts = parseTemplate(source)
  if (!Array.isArray(parts)) return parts
  if (parts.every((part) => typeof part === 'string')) return { value: source }
  const variables = VARIABLES.map((name) => `"${name}": ${name}`).join(', ')
  return { value: expression(`template(${JSON.stringify(source)}, {${variables}})`) }
}

/** The members of an expression in ObjectStack's schema. */
const MEMBERS = ['dialect', 'source', 'ast', 'meta']

/**
 * Is a template or schedule, in a column that can hold it as JSON, likely data for the app? It is if it has members of
 * its own, or a hole that no seed can fill, as in `Dear {{ user.name }}`. With no hole at all, it is unless `isBuilt`
 * says that ObjectStack built the artifact.
 */
export function isForLater(written: JsonObject, { dialect, source }: Envelope, isBuilt: boolean): boolean {
  const parts = dialect === 'template' ? parseTemplate(source) : []
  if (!Array.isArray(parts) || Object.keys(written).some((name) => !MEMBERS.includes(name))) return true
  const paths = parts.flatMap((part) => (typeof part === 'string' ? [] : [part.path]))
  return paths.length === 0 ? !isBuilt : paths.some(([root, member]) => root !== 'os' || member === 'user')
}
