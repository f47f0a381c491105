import { randomOf } from './random.js'

const STEPS = {
  release: 26,
  catchUp: 7,
  addTenant: 3,
  adopt: 1.5,
  forgetTenant: 1,
  reseed: 6,
  revert: 2.5,
  resolve: 1.5,
  purge: 1.5,
  claim: 1,
  undo: 7,
  migrate: 3,
  rollback: 9,
  edit: 9,
  rename: 4,
  link: 5,
  delete: 9,
  deleteNewest: 4,
  softDelete: 2.5,
  undelete: 1.5,
  insert: 6,
  remake: 4,
}
const CHANGES = {
  add: 3,
  permit: 1.5,
  fix: 5,
  relink: 3,
  rename: 3,
  reuse: 4,
  swap: 3,
  reorder: 2,
  drop: 6,
  restore: 3,
  move: 2,
  mode: 2,
  onRemove: 1,
}
const TABLES = { perms: 3, queues: 1.5, roles: 5, grants: 3, rules: 3 }
/** What the histories that merge inside cells have more of. */
const MERGING = {
  steps: { editParts: 22, choose: 9, revert: 5, resolve: 5 },
  changes: { fixParts: 16, choose: 9, mode: 4 },
  tables: { rules: 20 },
}
/** Likewise for the histories with conditions. */
const PLANS = { steps: { changePlan: 22 }, changes: { gate: 6 } }
const MANNERS = { together: 10, apart: 3, baseAlone: 4, reinstallExtra: 0.5, reinstallBoth: 0.5 }
const FIRST_RECORDS = { perms: [1, 2], queues: [0, 2], roles: [2, 3], grants: [2, 3], rules: [1, 2] }

/** What often comes next. A tenant's step is followed up by the same tenant, or for it. */
const SEQUELS = {
  delete: ['remake', 'reseed'],
  deleteNewest: ['insert'],
  insert: ['undo', 'release'],
  remake: ['reseed'],
  softDelete: ['release'],
  purge: ['undo', 'reseed'],
  revert: ['undo'],
  editParts: ['release'],
  choose: ['release'],
  changePlan: ['changePlan', 'edit', 'delete', 'release'],
  release: ['rollback', 'release', 'edit', 'catchUp'],
}

const AFTER_A_DROP = ['deleteNewest', 'deleteNewest', 'undo', 'catchUp', 'rollback']

/** Each history leaves some things out and dwells on others, which reaches deeper than an even mix does. */
function slanted(random, weights, always = undefined) {
  const entries = Object.entries(weights).map(([name, weight]) => [
    name,
    name === always ? weight : weight * random.oneOf(0.01, 0.5, 1, 3),
  ])
  return Object.fromEntries(entries)
}

/** What customers do before a bad release, and what such a release changes. */
const BAD_RELEASE = {
  steps: { edit: 6, rename: 3, link: 3, delete: 9, softDelete: 3, insert: 3, remake: 8 },
  changes: { ...CHANGES, drop: 9, restore: 6, mode: 12, onRemove: 3 },
}

/**
 * Customers use one table, and one or two releases then change it and are rolled back. An even mix seldom gets there
 * with nothing else in between, and only then can the model tell whether a rollback is exact.
 */
function aroundRollback(random, stepOf, more) {
  const focus = more === MERGING ? 'rules' : random.oneOf('roles', 'roles', 'rules', 'grants')
  const focused = (step) => (random.chance(0.7) ? { ...step, table: focus } : step)
  const customers = () =>
    Array.from({ length: random.between(2, 5) }, () =>
      focused(stepOf(random.weighted({ ...BAD_RELEASE.steps, ...more.steps }))),
    )
  const release = () => {
    const step = stepOf('release')
    const kinds = { ...BAD_RELEASE.changes, ...more.changes }
    const changes = step.changes.map((change) => focused({ ...change, kind: random.weighted(kinds) }))
    return { ...step, changes, mask: 0, repeats: false }
  }
  const bad = Array.from({ length: random.between(1, 2) }, release)
  return [
    ...customers(),
    ...(random.chance(0.5) ? [release(), ...customers()] : []),
    ...bad,
    { ...stepOf('rollback'), a: bad.length === 2 ? 0 : 1, mask: 0 },
    ...(random.chance(0.5) ? [release()] : []),
  ]
}

