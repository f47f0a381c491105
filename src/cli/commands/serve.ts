import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { messageOf, SeedkeepError } from '../../errors/error.js'
import type { Owner } from '../../fleet/owner.js'
import { createApp } from '../../server/index.js'
import { EXIT, type SiteFlags } from '../flags.js'
import { Interrupt } from '../interrupt.js'
import { print } from '../output/terminal.js'
import { withOwner, withSite } from '../site.js'

/** At Ctrl-C it takes no more requests, and lets the runs in hand finish. */
export function serve(flags: SiteFlags & { port: number; host: string; maxBodyBytes?: number }): Promise<number> {
  return (flags.site ? withSite : withOwner)(flags, async (site: Owner) => {
    const app = createApp(site, { maxBodyBytes: flags.maxBodyBytes })
    const server = createServer(getRequestListener(app.fetch))
    try {
      await once(server.listen(flags.port, flags.host), 'listening')
    } catch (error) {
      throw new SeedkeepError(
        'INVALID_REQUEST',
        `The server cannot listen (${messageOf(error)}). Try another --port or --host.`,
      )
    }
    const { address, port, family } = server.address() as AddressInfo
    const interrupt = new Interrupt().arm()
    print(`The console and the API are at http://${family === 'IPv6' ? `[${address}]` : address}:${port}`)
    await once(interrupt.signal, 'abort')
    server.close()
    await site.close()
    // The last runs' answers are on their way, and a browser may hold a connection on which it sends nothing.
    setTimeout(() => server.closeAllConnections(), 1000).unref()
    return EXIT.done
  })
}
