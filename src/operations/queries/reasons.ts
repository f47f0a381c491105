import { isLink, requiredLinks, type ShippedRecord } from '../../catalog/catalog.js'
import { keyLabel, keyOf, quotedKey } from '../../catalog/keys.js'
import { unique } from '../../collections.js'
import type { Scope } from '../../engine/plan/tenants.js'
import { formatProblem } from '../../errors/problem.js'
import { commandLine, quoted } from '../../errors/wording.js'
import type { InstalledPackage } from '../../ledger/site.js'
import { type RowFacts, type TenantFacts, tableOf } from '../../merge/facts.js'
import { targetRow } from '../../merge/links.js'
import { MODES } from '../../package/modes.js'
import type { ResolvedSettings } from '../../settings.js'
import { columnAt } from '../../table/table.js'
import type { JudgedCell } from './cell-details.js'
import { tenantState } from './status.js'

export const REASONS = [
  'edited',
  'deleted',
  'withdrawn',
  'ignore',
  'env',
  'locale',
  'purged',
  'failed',
  'lagging',
  'dropped',
  'uncertain',
  'unmatched',
  'key_taken',
  'conflict',
  'one',
  'condition',
] as const

export interface Reason {
  reason: (typeof REASONS)[number]
  message: string
  /** What would change that, if a command can. */
  command: string | null
}

/** A reason as the console needs it. */
export interface Finding extends Reason {
  /** The record whose missing row this one links to. */
  target?: { package: string; object: string; key: string; isGlobal: boolean }
  /** The tenant is on the installed version, and `sync` would bring it up to date. */
  needsSync?: true
  /** The same, where it takes an upgrade, as after a change of its locale. */
  needsRun?: true
}

type Command = (...words: string[]) => string

/** The tenant and the package that a row is explained in. */
interface Setting {
  settings: ResolvedSettings
  installed: InstalledPackage
  scope: Scope
  facts: TenantFacts
}

export function reasonsFor(setting: Setting, one: RowFacts, cells: readonly JudgedCell[]): Finding[] {
  const { settings, installed, scope, facts } = setting
  const { task } = one
  const command: Command = (...words) =>
    commandLine(['seedkeep', ...words, ...(facts.tenant ? ['--tenant', facts.tenant] : [])])
  const { id, version } = installed
  const standing = scope.standings.get(id)
  const state = tenantState(standing, installed)
  if (state === 'purged')
    return [
      {
        reason: 'purged',
        message: "the package's rows were purged here, and no more arrive",
        command: command('reseed', id),
      },
    ]
  const behind: Finding[] = []
  if (standing?.failure)
    behind.push({
      reason: 'failed',
      message: `its last run failed: ${formatProblem({ ...standing.failure, hint: undefined })}`,
      command: command('apply'),
    })
  if (state === 'lagging')
    behind.push({ reason: 'lagging', message: `no run has brought it to ${version} yet`, command: command('apply') })
  const ownOf = (record: ShippedRecord | undefined): unknown => record && !record.dataset.isUnmet && record.cells
  if (
    state === 'current' &&
    ownOf(task.previous) !== ownOf(task.record) &&
    (task.record.conditions || task.record.keptAwayBy || task.previous?.keptAwayBy)
  )
    behind.push({
      reason: 'lagging',
      message: 'the conditions that the tenant meets have changed, and no run has noticed yet',
      command: commandLine(['seedkeep', 'tenant', 'sync', scope.id]),
      needsSync: true,
    })
  const filtered = filterReason(setting, one, command)
  if (filtered) return [...behind, filtered]
  const about: Command = (verb, ...words) =>
    command(verb, id, task.record.dataset.authored.object, keyLabel(keyOf(task.record)), ...words)
  const isAwaited =
    behind.length > 0 &&
    one.presence !== 'present' &&
    (one.entry?.status ?? 'removed') === 'removed' &&
    (!task.previous || task.previous.dataset.isUnmet)
  const withdrawn = withdrawnLinks(facts, one, command)
  if (behind.length === 0 && cells.some(({ heldUpBy }) => heldUpBy === 'lagging'))
    behind.push(
      isPending(scope, task.record) && !settings.rowSecurity
        ? {
            reason: 'lagging',
            message: 'it could not take a change when that was shipped, and waits for the next release',
            command: about('reseed'),
          }
        : awaitingRun('no run has delivered what is now shipped to it', command),
    )
  if (one.presence === 'present') return [...behind, ...cellReasons(one, cells, about), ...withdrawn]
  const isWithdrawn = withdrawn.length > 0 && (one.presence === 'none' || one.entry?.status === 'withdrawn')
  return [...behind, ...(isWithdrawn ? withdrawn : isAwaited ? [] : [absenceReason(scope, one, about, command)])]
}

function filterReason(
  { settings, scope, facts }: Setting,
  { task: { record, isActive } }: RowFacts,
  command: Command,
): Reason | undefined {
  const { authored, dropped } = record.dataset
  if (record.keptAwayBy) return { reason: 'condition', message: whyKeptAway(record.keptAwayBy), command: null }
  if (dropped) return { reason: 'dropped', message: 'the author no longer ships this record', command: null }
  if (isActive) return undefined
  if (!authored.env.includes(settings.env)) {
    return {
      reason: 'env',
      message: `it is shipped for env ${authored.env.join(', ')}, and this is ${settings.env}`,
      command: authored.env[0] ? command('apply', '--env', authored.env[0]) : null,
    }
  }
  const message = `it is shipped for locale ${authored.locales.join(', ')}, and this is ${scope.locale || settings.locale}`
  const canSet = facts.tenant && !settings.tenantSource?.locale
  return {
    reason: 'locale',
    message,
    command: canSet
      ? commandLine(['seedkeep', 'tenant', 'add', scope.id, '--locale', authored.locales[0] ?? ''])
      : null,
  }
}

