export interface BatchSize {
  tenants: number
  rows: number
  bytes: number
}

/** Small enough that a sign-up or a customer's write never waits long behind a batch. */
export const BATCH_SIZE: BatchSize = { tenants: 250, rows: 20_000, bytes: 32_000_000 }

const TENANTS_TRIED = 20

/** Some tenants, or the global rows, that are read, decided and written together. */
export interface Pass<Scope> {
  scopes: Scope[]
  /** `sweep`: another try at deleting the dropped global rows that tenants' rows referred to, if there were any. */
  kind: 'global' | 'tenants' | 'sweep'
  /** Tenants come after it, so deleting a global row that they still refer to is left to the sweep. */
  defersDeletions?: boolean
  /** The global rows come after it. */
  precedesGlobal?: boolean
  /** It shares the first transaction, so its failure undoes the whole run. */
  isAllOrNothing?: boolean
}

export interface Schedule<Scope> {
  /** These share the transaction that installs the packages. */
  first: Pass<Scope>[]
  /** Each has a transaction of its own, and may be left to a queue. */
  batches: Pass<Scope>[]
  /** These wait until every batch is done. */
  last: Pass<Scope>[]
}

export interface Workload<Scope> {
  global: Scope
  /** Where the global rows come, if the run covers them. `last` is for deleting, since tenants' rows refer to them. */
  globalRows: 'first' | 'last' | undefined
  /** How many tenants the run covers, idle ones included. */
  tenants: number
  /** The tenants that have work to do, and how much it concerns. */
  busy: readonly { scope: Scope; rows: number; bytes: number }[]
  size: BatchSize
  /** The first this many tenants share no batch with the others. */
  canary?: number
}

/** The order of a run's passes. A dry run and a real one both follow it. */
export function schedule<Scope>(workload: Workload<Scope>): Schedule<Scope> {
  const { global, globalRows, tenants } = workload
  const pass: Pass<Scope> = { kind: 'global', scopes: [global] }
  const before = globalRows === 'first' ? [{ ...pass, defersDeletions: tenants > 0 }] : []
  const after = globalRows === 'last' ? [pass] : globalRows && tenants > 0 ? [sweep(global)] : []
  const batches = batchesOf(workload).map((batch) => ({ ...batch, precedesGlobal: globalRows === 'last' }))
  if (tenants > 1 && batches.length > 0) return { first: before, batches, last: after }
  return {
    first: [...before, ...batches.map((batch) => ({ ...batch, isAllOrNothing: true })), ...after],
    batches: [],
    last: [],
  }
}

/** Puts a canary that is named first. */
export function withCanary<Scope extends { id: string }>(
  busy: Workload<Scope>['busy'],
  canary: number | readonly string[] | undefined,
): Pick<Workload<Scope>, 'busy' | 'canary'> {
  if (typeof canary !== 'object') return { busy, canary }
  const named = new Set(canary)
  const first = busy.filter(({ scope }) => named.has(scope.id))
  return { busy: [...first, ...busy.filter(({ scope }) => !named.has(scope.id))], canary: first.length }
}

export function sweep<Scope>(global: Scope): Pass<Scope> {
  return { kind: 'sweep', scopes: [global] }
}

export function batchesOf<Scope>({
  busy,
  size,
  canary,
}: Pick<Workload<Scope>, 'busy' | 'size' | 'canary'>): Pass<Scope>[] {
  const batches: Pass<Scope>[] = []
  let total = { rows: 0, bytes: 0 }
  for (const [at, { scope, rows, bytes }] of busy.entries()) {
    const scopes = at === canary ? undefined : batches.at(-1)?.scopes
    const sum = { rows: total.rows + rows, bytes: total.bytes + bytes }
    const fits = scopes && scopes.length < size.tenants && sum.rows <= size.rows && sum.bytes <= size.bytes
    if (fits) scopes.push(scope)
    else batches.push({ kind: 'tenants', scopes: [scope] })
    total = fits ? sum : { rows, bytes }
  }
  return batches
}

/**
 * The tenants that a new version is tried on before it is installed, spread over all of them. There are none where one
 * tenant is the whole run, or is more than a batch and would hold the site's lock for too long.
 */
export function trialTenants<Scope>({ tenants, busy, size }: Workload<Scope>): Scope[] {
  const count = Math.min(busy.length, TENANTS_TRIED)
  const tried = Array.from({ length: count }, (_, at) => busy[Math.floor((at * busy.length) / count)] ?? []).flat()
  const isLarge = tried.some(({ rows, bytes }) => rows > size.rows || bytes > size.bytes)
  return tenants < 2 || isLarge ? [] : tried.map(({ scope }) => scope)
}
