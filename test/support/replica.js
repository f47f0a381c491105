// An app's process. It does what its parent asks of a site, and tells it of the progress.
import Database from 'better-sqlite3'
import { openSite } from 'seedkeep'

const { pragma, ...settings } = JSON.parse(process.argv[2])
const database = pragma ? new Database(settings.database) : settings.database
if (pragma) database.pragma(pragma)
const site = await openSite({ ...settings, database })

process.on('message', async ([method, subject]) => {
  const outcome = await site[method](subject, { onProgress: (progress) => process.send({ progress }) }).then(
    (report) => ({ report }),
    ({ code, message }) => ({ error: { code, message } }),
  )
  process.send({ outcome })
})
process.send({ isReady: true })
