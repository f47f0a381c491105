import { isLink } from '../../catalog/catalog.js'
import { keyLabel, keyOf } from '../../catalog/keys.js'
import { type Batch, type Landing, tableOf } from '../../engine/batch/batch.js'
import { targetLanding } from '../../engine/batch/surroundings.js'
import type { Subject } from '../../engine/plan/packages.js'
import { formatProblem } from '../../errors/problem.js'
import { commandLine, quoted } from '../../errors/wording.js'
import type { CellOutcome } from '../../merge/row.js'
import { policiesFor } from '../../merge/tasks.js'
import { MODES } from '../../package/modes.js'
import { columnAt } from '../../table/table.js'
import { stateOf } from './status.js'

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
] as const

export interface Reason {
  reason: (typeof REASONS)[number]
  message: string
  /** What would change that, if a command can. */
  command: string | null
}

type Command = (...words: string[]) => string

export function reasonsFor(batch: Batch, subject: Subject, landing: Landing, cells: readonly CellOutcome[]): Reason[] {
  const { share, task } = landing
  const command: Command = (...words) =>
    commandLine(['seedkeep', ...words, ...(share.among ? ['--tenant', share.among] : [])])
  const { id, version } = subject.installed
  const standing = share.member.standings.get(id)
  const state = stateOf(standing, subject.installed)
  if (state === 'purged')
    return [
      {
        reason: 'purged',
        message: "the package's rows were purged here, and no more arrive",
        command: command('reseed', id),
      },
    ]
  const behind: Reason[] = []
  if (standing?.failure)
    behind.push({
      reason: 'failed',
      message: `its last run failed: ${formatProblem({ ...standing.failure, hint: undefined })}`,
      command: command('apply'),
    })
  if (state === 'lagging')
    behind.push({ reason: 'lagging', message: `no run has brought it to ${version} yet`, command: command('apply') })
  const filtered = filterReason(batch, landing, command)
  if (filtered) return [...behind, filtered]
  const about: Command = (verb, ...words) =>
    command(verb, id, task.record.feed.dataset.object, keyLabel(keyOf(task.record)), ...words)
  const isAwaited = behind.length > 0 && landing.presence === 'none' && !task.previous
  const withdrawn = withdrawnLinks(batch, landing, command)
  if (landing.presence === 'present') return [...behind, ...cellReasons(landing, cells, about), ...withdrawn]
  const isWithdrawn = withdrawn.length > 0 && (landing.presence === 'none' || landing.entry?.status === 'withdrawn')
  return [...behind, ...(isWithdrawn ? withdrawn : isAwaited ? [] : [absenceReason(landing, about, command)])]
}

function filterReason(
  { assignment, prepared }: Batch,
  { task: { record }, share }: Landing,
  command: Command,
): Reason | undefined {
  const { dataset, dropped } = record.feed
  const { settings } = prepared.tables.context
  if (dropped) return { reason: 'dropped', message: 'the author no longer ships this record', command: null }
  if (assignment.isActive(record.feed)) return undefined
  if (!dataset.env.includes(settings.env)) {
    return {
      reason: 'env',
      message: `it is shipped for env ${dataset.env.join(', ')}, and this is ${settings.env}`,
      command: dataset.env[0] ? command('apply', '--env', dataset.env[0]) : null,
    }
  }
  const message = `it is shipped for locale ${dataset.locales.join(', ')}, and this is ${share.member.locale || settings.locale}`
  const canSet = share.among && !settings.tenantSource?.locale
  return {
    reason: 'locale',
    message,
    command: canSet
      ? commandLine(['seedkeep', 'tenant', 'add', share.member.id, '--locale', dataset.locales[0] ?? ''])
      : null,
  }
}

function absenceReason({ presence, task, share }: Landing, about: Command, command: Command): Reason {
  if (presence === 'uncertain')
    return {
      reason: 'uncertain',
      message: "a row has its id, but may be the customer's own, since the table reuses ids",
      command: about('reseed'),
    }
  if (presence !== 'none')
    return {
      reason: 'deleted',
      message: `its row was ${presence === 'hidden' ? 'soft-deleted' : 'deleted'}, and stays so`,
      command: about('reseed'),
    }
  if (!MODES[task.mode].inserts)
    return { reason: 'unmatched', message: "its dataset's mode is update, and no row has its key", command: null }
  const isPending = [...share.member.standings.values()].some(
    ({ pending }) => Array.isArray(pending) && pending.includes(task.record.identity.slot),
  )
  if (isPending)
    return {
      reason: 'key_taken',
      message: 'the customer gave its key to another seeded row, which must be renamed first',
      command: about('reseed'),
    }
  return { reason: 'lagging', message: 'no run with this env and locale has covered it yet', command: command('apply') }
}

function cellReasons(landing: Landing, cells: readonly CellOutcome[], about: Command): Reason[] {
  const { task, row } = landing
  const policies = policiesFor(task.record.feed, task.mode)
  const names = (wanted: (cell: CellOutcome) => boolean): string[] =>
    cells.filter(wanted).map(({ column }) => columnAt(tableOf(landing), column).name)
  const revert = (columns: string[]): string => about('revert', ...columns.flatMap((column) => ['--column', column]))
  const edited = names((cell) => cell.edited)
  const held = names(
    ({ edited, column, shipped }) =>
      !edited &&
      shipped !== row?.[column] &&
      !tableOf(landing).id.includes(column) &&
      ['leave', 'fixed'].includes(policies[column] ?? ''),
  )
  const why = MODES[task.mode].cells === 'leave' ? `its dataset's mode is ${task.mode}` : "applyOn is 'create'"
  return [
    ...(edited.length > 0
      ? [
          {
            reason: 'edited' as const,
            message: `the customer has edited ${edited.join(', ')}`,
            command: revert(edited),
          },
        ]
      : []),
    ...(held.length > 0
      ? [
          {
            reason: 'ignore' as const,
            message: `${why}, so the author's change to ${held.join(', ')} is not delivered`,
            command: revert(held),
          },
        ]
      : []),
  ]
}

function withdrawnLinks(batch: Batch, { task: { record }, share }: Landing, command: Command): Reason[] {
  return record.cells.filter(isLink).flatMap((link) =>
    link.targets.flatMap((target): Reason[] => {
      const other = targetLanding(batch, share, link, target)
      if (!other || other.presence === 'present' || (other.presence === 'none' && !other.task.previous)) return []
      const { feed } = other.task.record
      const key = keyLabel(keyOf(other.task.record))
      const words = ['reseed', batch.assignment.courseOf(feed)?.release.package ?? '', feed.dataset.object, key]
      const message = `it links to ${feed.dataset.object} ${quoted(key)}, which ${other.presence === 'none' ? 'has no row' : 'was deleted'}`
      return [
        {
          reason: 'withdrawn',
          message,
          command: feed.global ? commandLine(['seedkeep', ...words]) : command(...words),
        },
      ]
    }),
  )
}
