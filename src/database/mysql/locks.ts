import { createHash } from 'node:crypto'
import { asList, chunks, unique } from '../../collections.js'
import type { Dialect, Query, ResultRow } from '../dialect.js'
import { DatabaseFailure } from '../failure.js'
import { errorNumber } from './channel.js'
import { NO_SUCH_TABLE } from './diagnose.js'
import { LOCK_TABLE, linkOf, type Server } from './link.js'
import { IS_SCHEMA_STEADY, waitForSchemaLock } from './schema-lock.js'
import { wholeSeconds } from './session-settings.js'

// MySQL's named locks outlive a transaction, and a caller's ends where Seedkeep can't see it. So each lock is a row.

/** `turn` counts how often the lock has been taken. */
const CREATE = `create table if not exists ${LOCK_TABLE} (name binary(16) not null primary key, turn bigint not null) engine = InnoDB`
const KEYS_PER_STATEMENT = 5000

export const FOR_SHARE = ' lock in share mode'

export function forUpdate(query: Query): string {
  return linkOf(query).isImpatient ? ' for update nowait' : ' for update'
}

type Locks = Pick<Dialect, 'lockSite' | 'lockTenants' | 'lockIds' | 'lockClaims' | 'limitLockWait'>

export function locks(ledger: string, server: Server): Locks {
  const lockTenants: Locks['lockTenants'] = async (query, tenants) => {
    const keys = unique(tenants.map((tenant) => keyOf(`${ledger} tenant ${tenant}`))).sort()
    for (const some of chunks(keys, KEYS_PER_STATEMENT)) {
      if (linkOf(query).isBorrowed) await assertNoTurnMissed(query, some)
      await take(query, some, 1)
    }
  }
  return {
    async lockSite(query, mode, tenant) {
      await lockWhileSteady(query, keyOf(`${ledger} site`), mode === 'shared' ? FOR_SHARE : ' for update')
      await lockTenants(query, asList(tenant))
    },
    lockTenants,
    async lockIds(query, { schema = '', name }) {
      await take(query, [keyOf(`ids ${schema}.${name}`)], 0)
      const link = linkOf(query)
      link.seesLatest = link.isBorrowed
    },
    lockClaims: (query) => lockWhileSteady(query, keyOf('claims'), ' for update'),
    async limitLockWait(query, milliseconds) {
      const isImpatient = milliseconds < 1000
      linkOf(query).isImpatient = isImpatient
      const seconds = isImpatient && server.isMariaDb ? 0 : wholeSeconds(milliseconds)
      await query(`set session innodb_lock_wait_timeout = ${seconds}`)
    },
  }
}

function keyOf(name: string): string {
  return `x'${createHash('sha256').update(name).digest('hex').slice(0, 32)}'`
}

function take(query: Query, keys: readonly string[], turns: number): Promise<unknown> {
  const rows = keys.map((key) => `(${key}, ${turns})`).join(', ')
  return query(`insert into ${LOCK_TABLE} values ${rows} on duplicate key update turn = turn + ${turns}`)
}

/** Locks a row, and then waits for any run that has let go of it only because its DDL committed. */
async function lockWhileSteady(query: Query, key: string, clause: string): Promise<void> {
  const select = (): Promise<ResultRow[]> => query(`select turn from ${LOCK_TABLE} where name = ${key}${clause}`)
  const found = await select().catch(async (error: unknown) => {
    if (errorNumber(error) !== NO_SUCH_TABLE) throw error
    await linkOf(query).commitWith(CREATE)
    return []
  })
  if (found.length === 0) await take(query, [key], 0)
  const [result] = await query(`select ${IS_SCHEMA_STEADY} as steady`)
  if (Number(result?.steady) !== 1) await waitForSchemaLock(query)
}

/**
 * For a caller's transaction: throws if another run has locked one of these tenants since its snapshot began, in which
 * case the snapshot shows entries that no longer hold. A plain read and a locking read of `turn` then differ.
 */
async function assertNoTurnMissed(query: Query, keys: readonly string[]): Promise<void> {
  await take(query, keys, 0)
  const select = `select concat(count(*), ' ', coalesce(sum(turn), 0)) as turns from ${LOCK_TABLE} force index (primary) where name in (${keys.join(', ')})`
  const [[seen], [latest]] = [await query(select), await query(`${select} for update`)]
  if (seen?.turns !== latest?.turns)
    throw new DatabaseFailure('deadlock', 'another run has written to the tenant since this transaction began')
  // A tenant that was locked before may have rows that are newer than the snapshot, so reads must see the latest. A new
  // tenant has none, which spares a sign-up those locking reads.
  linkOf(query).seesLatest ||= !String(latest?.turns).endsWith(' 0')
}
