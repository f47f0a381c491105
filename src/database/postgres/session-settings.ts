import { unique } from '../../collections.js'
import type { Query } from '../dialect.js'
import type { DriverSettings } from '../driver.js'
import { quote } from '../shared/quote.js'
import { textLiteral } from './values.js'

/** By setting, SQL that gives its value. */
export type SessionSettings = Record<string, string>

/** The settings that apply while Seedkeep uses a connection, be it its own or the app's. */
export function ownSettings({ lockTimeoutMs, schema }: DriverSettings): SessionSettings {
  return {
    lock_timeout: `'${lockTimeoutMs}'`,
    // The planner overrates the catalog queries and would JIT-compile them, which takes far longer than running them.
    jit: "'off'",
    // These decide how values are spelled, which must not differ from one run to the next.
    datestyle: "'ISO'",
    intervalstyle: "'postgres'",
    extra_float_digits: "'3'",
    bytea_output: "'hex'",
    ...(schema !== undefined && {
      search_path: `concat_ws(', ', ${textLiteral(quote(schema))}, nullif(current_setting('search_path'), ''))`,
    }),
  }
}

/** A select list that applies `settings` until the transaction ends. */
export function settingTo(settings: SessionSettings): string {
  return Object.entries(settings)
    .map(([name, value], at) => `set_config(${textLiteral(name)}, ${value}, true) as s${at}`)
    .join(', ')
}

/** The names of the app's own settings, such as `app.tenant`, that its functions and policies use. */
const NAMES_IN_CATALOG = `select distinct (regexp_matches(source, '(?:set_config|current_setting)\\s*\\(\\s*''([^'']+)', 'gi'))[1] as name
  from (select concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) as source from pg_policy
    union all select prosrc from pg_proc where oid >= 16384) sources`

const NAME = /\b[a-z_]\w*(?:\.[a-z_]\w*)+|\b(?:role|search_path|row_security)\b/gi

/** Remembers the settings of a caller's transaction as they were, so that it gets them back. */
export class BorrowedSettings {
  readonly #before: SessionSettings = {}
  #namesInCatalog: string[] | undefined

  constructor(readonly query: Query) {}

  /** Returns what the select list `more` gives. */
  async change(settings: SessionSettings, more: string): Promise<Record<string, unknown>> {
    return this.#remember(Object.keys(settings), `, ${settingTo(settings)}, ${more}`)
  }

  /**
   * Runs the app's SQL, after remembering the settings that it may change. PostgreSQL cannot list an app's own
   * settings, so this goes by the names in the statement, the policies and the functions.
   */
  readonly appQuery: Query = async (sql, params = []) => {
    this.#namesInCatalog ??= (await this.query(NAMES_IN_CATALOG)).map(({ name }) => String(name))
    const text = [sql, ...params.filter((param) => typeof param === 'string'), ...this.#namesInCatalog].join(' ')
    const names = unique(text.toLowerCase().match(NAME) ?? []).filter((name) => !(name in this.#before))
    if (names.length > 0) await this.#remember(names)
    return this.query(sql, params)
  }

  /** Only what has changed is set, since a role may not set all that it can read. */
  async restore(): Promise<void> {
    const changed = Object.entries(this.#before).map(([name, value]) => `(${textLiteral(name)}, ${value})`)
    await this.query(
      `select count(set_config(name, value, true)) from (values ${changed.join(', ')}) s(name, value) where current_setting(name, true) is distinct from value`,
    )
  }

  async #remember(names: readonly string[], more = ''): Promise<Record<string, unknown>> {
    const reading = names.map((name, at) => `current_setting(${textLiteral(name)}, true) as c${at}`)
    const [result = {}] = await this.query(`select ${reading.join(', ')}${more}`)
    for (const [at, name] of names.entries())
      this.#before[name] = result[`c${at}`] === null ? 'null' : textLiteral(String(result[`c${at}`]))
    return result
  }
}
