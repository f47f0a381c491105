import { openFleet } from 'seedkeep/fleet'
import { inject, onTestFinished } from 'vitest'
import { createDatabase, createPostgres, either, isPostgres } from './databases.js'
import { dataset, pack } from './packages.js'

export const ROLE = 'create table role (id varchar(36) primary key, name varchar(20) unique, label text)'

/** Nothing answers here. For SQLite a folder does as well. */
const UNREACHABLE = either({
  sqlite: undefined,
  postgres: 'postgres://app:hunter2@127.0.0.1:1/app',
  mysql: 'mysql://app:hunter2@127.0.0.1:1/app',
})

/** Version `number` relabels both roles. */
export function roles(number, more = {}, records = {}) {
  const label = `v${number}`
  return pack({
    version: `${number}.0.0`,
    data: [dataset('role', { admin: { label }, guest: { label }, ...records }, more)],
  })
}

/** A site as this kind of database has them: a schema on PostgreSQL, and a database elsewhere. */
async function createSite({ db, folder }, id) {
  if (!isPostgres) {
    const own = await createDatabase(folder)
    return { entry: { id, database: own.url }, exec: own.exec, sql: own.sql, drop: own.drop }
  }
  const schema = `t_${id}`
  await db.exec(`create schema ${schema}`)
  const inSchema = (send) => async (text) => {
    await db.exec(`set search_path = ${schema}`)
    return send(text).finally(() => db.exec('reset search_path'))
  }
  return { entry: { id, schema }, exec: inSchema(db.exec), sql: inSchema(db.sql), drop: () => undefined }
}

/** A fleet whose sites are a, b and so on, each with the tables of `schema`. Its list is `entries`, which may be changed. */
export async function fleetOf(fixtures, ids, { schema = ROLE, ...more } = {}) {
  const [sites, entries] = [{}, []]
  const add = async (id) => {
    sites[id] = await createSite(fixtures, id)
    await sites[id].exec(schema)
    entries.push(sites[id].entry)
  }
  for (const id of ids) await add(id)
  const settings = { ...(isPostgres && { database: fixtures.db.url }), sites: () => entries, ...more }
  const fleet = await openFleet(settings)
  onTestFinished(() => fleet.close().then(() => Promise.all(Object.values(sites).map(({ drop }) => drop()))))
  /** Each site's labels, as "a: v1 v1". */
  const labels = async () => {
    const lines = []
    for (const [id, { sql }] of Object.entries(sites))
      lines.push(`${id}: ${(await sql('select label from role order by name')).map(({ label }) => label).join(' ')}`)
    return lines
  }
  /** Points a site at a database that is not there. Gives the function that points it back. */
  const cutOff = (id) => {
    const at = entries.findIndex((entry) => entry.id === id)
    entries[at] = { id, database: UNREACHABLE ?? fixtures.folder }
    return () => {
      entries[at] = sites[id].entry
    }
  }
  return { fleet, sites, entries, settings, add, labels, cutOff }
}

/** The settings for rollouts on this kind of database. PostgreSQL's own can hold the jobs, unless they are to be `apart`. */
export async function queueFor({ skip }, apart = false) {
  if (isPostgres && !apart) return {}
  skip(inject('postgresUrl') === '', 'the queue needs PostgreSQL')
  const queue = await createPostgres()
  onTestFinished(queue.drop)
  return Object.defineProperty({ queue: queue.url }, 'db', { value: queue })
}
