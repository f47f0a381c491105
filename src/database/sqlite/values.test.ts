import Database from 'better-sqlite3'
import { expect, it } from 'vitest'
import type { Column } from '../../table/table.js'
import { columnTypes, relation } from './values.js'

const columns = (['text', 'decimal', 'boolean', 'text'] as const).map(
  (storage, at): Column => ({ name: `c${at}`, nullable: true, ...columnTypes(storage) }),
)

it.each([[[]], [[0]], [[0, 2, 3]]])('upserts the same rows when the columns %j are sent once', (alike) => {
  const tuples = [
    ['acme', '0', 'true', null],
    ['acme', '1.5', 'true', null],
  ]
  const params: unknown[] = []
  const bind = (value: unknown): string => {
    params.push(value)
    return '?'
  }
  const rows = relation(columns, tuples, bind, alike)
  const database = new Database(':memory:').exec('create table t (c0, c1 unique, c2, c3)')
  database.prepare(`insert into t ${rows} on conflict (c1) do nothing`).run(params)
  expect(params).toHaveLength(8 - alike.length)
  expect(database.prepare('select * from t').raw().all()).toEqual([
    ['acme', 0, 1, null],
    ['acme', 1.5, 1, null],
  ])
})
