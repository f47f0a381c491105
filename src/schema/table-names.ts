import { getOrAdd, unique } from '../collections.js'
import { quoted } from '../errors/wording.js'
import type { ExistingState } from '../ledger/site.js'
import { invalidSettings, type ResolvedSettings } from '../settings.js'
import { matchName, matchNameOrAlias } from '../table/names.js'
import type { TableFacts } from '../table/table.js'

/** Tells which table a name means: by its own name, by the one that the settings give it, or by one that it had. */
export class TableNames {
  readonly #labels: string[]
  readonly #found = new Map<string, string[]>()
  /** By label, the name of the entry in the settings whose `table` it is. */
  readonly #aliases = new Map<string, string>()

  constructor(
    declared: readonly string[],
    readonly facts: readonly TableFacts[],
    readonly renamed: readonly ExistingState[],
    readonly settings: ResolvedSettings['tables'],
    /** The schema of the tables that have none. */
    readonly home?: string,
  ) {
    this.#labels = unique([...declared, ...facts.map(({ label }) => label)])
    const entries = Object.entries(settings).flatMap(([alias, { table }]) => {
      const [label, ...others] = table === undefined ? [] : this.#current(table)
      return label === undefined || others.length > 0 ? [] : [{ alias, label }]
    })
    for (const { alias, label } of entries) {
      if (alias !== label && this.#labels.includes(alias))
        throw refusal(alias, `it stands for ${quoted(label)}, and is also the name of another table`)
      this.#aliases.set(label, alias)
    }
    for (const name of Object.keys(settings)) {
      const alias = this.#aliases.get(String(entries.find((one) => one.alias === name)?.label ?? this.candidates(name)))
      if (alias !== undefined && alias !== name) throw refusal(name, `tables.${alias} is for the same table`)
    }
  }

  /** The labels of the tables that a name could mean. */
  candidates(name: string): string[] {
    const current = getOrAdd(this.#found, name, () => this.#matching(name))
    if (current.length > 0) return current
    return this.renamed
      .filter(({ formerNames }) => matchName(name, formerNames, String).length > 0)
      .map(({ name }) => name)
  }

  /** The name of the table's entry in the settings. */
  inSettings(label: string): string | undefined {
    return (
      this.#aliases.get(label) ?? Object.keys(this.settings).find((name) => String(this.candidates(name)) === label)
    )
  }

  /** Like `#current`, but an alias whose table is missing finds nothing, and not another table with a similar name. */
  #matching(name: string): string[] {
    const isLost = this.settings[name]?.table !== undefined && ![...this.#aliases.values()].includes(name)
    return isLost && !this.#labels.includes(name) ? [] : this.#current(name)
  }

  #current(name: string): string[] {
    const qualified = matchName(name, this.facts, ({ schema = this.home, name }) => `${schema}.${name}`).map(
      ({ label }) => label,
    )
    if (qualified.length > 0) return qualified
    return matchNameOrAlias(name, this.#labels, (label) => [label, this.#aliases.get(label)])
  }
}

function refusal(name: string, message: string): Error {
  const hint = 'Give each table one entry, under a name that no other table has.'
  return invalidSettings([{ code: 'INVALID_SETTINGS', path: `tables.${name}`, message, hint }])
}
