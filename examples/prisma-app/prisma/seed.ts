import { openSite } from 'seedkeep'
import settings from '../seedkeep.config.js'

const site = await openSite({ ...settings, env: 'dev' })
await site.apply()
await site.close()
