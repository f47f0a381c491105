import { keyLabel, quotedKey } from '../../catalog/keys.js'
import { count, figure, quotedLabel } from '../../errors/wording.js'
import type { FleetDrift } from '../../fleet/sites/drift.js'
import { type DriftOptions, listsUndelivered } from '../../operations/options.js'
import type { CellDetails } from '../../operations/queries/cell-details.js'
import type { Drift } from '../../operations/queries/drift.js'
import type { Explanation } from '../../operations/queries/explain.js'
import type { PastRun } from '../../operations/queries/history.js'
import { countsText, runText, runTroubles, versionsText } from '../../site/wording.js'
import type { Value } from '../../table/table.js'
import { inline, print, shownValue, table } from './terminal.js'

const SUMMARY_SHOWN = 10

export function printDrift({ tenants, summary, rows, next }: Drift | FleetDrift, asked: DriftOptions): void {
  const isUndelivered = listsUndelivered(asked)
  const none = asked.state
    ? 'No row is in that state.'
    : isUndelivered
      ? 'No change is undelivered.'
      : 'No seeded row is edited or deleted.'
  const popular = (tenants > 1 ? summary.slice(0, SUMMARY_SHOWN) : []).map(({ object, key, column, tenants: some }) => {
    const what = `${column === null ? '' : `the ${column} of `}${object} ${quotedKey(key)}`
    const verb = isUndelivered ? 'did not get' : column === null ? 'deleted' : 'changed'
    return inline(`${figure(some)} of ${count(tenants, 'tenant')} ${verb} ${what}`)
  })
  const lines = rows.flatMap((one) => {
    const { tenant, object, key, state, dropped, cells } = one
    const row = [...siteOf(one), tenant ?? '(global)', object, keyLabel(key)]
    if (cells.length === 0) return [[...row, state, '', '', '']]
    return cells.map((cell) => [
      ...row,
      `${cell.undelivered ?? (cell.conflict ? 'conflict' : 'edited')}${overlapsOf(cell)}${dropped ? ', no longer shipped' : ''}`,
      cell.column,
      valueWithKeys(cell, 'shipped'),
      valueWithKeys(cell, 'current'),
    ])
  })
  if (lines.length === 0) print(none)
  else
    print(
      ...popular,
      ...(popular.length > 0 ? [''] : []),
      ...table(
        [
          ...siteHeading(rows),
          'tenant',
          'object',
          'key',
          isUndelivered ? 'why' : 'state',
          'column',
          'shipped',
          'current',
        ],
        lines,
      ),
    )
  if (next) print('', `There is more: --cursor ${next}`)
}

/** A fleet's rows and runs have a column more. */
const siteOf = (item: object): string[] => ('site' in item ? [String(item.site)] : [])
const siteHeading = ([first = {}]: readonly object[]): string[] => siteOf(first).map(() => 'site')

function overlapsOf({ overlaps }: CellDetails): string {
  return overlaps ? ` in ${overlaps.join(', ')}` : ''
}

function valueWithKeys(cell: CellDetails & Record<'shipped' | 'current', Value>, side: 'shipped' | 'current'): string {
  const keys = cell.keys?.[side] ?? []
  const value = shownValue(cell[side])
  return keys.some((key) => key !== null)
    ? `${keys.map((key) => (key === null ? '?' : quotedLabel(key))).join(', ')} (${value})`
    : value
}

export function printExplanation({
  tenant,
  object,
  key,
  id,
  origin,
  version,
  installedVersion,
  lastWrite,
  cells,
  reasons,
  ...rest
}: Explanation): void {
  const hasRow = cells.some(({ current }) => current !== null)
  print(
    inline(`${object} ${quotedKey(key)}, ${tenant === null ? 'a global record' : `for tenant ${tenant}`}`),
    inline(
      `  row         ${id === null ? 'none' : `${id}${origin === 'matched' ? " (the customer's own, matched by key)" : ''}`}`,
    ),
    inline(
      `  package     ${rest.package} ${installedVersion}${version === installedVersion ? '' : ` (its rows are from ${version ?? 'no version yet'})`}`,
    ),
    ...(lastWrite
      ? [inline(`  last write  ${lastWrite.operation} of ${lastWrite.version}, run ${lastWrite.run}, ${lastWrite.at}`)]
      : []),
    '',
    ...(hasRow
      ? table(
          ['column', 'base', 'current', 'shipped', ''],
          cells.map((cell) => [
            cell.column,
            shownValue(cell.base),
            valueWithKeys(cell, 'current'),
            valueWithKeys(cell, 'shipped'),
            cell.conflict ? `conflict${overlapsOf(cell)}` : cell.edited ? 'edited' : '',
          ]),
        )
      : table(
          ['column', 'shipped'],
          cells.map(({ column, shipped }) => [column, shownValue(shipped)]),
        )),
    ...cells.flatMap(({ column, ancestor }) =>
      typeof ancestor === 'string' ? [inline(`  the customer's ${column} started from ${shownValue(ancestor)}`)] : [],
    ),
    '',
    ...(reasons.length === 0
      ? ['The row is just as shipped.']
      : reasons.flatMap(({ reason, message, command }) => [
          inline(`${reason}: ${message}`),
          ...(command ? [`  To change that: ${command}`] : []),
        ])),
  )
}

export function printHistory(runs: readonly PastRun[]): void {
  const rows = runs.map((run) => {
    const { id, at, actor, tenants, totals, journaled } = run
    return [
      ...siteOf(run),
      id,
      `${at.slice(0, 19)}Z`,
      actor ? `${runText(run)} by ${actor}` : runText(run),
      versionsText(run),
      tenants,
      journaled,
      [countsText(totals), ...runTroubles(run)].filter(Boolean).join('; '),
    ]
  })
  print(
    ...(rows.length === 0
      ? ['No run has changed anything yet.']
      : table([...siteHeading(runs), 'run', 'at', 'operation', 'package', 'tenants', 'undoable', 'rows'], rows)),
  )
}