/** A history is plain data. `a`, `b` and `c` choose among whatever is there when the step is played. */
export function historyOf(seed, number) {
  const random = randomOf(seed, number)
  const merging = random.chance(0.5) && {
    hasIndex: random.chance(0.6),
    countsTrash: random.chance(0.5),
    shipsFalse: random.chance(0.5),
  }
  const hasPlans = !merging && number % 2 === 0
  const more = merging ? MERGING : hasPlans ? PLANS : {}
  const [steps, changes, tables] = [
    slanted(random, { ...STEPS, ...more.steps }, 'release'),
    slanted(random, { ...CHANGES, ...more.changes }),
    slanted(random, { ...TABLES, ...more.tables }),
  ]
  const manners = slanted(random, MANNERS, 'together')
  const lagging = random.oneOf(0, 0.3, 0.7)
  const choices = () => ({
    table: random.weighted(tables),
    a: random.below(840),
    b: random.below(840),
    c: random.below(840),
  })
  const stepOf = (kind) => ({
    kind,
    ...choices(),
    who: random.below(12),
    mask: random.chance(kind === 'release' ? lagging : 0.5) ? random.between(1, 7) : 0,
    boots: random.chance(0.2),
    repeats: random.chance(0.3),
    ...(kind === 'release' && {
      manner: random.weighted(manners),
      keepsWas: random.chance(0.5),
      changes: Array.from({ length: random.between(1, 3) }, () => ({ kind: random.weighted(changes), ...choices() })),
    }),
  })
  const records = Object.entries(FIRST_RECORDS).flatMap(([table, [least, most]]) =>
    Array.from({ length: random.between(least, most) }, () => ({ kind: 'add', ...choices(), table })),
  )
  for (const kind of merging ? ['add', 'choose'] : []) records.push({ kind, ...choices(), table: 'rules' })
  for (const _ of hasPlans ? [1, 2] : []) records.push({ kind: 'gate', ...choices() })
  const story = [{ ...stepOf('release'), manner: 'together', mask: 0, repeats: false, changes: records }]
  const isAboutRollback = number % 11 === 4
  if (isAboutRollback) story.push(...aroundRollback(random, stepOf, more))
  for (const length = isAboutRollback ? 0 : random.between(8, 13); story.length < length; ) {
    const last = story.at(-1)
    const sequels = last.changes?.some(({ kind }) => kind === 'drop') ? AFTER_A_DROP : SEQUELS[last.kind]
    const sequel = sequels && random.chance(0.6) && random.oneOf(...sequels)
    const step = stepOf(sequel || random.weighted(steps))
    story.push(
      sequel
        ? {
            ...step,
            table: last.table,
            who: last.who,
            mask: 0,
            ...(sequel === 'insert' && { table: 'roles', who: step.who }),
          }
        : step,
    )
  }
  return {
    number,
    app: {
      permsKey: number % 4 === 0 ? 'generated' : 'natural',
      isLoose: number % 5 === 0,
      hasTriggers: number % 3 === 0,
      flagIndex: merging.hasIndex && (merging.countsTrash ? 'is_default' : 'is_default and deleted_at is null'),
    },
    merging,
    usesRefs: number % 7 < 2,
    locales: Array.from({ length: 3 }, () => random.below(5)),
    onRemove: random.oneOf('keep', 'delete', 'delete', 'set'),
    batchSize: random.oneOf(undefined, undefined, undefined, 1, 2),
    steps: [...story, { ...stepOf('catchUp'), a: 0, mask: 0, isOnlyIfNeeded: true }],
  }
}
