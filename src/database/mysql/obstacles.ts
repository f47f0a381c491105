import { SeedkeepError } from '../../errors/error.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import type { Table } from '../../table/table.js'
import type { Query, SchemaStep } from '../dialect.js'
import { asText, textLiteral } from './values.js'

/**
 * Throws where the app's triggers or foreign keys would stop a step half way. An empty copy of the table has neither,
 * so a rehearsal does not find these.
 */
export async function assertNoObstacles(query: Query, table: Table, steps: readonly SchemaStep[]): Promise<void> {
  if (!steps.some(({ step }) => ['renameColumn', 'convertColumn', 'fillColumn'].includes(step))) return
  const name = textLiteral(table.name)
  const triggers = await query(
    `select trigger_name as name, event_manipulation as event, ${asText('action_statement')} as body
     from information_schema.triggers where event_object_schema = database() and event_object_table = ${name}`,
  )
  const keys = await query(
    `select constraint_name as name, if(table_name = ${name}, column_name, referenced_column_name) as field
     from information_schema.key_column_usage
     where table_schema = database() and referenced_table_name is not null and ${name} in (table_name, referenced_table_name)`,
  )
  const problem = (field: string, obstacle: string, found: Record<string, unknown>, why: string): Problem => ({
    code: 'SCHEMA_CONFLICT',
    object: table.label,
    field,
    message: `the ${obstacle} ${quoted(String(found.name))} ${why}`,
    hint: 'Drop it, apply the package, and make it again.',
  })
  const firing = (field: string): Problem[] =>
    triggers
      .filter(({ event }) => event === 'UPDATE')
      .map((trigger) => problem(field, 'trigger', trigger, 'would fire for each row, and cannot be switched off'))
  const problems = steps.flatMap((step): Problem[] => {
    if (step.step === 'fillColumn') return firing(step.name)
    if (step.step === 'renameColumn')
      return triggers
        .filter(({ body }) => namesColumn(String(body), step.from))
        .map((trigger) => problem(step.from, 'trigger', trigger, 'would go on using the old name'))
    if (step.step !== 'convertColumn') return []
    const own = keys.filter(({ field }) => String(field).toLowerCase() === step.column.name.toLowerCase())
    return [
      ...firing(step.column.name),
      ...own.map((key) => problem(step.column.name, 'foreign key', key, 'needs its type')),
    ]
  })
  if (problems.length > 0) throw new SeedkeepError('SCHEMA_CONFLICT', 'The table cannot be changed:', { problems })
}

function namesColumn(body: string, column: string): boolean {
  const names = [...body.matchAll(/\b(?:new|old)[`"]?\s*\.\s*(?:`([^`]+)`|"([^"]+)"|([\p{L}\d_$]+))/giu)]
  return names.some(([, ...spellings]) => spellings.join('').toLowerCase() === column.toLowerCase())
}
