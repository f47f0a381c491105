import { either, SERIAL } from '../support/suite.js'
import { columnsOf, definitionsOf, flagIndexOf } from './schema.js'

/** What the app's migrations do to primary keys: the id column if there is one, and the new constraint. */
export const MIGRATIONS = {
  queues: { words: 'gives queues an id', id: `id ${SERIAL}`, key: 'unique (org, code)' },
  grants: { words: 'gives grants an id', id: `id ${SERIAL}`, key: 'unique (role_id, perm)' },
  rules: { words: 'keys rules by (org, id)', id: 'id integer not null', key: 'primary key (org, id)' },
}

export function migrationOf(table, app) {
  const [{ id, key }, columns] = [MIGRATIONS[table], columnsOf(app.permsKey)[table]]
  const link = 'add foreign key (org, queue_code) references queues (org, code) on update cascade'
  return either({
    sqlite: `pragma foreign_keys = off; pragma legacy_alter_table = on;
      create table rebuilt (${id}, ${definitionsOf(app)[table]}, ${key});
      insert into rebuilt (${columns}) select ${columns} from ${table};
      drop table ${table}; alter table rebuilt rename to ${table};
      ${table === 'rules' ? flagIndexOf(app) : ''}
      pragma foreign_keys = on`,
    mysql: `alter table ${table} add ${table === 'rules' ? 'index (id)' : key};
      alter table ${table} drop primary key, add ${table === 'rules' ? key : `${id.replace('autoincrement', 'auto_increment')}`}`,
    postgres: `alter table ${table} drop constraint ${table}_pkey cascade, add ${key} ${table === 'rules' ? '' : `, add ${id}`};
      ${table === 'queues' ? `alter table rules ${link}` : ''}`,
  })
}
