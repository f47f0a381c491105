import { columnsOf } from '../../catalog/declared-table.js'
import type { RenamedField } from '../../compare/fields.js'
import type { Dialect } from '../../database/dialect.js'
import type { Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import type { DeclaredState, SiteState } from '../../ledger/site.js'
import type { DeclaredObject, Definition } from '../../package/definition.js'
import { SYSTEM_COLUMNS } from '../../package/field-types.js'
import { columnIndex, type TableFacts } from '../../table/table.js'
import { type Evolution, evolve, type Installed } from './evolve.js'

export interface Declaration {
  facts: readonly TableFacts[]
  dialect: Dialect
  renames: readonly RenamedField[]
  /** A table that the ledger doesn't know becomes declared if it has every column. */
  takeOver: boolean
}

/** Works out the evolution of each of a package's objects, and puts their new shapes in `state`. */
export function declareObjects(
  state: SiteState,
  definition: Definition,
  declaration: Declaration,
  conflicts: Problem[],
): Evolution[] {
  const objects = [...definition.objects.values()].filter(({ external }) => !external)
  for (const declared of state.declared) {
    if (declared.package === definition.id && !objects.some(({ name }) => name === declared.name))
      declared.package = null
  }
  return objects.map((object) => {
    const facts = declaration.facts.find(({ label }) => label === object.name)
    const known = state.declared.find(({ name }) => name === object.name)
    const installed = {
      facts,
      version: state.packages.find(({ id }) => id === definition.id)?.version,
      state: known ?? (facts && declaration.takeOver ? takenOver(object, facts, declaration.dialect) : undefined),
    }
    const evolution = evolve(object, definition, installed, declaration.renames, declaration.dialect)
    const conflict = conflictOf(evolution, installed, state)
    if (conflict) conflicts.push({ code: 'SCHEMA_CONFLICT', ...object.place, ...conflict })
    if (known) state.declared[state.declared.indexOf(known)] = evolution.state
    else state.declared.push(evolution.state)
    return evolution
  })
}

function takenOver(object: DeclaredObject, facts: TableFacts, dialect: Dialect): DeclaredState | undefined {
  const columns = columnsOf(object, dialect.columnTypes)
  const isComplete = [...SYSTEM_COLUMNS.keys(), ...columns.map(({ name }) => name)].every(
    (name) => columnIndex(facts, name) !== undefined,
  )
  return isComplete
    ? { name: object.name, package: null, global: object.global, columns, computed: [], indexes: [], changes: [] }
    : undefined
}

function conflictOf(
  evolution: Evolution,
  { state, facts }: Installed,
  site: SiteState,
): Pick<Problem, 'message' | 'hint' | 'field'> | undefined {
  if (facts && !state) {
    const hint =
      "To seed the app's own table, leave the object out of `objects`. If an earlier tool made it for this package, use `seedkeep adopt`."
    return { message: 'a table of this name is there already, and Seedkeep did not create it', hint }
  }
  if (!state) return undefined
  const owner = site.packages.find(
    ({ id, uninstalled }) => id === state.package && id !== evolution.state.package && !uninstalled,
  )
  if (owner)
    return {
      message: `the package ${quoted(owner.id)} declares this object already`,
      hint: 'Reference it without declaring it.',
    }
  if (state.global !== evolution.state.global) {
    return {
      message: `the object was ${state.global ? 'global' : 'per tenant'}, and its tenancy cannot change`,
      hint: 'Declare a new object instead.',
    }
  }
  const vacated = evolution.steps.flatMap((step) => (step.step === 'renameColumn' ? [step.from.toLowerCase()] : []))
  const arriving = evolution.steps.flatMap((step) =>
    step.step === 'addColumn' ? [step.column.name] : step.step === 'renameColumn' ? [step.to] : [],
  )
  const field = arriving.find(
    (name) =>
      !vacated.includes(name.toLowerCase()) &&
      facts?.columns.some((column) => column.name.toLowerCase() === name.toLowerCase()),
  )
  const hint = 'Give the field another name or, if it only changes the case of a field, give it renamedFrom.'
  return field === undefined ? undefined : { field, message: 'the table has another column of this name', hint }
}
