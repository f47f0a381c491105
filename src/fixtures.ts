// Catalogs, tables and facts for the tests of pure code. Rows are written as `{ column: value }`.
import { expect } from 'vitest'
import { compile } from './catalog/compile.js'
import { standInTables } from './catalog/stand-in-tables.js'
import { succeed } from './catalog/succession.js'
import { taskFor, tasksBetween } from './merge/tasks.js'
import { viewOf } from './merge/view.js'
import { readArtifact } from './package/read.js'

/** A table of text columns, whose first column is its id. One more column, `org`, holds the tenant. */
export function table(name, columns, more = {}) {
  const described = [...columns.split(' '), 'org'].map((name) => ({
    name,
    type: { kind: 'text' },
    storage: 'text',
    nullable: true,
  }))
  const lists = { primaryKey: [0], id: [0], uniqueKeys: [], references: [], secrets: [] }
  return {
    name,
    label: name,
    columns: described,
    tenancy: { by: 'column', column: described.length - 1 },
    ...lists,
    ...more,
  }
}

export const finder =
  (...tables) =>
  (name) =>
    tables.find((table) => table.name === name)

/**
 * Installs each run in turn: a package, or a list of them. Gives the catalogs that are installed after each.
 * `tables` take the place of the stand-ins.
 */
export function install(runs, { tables = [], returning = [] } = {}) {
  const problems = []
  const read = runs.map((run) => [run].flat().flatMap((artifact) => readArtifact(artifact, {}, problems)))
  const standIns = standInTables(read.flat())
  const find = (name) => finder(...tables)(name) ?? standIns.find(name)
  let [installed, slots] = [[], 0]
  return read.map((definitions, order) => {
    const compiled = definitions.map((definition) => compile(definition, { ...standIns, find }))
    expect([...problems, ...compiled.flatMap(({ problems }) => problems)]).toEqual([])
    const incoming = compiled.map(({ catalog }) => catalog)
    const reserve = (count) => {
      slots += count
      return slots - count
    }
    succeed(incoming, installed, { reserve, order, returning: order === runs.length - 1 ? returning : [] })
    installed = [
      ...installed.filter((old) => !incoming.some((catalog) => catalog.package === old.package)),
      ...incoming,
    ]
    return installed
  })
}

export function named({ columns }, values) {
  return Object.fromEntries(columns.flatMap(({ name }, at) => (values[at] === undefined ? [] : [[name, values[at]]])))
}

export const rowOf = ({ columns }, values) => columns.map(({ name }) => values[name] ?? null)
export const nameOf = ({ dataset, cells }) => named(dataset.table, cells).name

export const STATUS = table('status', 'id name color note deleted_at', { softDelete: 4 })
/** It is keyed by name. Its status is NOT NULL, and its fallback may be empty. */
export const TICKET = table('ticket', 'id name status fallback', {
  references: [2, 3].map((column) => ({ columns: [column], object: 'status', enforced: true })),
})
const REPLY = table('reply', 'id name ticket', {
  references: [{ columns: [2], object: 'ticket', enforced: true }],
})
for (const { columns } of [TICKET, REPLY]) columns[2].nullable = false

/** The views of the last two versions of one package. */
export function viewsOf(versions, tables = []) {
  const [to, from] = install(versions, { tables: [...tables, STATUS, TICKET, REPLY] })
    .map(([catalog]) => viewOf(catalog, { env: 'prod', locale: 'en', mode: null }))
    .reverse()
  return { from, to }
}

/**
 * A tenant on its way to the last of `versions`, in a run that looks at every record. `states` has, by a record's name,
 * its `row` (whose id is that name, in lower case), what differs from a seeded `entry`, and any other of its RowFacts.
 * A record that it leaves out has never had a row, and one with no `row` has lost it.
 */
export function tenant(versions, states = {}, { tables, restore = [], ...more } = {}) {
  const { from, to } = viewsOf(versions, tables)
  const tasks = tasksBetween(from, to, false, { pending: 'all', restore: (record) => restore.includes(nameOf(record)) })
  const rows = [...to.records.values()].map((record) => {
    const task = tasks.find((task) => task.record === record) ?? taskFor(record, undefined, 'lookup', to)
    const name = nameOf(record)
    if (!states[name]) return { task, presence: 'none' }
    const { row, entry, ...rest } = states[name]
    const id = row?.id ?? name.toLowerCase()
    return {
      task,
      entry: { row: id, status: 'seeded', run: 'r1', ...entry },
      row: row && rowOf(record.dataset.table, { id, name, org: 't1', ...row }),
      presence: !row ? 'gone' : row.deleted_at ? 'softDeleted' : 'present',
      ...rest,
    }
  })
  const cohort = {
    positions: new Map(rows.map(({ task }, at) => [task.record.identity.slot, at])),
    exclusive: [...to.active].filter(({ authored }) => authored.mode === 'replace'),
    choices: [],
    history: new Map([['app', from ? undefined : 'new']]),
  }
  return { tenant: 't1', owner: null, cohort, rows, external: new Map(), run: { id: 'r2' }, ...more }
}

export const factsOf = ({ rows }, name) => rows.find(({ task }) => nameOf(task.record) === name)

export const insert = (table, values) => ({ kind: 'insert', table, values })
export const update = (table, row, values) => ({ kind: 'update', table, row, values })
export const deletion = (table, row, more = {}) => ({ kind: 'delete', table, row, ...more })