function whyKeptAway(cause: ShippedRecord['keptAwayBy']): string {
  if (typeof cause !== 'object') return "it needs another package's record, which a condition keeps away"
  if ('source' in cause) return `the tenant does not meet the condition ${quoted(cause.source)}`
  const name = `${cause.dataset.authored.object} ${quotedKey(keyOf(cause))}`
  return `it needs ${name}, and ${whyKeptAway(cause.keptAwayBy)}`
}

function absenceReason(scope: Scope, { presence, task }: RowFacts, about: Command, command: Command): Finding {
  if (presence === 'hidden')
    return {
      reason: 'uncertain',
      message: 'its row cannot be seen: either it was deleted, or a policy hides it',
      command: null,
    }
  if (presence === 'uncertain')
    return {
      reason: 'uncertain',
      message: "a row has its id, but may be the customer's own, since the table reuses ids",
      command: about('reseed'),
    }
  if (presence !== 'none')
    return {
      reason: 'deleted',
      message: `its row was ${presence === 'softDeleted' ? 'soft-deleted' : 'deleted'}, and stays so`,
      command: about('reseed'),
    }
  if (!MODES[task.mode].inserts)
    return { reason: 'unmatched', message: "its dataset's mode is update, and no row has its key", command: null }
  if (isPending(scope, task.record))
    return {
      reason: 'key_taken',
      message:
        requiredLinks(task.record).length > 0
          ? 'it was left out, either while a row that it needs was in the trash or hidden, or because another seeded row has its key'
          : 'the customer gave its key to another seeded row, which must be renamed first',
      command: about('reseed'),
    }
  return awaitingRun('no run with this env and locale has covered it yet', command)
}

function isPending({ standings }: Scope, { identity }: ShippedRecord): boolean {
  return [...standings.values()].some(({ pending }) => Array.isArray(pending) && pending.includes(identity.slot))
}

function awaitingRun(message: string, command: Command): Finding {
  return { reason: 'lagging', message, command: command('apply'), needsRun: true }
}

function cellReasons(one: RowFacts, cells: readonly JudgedCell[], about: Command): Reason[] {
  const { mode } = one.task
  const nameOf = ({ column }: JudgedCell): string => columnAt(tableOf(one), column).name
  const reason = (
    kind: Reason['reason'],
    verb: string | null,
    applies: (cell: JudgedCell) => unknown,
    say: (names: string) => string,
  ): Reason[] => {
    const own = cells.filter(applies)
    const places = own.map(
      (cell) => nameOf(cell) + (kind === 'conflict' && cell.overlaps ? ` (${cell.overlaps.join(', ')})` : ''),
    )
    const command = verb && about(verb, ...own.flatMap((cell) => ['--column', nameOf(cell)]))
    return own.length > 0 ? [{ reason: kind, message: say(places.join(', ')), command }] : []
  }
  const why = MODES[mode].cells === 'leave' ? `its dataset's mode is ${mode}` : "applyOn is 'create'"
  const isHeld = ({ edited, heldUpBy }: JudgedCell): boolean =>
    !edited && (heldUpBy === 'ignore' || heldUpBy === 'applyOn')
  const isFlag = (cell: JudgedCell): boolean =>
    one.task.record.dataset.choices.some(({ column }) => column === cell.column)
  return [
    ...reason(
      'edited',
      'revert',
      ({ edited }) => edited,
      (names) => `the customer has edited ${names}`,
    ),
    ...reason(
      'conflict',
      'resolve',
      ({ overlaps }) => overlaps,
      (names) => `the author has changed ${names} too`,
    ),
    ...reason(
      'one',
      'revert',
      ({ edited, isConflict }) => isConflict && !edited,
      (names) => `the customer has given ${names} to another row`,
    ),
    ...reason(
      'one',
      null,
      (cell) => cell.heldUpBy === 'one' && isFlag(cell),
      (names) => `it keeps ${names}, since the row that is to have it is missing`,
    ),
    ...reason(
      'one',
      'revert',
      (cell) => cell.heldUpBy === 'one' && !isFlag(cell),
      (names) => `it keeps ${names}, since the customer chose this row, and another is chosen where it would go`,
    ),
    ...reason('ignore', 'revert', isHeld, (names) => `${why}, so the author's change to ${names} is not delivered`),
  ]
}

function withdrawnLinks(facts: TenantFacts, { task: { record } }: RowFacts, command: Command): Finding[] {
  const targets = record.cells.filter(isLink).flatMap(({ targets }) => targets.map((one) => targetRow(facts, one)))
  return unique(targets).flatMap((other): Finding[] => {
    if (!other || other.presence === 'present' || (other.presence === 'none' && !other.task.previous)) return []
    const { dataset } = other.task.record
    const key = keyLabel(keyOf(other.task.record))
    const words = ['reseed', dataset.package, dataset.authored.object, key]
    const { keptAwayBy } = other.task.record
    const name = `${dataset.authored.object} ${quotedKey(keyOf(other.task.record))}`
    if (keptAwayBy)
      return [
        {
          reason: 'condition',
          message: `it links to ${name}, and ${whyKeptAway(keptAwayBy)}`,
          command: null,
        },
      ]
    const message = `it links to ${name}, which ${other.presence === 'none' ? 'has no row' : 'was deleted'}`
    return [
      {
        reason: 'withdrawn',
        message,
        command: dataset.global ? commandLine(['seedkeep', ...words]) : command(...words),
        target: { package: dataset.package, object: dataset.authored.object, key, isGlobal: dataset.global },
      },
    ]
  })
}
