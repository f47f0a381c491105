import { dataset, pack } from './packages.js'
import { either, SERIAL } from './suite.js'

export const TEMPLATES = `create table template (
  id ${SERIAL}, organization_id text not null, name text not null, body text, settings json,
  tags ${either({ sqlite: 'json', postgres: 'text[]' })}, parent_id integer references template)`

export const BODY = 'Hi,\n\ntwo\nthree\nfour\n\nUnsubscribe: http://example.com/old\n\nBye\n'
export const FIXED = BODY.replace('/old', '/new')

const MERGED = { body: { merge: 'lines' }, settings: { merge: 'json' }, tags: { merge: 'set' } }

/** A version of the template Welcome. */
export function mail(number, fields, others = {}, columns = MERGED) {
  return pack({ version: `${number}.0.0`, data: [dataset('template', { Welcome: fields, ...others }, { columns })] })
}

export const body = `select body from template where name = 'Welcome' order by organization_id`

/** Tenant a edits the text. */
export const ownBody = (db, text) =>
  db.sql`update template set body = ${text} where organization_id = 'a' and name = 'Welcome'`
