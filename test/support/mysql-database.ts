import { randomBytes } from 'node:crypto'
import mysql from 'mysql2/promise'
import { inject } from 'vitest'
import { translator } from './mysql-sql.js'

/** Quotes and `||` mean what they do on the other databases. */
const SQL_MODE = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'

/** Values come back as they do from the other databases, so that one expectation serves all. */
function typeCast(field, next) {
  if (field.type !== 'JSON' && field.extendedFormat !== 'json') return next()
  const text = field.string('utf8')
  return text === null ? null : JSON.stringify(JSON.parse(text))
}

function literal(value) {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`
  return mysql.escape(value, true, 'Z')
}

/** A connection of the app's own, which takes the suite's SQL. */
async function connectToMysql(url: string) {
  const options = { multipleStatements: true, decimalNumbers: true, dateStrings: ['DATE'], timezone: 'Z', typeCast }
  const connection = await mysql.createConnection({ uri: url, ...options })
  await connection.query(`set sql_mode = '${SQL_MODE}', time_zone = '+00:00', names utf8mb4 collate utf8mb4_bin`)
  // A test may cut it off.
  return connection.on('error', () => undefined)
}

export async function createMysql(
  server = inject('mysqlUrl'),
  name = `${inject('mysqlPrefix')}${randomBytes(4).toString('hex')}`,
) {
  const connection = await connectToMysql(server)
  await connection.query(`create database if not exists ${name} character set utf8mb4 collate utf8mb4_bin; use ${name}`)
  const isMariaDb = /mariadb/i.test((await connection.query('select version() as version'))[0][0].version)
  const translate = translator()
  const send = async (script) => {
    const [rows, fields] = await connection.query(translate(script) || 'do 0')
    return fields?.[0]?.name === undefined ? [] : rows
  }
  return {
    url: Object.assign(new URL(server), { pathname: name }).href,
    isMariaDb,
    connect: () => connection,
    reconnected: () => createMysql(server, name),
    sql: (parts, ...values) =>
      send(typeof parts === 'string' ? parts : parts.reduce((text, part, at) => text + literal(values[at - 1]) + part)),
    exec: async (script: string) => void (await send(script)),
    /** Loads a dump that MariaDB made. MySQL has other spellings for two things in it. */
    async restore(dump: string) {
      const script = isMariaDb
        ? dump
        : dump
            .replaceAll('_nopad_bin', '_0900_bin')
            .replaceAll('utc_timestamp(6)', '($&)')
            .replace(/longtext [^\n]* CHECK \(json_valid\S+\)/g, 'json')
      await connection.query(`set sql_mode = ''`)
      await connection.query(`${script} set sql_mode = '${SQL_MODE}'`)
    },
    /** Drops Seedkeep's own tables. */
    async dropLedger() {
      const names = (await send("show tables like 'seedkeep%'")).flatMap(Object.values)
      if (names.length > 0) await send(`drop table ${names}`)
    },
    /** Sends MySQL's own SQL as it is. */
    raw: async (script: string) => (await connection.query(script))[0],
    async drop() {
      const others = `select id from information_schema.processlist where db = '${name}' and id <> connection_id()`
      for (const { id } of (await connection.query(others))[0]) await connection.query(`kill ${id}`).catch(() => {})
      await connection.query(`rollback; unlock tables; drop database ${name}`).finally(() => connection.end())
    },
  }
}
