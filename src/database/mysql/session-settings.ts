import type { DriverSettings } from '../driver.js'
import type { Server } from './link.js'

/** Compares texts by their code points, trailing spaces included. */
export function exactCollation({ isMariaDb }: Pick<Server, 'isMariaDb'>): string {
  return isMariaDb ? 'utf8mb4_nopad_bin' : 'utf8mb4_0900_bin'
}

/** The server counts its waits in whole seconds. */
export function wholeSeconds(milliseconds: number): number {
  return Math.max(1, Math.ceil(milliseconds / 1000))
}

/** By variable, SQL for its value while Seedkeep uses a connection, be it its own or the app's. */
function ownSettings(server: Server, { lockTimeoutMs }: DriverSettings): Record<string, string | number> {
  return {
    // A value that does not fit is an error, whatever the app's mode, and a shipped id of 0 stays 0.
    sql_mode: "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
    time_zone: "'+00:00'",
    character_set_results: "'utf8mb4'",
    collation_connection: `'${exactCollation(server)}'`,
    innodb_lock_wait_timeout: wholeSeconds(lockTimeoutMs),
    lock_wait_timeout: wholeSeconds(lockTimeoutMs),
    group_concat_max_len: 2 ** 30,
    sql_select_limit: '18446744073709551615',
    sql_safe_updates: 0,
    sql_auto_is_null: 0,
    foreign_key_checks: 1,
    unique_checks: 1,
    ...(!server.isMariaDb && {
      information_schema_stats_expiry: 0,
      // Past this limit the planner scans the whole ledger for a batch's entries.
      range_optimizer_max_mem_size: 2 ** 28,
    }),
  }
}

/** Statements that apply Seedkeep's settings, and that put the earlier ones back. No rollback does either. */
export function settingStatements(server: Server, given: DriverSettings): { change: string; restore: string } {
  const settings = Object.entries(ownSettings(server, given))
  const saved = (name: string): string => `@seedkeep_${name}`
  // The app may be about to read the id of its own last insert.
  const names = [...settings.map(([name]) => name), 'last_insert_id']
  const saving = names.map((name) => `${saved(name)} = @@session.${name}`)
  const changing = settings.map(([name, value]) => `session ${name} = ${value}`)
  return {
    change: `set ${[...saving, ...changing].join(', ')}`,
    restore: `set ${names.map((name) => `session ${name} = ${saved(name)}`).join(', ')}`,
  }
}
