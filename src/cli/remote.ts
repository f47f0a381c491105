import { once } from 'node:events'
import { type IncomingMessage, request as plainRequest } from 'node:http'
import { request as secureRequest } from 'node:https'
import { text } from 'node:stream/consumers'
import { checked } from '../authoring/load-package.js'
import type { PackageComparison } from '../compare/compare.js'
import type { Report } from '../engine/report/report.js'
import { messageOf, SeedkeepError } from '../errors/error.js'
import type { Problem, ProblemCode } from '../errors/problem.js'
import { withoutPassword } from '../errors/wording.js'
import type { FleetReport } from '../fleet/sites/report.js'
import type { FleetStatus } from '../fleet/sites/status.js'
import type { ApplyOptions } from '../operations/options.js'
import type { Status } from '../operations/queries/status.js'
import { type PackageSource, readPackage } from '../package/load.js'
import { tryJson } from '../table/encode.js'
import { printError } from './output/terminal.js'

/** The server gets no file, and so cannot give these warnings. */
const FILE_ADVICE: ProblemCode[] = ['ENCODING_ASSUMED', 'SUSPECT_VALUE']

type Answer<T> = { success: true; data: T } | { success: false; error: SeedkeepError } | { success?: undefined }

/** A site behind `seedkeep serve`, for `--server`. */
export class Remote {
  readonly #base: URL

  constructor(url: string) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
      throw new SeedkeepError('INVALID_REQUEST', '--server takes an http:// or https:// URL.')
    this.#base = new URL(`${url.replace(/\/+$/, '')}/api/v1/`)
    printError(`server: ${this.#base.origin}`)
  }

  /** Packages are read here, with their record files. A dry run goes to the route that cannot install. */
  async apply(sources: readonly PackageSource[], { dryRun, ...options }: ApplyOptions): Promise<Report | FleetReport> {
    const manifest: object[] = []
    const ofFiles: Problem[] = []
    for (const source of sources) {
      const { artifact, warnings } = checked(await readPackage(source))
      manifest.push(artifact)
      ofFiles.push(...warnings.filter(({ code }) => FILE_ADVICE.includes(code)))
    }
    const report = await this.#call<Report | FleetReport>(dryRun ? 'plan' : 'apply', { ...options, manifest })
    for (const { plan } of report.packages) if (plan) fillIn(plan)
    if ('sites' in report)
      return { ...report, warnings: [...ofFiles.map((one) => ({ ...one, sites: [] })), ...report.warnings] }
    return { ...report, warnings: [...ofFiles, ...report.warnings] }
  }

  async status(tenants: readonly string[] = [], sites: readonly string[] = []): Promise<Status | FleetStatus> {
    const query = new URLSearchParams([
      ...tenants.map((tenant): [string, string] => ['tenant', tenant]),
      ...sites.map((site): [string, string] => ['site', site]),
    ])
    const first = await this.#call<(Status & { next: string | null }) | FleetStatus>(`status?${query}`)
    if ('sites' in first) return first
    let { packages, next } = first
    query.set('limit', '10000')
    while (next !== null) {
      query.set('cursor', next)
      const page = await this.#call<Status & { next: string | null }>(`status?${query}`)
      for (const { id, tenants } of page.packages) packages.find((known) => known.id === id)?.tenants.push(...tenants)
      next = page.next
    }
    return { packages }
  }

  async #call<T>(path: string, body?: object): Promise<T> {
    const token = process.env.SEEDKEEP_TOKEN || process.env.SEEDKEEP_READ_TOKEN
    if (!token)
      throw new SeedkeepError('UNAUTHENTICATED', "Set SEEDKEEP_TOKEN or SEEDKEEP_READ_TOKEN to the server's token.")
    const [status, content] = await send(new URL(path, this.#base), token, body).catch((error: unknown) => {
      const fate = path === 'apply' ? ' A run that it has begun goes on: `seedkeep status` shows it.' : ''
      throw this.#unavailable(`gave no answer: ${withoutPassword(messageOf(error))}.${fate}`)
    })
    const answer = (tryJson(content) ?? {}) as Answer<T>
    if (answer.success) return answer.data
    if (answer.success === undefined || !answer.error?.problems)
      throw this.#unavailable(`answered with status ${status}, and not as Seedkeep does.`)
    const { code, message, problems, hazards, token: confirmation } = answer.error
    throw Object.assign(new SeedkeepError(code, message, { hazards, token: confirmation }), { problems })
  }

  #unavailable(what: string): SeedkeepError {
    return new SeedkeepError('SERVER_UNAVAILABLE', `The server at ${this.#base.origin} ${what}`)
  }
}

/** Adds the comparisons of values that a Seedkeep 1.0 server leaves out, as empty lists. */
function fillIn({ fields, datasets }: PackageComparison): void {
  fields.changed ??= []
  for (const dataset of [...datasets.added, ...datasets.removed, ...datasets.changed]) {
    dataset.cells ??= []
    dataset.newRecords ??= []
    dataset.suspectedRenames ??= []
    dataset.omitted ??= { cells: 0, newRecords: dataset.records.added.length, suspectedRenames: 0 }
  }
}

/** Not `fetch`, which gives up on an answer after five minutes. */
async function send(
  url: URL,
  token: string,
  body: object | undefined,
): Promise<[status: number | undefined, content: string]> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' }
  const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(url, {
    method: body ? 'POST' : 'GET',
    headers,
    agent: false,
  })
  const [response] = (await once(request.end(body && JSON.stringify(body)), 'response')) as [IncomingMessage]
  // A server that refuses a request may hang up on the rest of its body.
  request.on('error', () => undefined)
  return [response.statusCode, await text(response)]
}
