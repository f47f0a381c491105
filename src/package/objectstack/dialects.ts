import type { Refusal } from '../../table/encode.js'
import { isJsonObject, type Json } from '../../table/json.js'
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

/** A template that a seed can't fill, such as `Dear {{ contact.name }}`, is likely one that the app fills later. */
export function isForLater({ dialect, source }: Envelope): boolean {
  const parts = dialect === 'template' ? parseTemplate(source) : []
  const isKnown = (path: string[]): boolean => VARIABLES.some((name) => name === path[0])
  return !Array.isArray(parts) || parts.some((part) => typeof part !== 'string' && !isKnown(part.path))
}
