import type { Connection, Query } from '../dialect.js'
import { textLiteral } from './values.js'

// Two ways to send fewer messages to the server, for the calls that a user waits for.

/** Matches a parameter such as `$1`, and also quoted names and texts, so that a `$1` inside those is passed over. */
const TOKEN = /"[^"]*"|E'(?:[^'\\]|\\.|'')*'|'[^']*'|\$(\d+)/gs

function withParameters(sql: string, replace: (position: number) => string): string {
  return sql.replace(TOKEN, (token, position?: string) => (position ? replace(Number(position)) : token))
}

/**
 * For reads outside a transaction: sends `setting` before each statement, in the same message. Only a message without
 * parameters can hold two statements, so the parameters are written into the text.
 */
export function eachAfter(setting: string, send: Query): Query {
  const literal = (value: unknown): string => (value === null ? 'null' : textLiteral(String(value)))
  return (sql, params = []) => send(`${setting}; ${withParameters(sql, (position) => literal(params[position - 1]))}`)
}

/** Holds the writes that `later` is given until the next statement, and then sends them as one. */
export function writingLater(send: Query): Required<Pick<Connection, 'query' | 'later'>> {
  const held = new Map<string, Parameters<Query>>()
  const flush = async (): Promise<void> => {
    const writes = [...held.values()]
    held.clear()
    if (writes[0]) await send(...(writes.length === 1 ? writes[0] : joined(writes)))
  }
  return {
    async query(sql, params) {
      // The held writes came after the last savepoint, so a rollback would undo them anyway.
      if (sql.startsWith('rollback')) held.clear()
      if (held.size > 0) await flush()
      return send(sql, params)
    },
    later:
      (table) =>
      async (...write) => {
        // The parts of one statement don't see each other's rows.
        if (held.has(table)) await flush()
        held.set(table, write)
        return []
      },
  }
}

function joined(writes: readonly Parameters<Query>[]): Parameters<Query> {
  const params: unknown[] = []
  const parts = writes.map(([sql, own = []], at) => {
    const before = params.length
    params.push(...own)
    return `w${at} as (${withParameters(sql, (position) => `$${before + position}`)})`
  })
  return [`with ${parts.join(', ')} select 1`, params]
}
