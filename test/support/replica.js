// An app's process. It does what its parent asks of a site. It can pause, so that a fault strikes at a known point:
// `between` the first batch and the second, or `within` the second, when all is written and nothing is committed.
import { readSync } from 'node:fs'
import Database from 'better-sqlite3'
import mysql from 'mysql2'
import pg from 'pg'
import { openSite } from 'seedkeep'

const { pragma, ...settings } = JSON.parse(process.argv[2])
const database = pragma ? new Database(settings.database) : settings.database
if (pragma) database.pragma(pragma)
const site = await openSite({ ...settings, database })

/** Blocks the whole process until the parent writes to its input. */
function pause() {
  process.send({ isPaused: true })
  readSync(0, Buffer.alloc(1))
}

function pauseBeforeNextCommit() {
  const [driver, method] = {
    'postgres:': [pg.Client.prototype, 'query'],
    'mysql:': [mysql.PoolConnection.prototype, 'query'],
  }[URL.parse(settings.database)?.protocol] ?? [Object.getPrototypeOf(new Database().prepare('select 1')), 'run']
  const original = driver[method]
  driver[method] = function (...args) {
    if (/^commit\b/.test(this.source ?? args[0].text ?? args[0].sql ?? args[0])) {
      driver[method] = original
      pause()
    }
    return original.apply(this, args)
  }
}

process.on('message', async ([method, subject, pauseAt]) => {
  let batches = 0
  const onProgress = ({ done }) => {
    if (done === 0 || ++batches > 1) return
    if (pauseAt === 'between') pause()
    if (pauseAt === 'within') pauseBeforeNextCommit()
  }
  const outcome = await site[method](subject, { onProgress, confirm: method === 'rollback' || undefined }).then(
    (report) => ({ report }),
    ({ code, message }) => ({ error: { code, message } }),
  )
  process.send({ outcome })
})
process.send({ isReady: true })
