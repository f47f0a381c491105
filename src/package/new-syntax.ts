import { Environment } from '@marcbachmann/cel-js'
import { isJsonObject } from '../table/json.js'
import { itemsIn } from './bodies.js'
import { CONDITION, type Definition } from './definition.js'

const NEW_SETTINGS = ['when', 'inherit', 'nulls', 'skipColumns']

/** Whether the package, as it is stored, has a dataset that Seedkeep 1.0 would misread. */
export function usesNewSyntax({ body, datasets }: Definition): boolean {
  return (
    itemsIn(body, 'data').some((dataset) => isJsonObject(dataset) && NEW_SETTINGS.some((name) => name in dataset)) ||
    datasets.some(({ merges, records }) => merges.size > 0 || records.some((record) => CONDITION in record))
  )
}

const FIRST_FUNCTIONS = [
  ...['now()', 'today()', 'daysFromNow(int)', 'daysAgo(int)'].map((call) => `${call}: google.protobuf.Timestamp`),
  ...['dyn, dyn', 'dyn, dyn, dyn', 'dyn, dyn, dyn, dyn'].map((operands) => `coalesce(${operands}): dyn`),
]

let first: Environment | undefined

/** Whether an expression needs a function, a variable or an operator that Seedkeep 1.0 lacks. */
export function isNewExpression(source: string): boolean {
  first ??= FIRST_FUNCTIONS.reduce(
    (environment, signature) => environment.registerFunction(signature, () => null),
    new Environment({ homogeneousAggregateLiterals: false }).registerVariable('os', 'map'),
  )
  return /\bos\.user\b/.test(source) || !first.check(source).valid
}
