import type { Child } from 'hono/jsx'
import type { JSX } from 'hono/jsx/jsx-runtime'
import type { NotableRow } from '../../operations/queries/notable-rows.js'
import { newTicket } from '../actions/press.js'
import { type RepairName, type Subject, seenOf, verbOf } from '../actions/repairs.js'
import type { Frame } from '../visit.js'
import { Button } from './basics.js'
import { notableCells, type RowButtons, rowName } from './row-card.js'

interface RepairProps {
  visit: Frame
  name: RepairName
  subject: Subject
  /** The query of the page to return to. */
  place?: string
  text: string
  /** What it is about, for those who hear the page. */
  about: string
}

export function RepairButton({ visit, name, subject, place, text, about }: RepairProps): JSX.Element {
  const values = { ticket: newTicket(), row: JSON.stringify(subject), place }
  return (
    <Button to={visit.link(`/${name}`)} values={values} label={`${text}: ${about}`}>
      {text}
    </Button>
  )
}

/** Leads to the preview of a run of what is installed, for one tenant or, with null, for all. */
export function CatchUp({
  visit,
  tenant,
  children,
}: {
  visit: Frame
  tenant: string | null
  children: Child
}): JSX.Element {
  const values = { installed: 'yes', tenant: tenant && JSON.stringify(tenant) }
  return (
    <Button to={visit.link('/upgrade/preview')} values={values}>
      {children}
    </Button>
  )
}

/** What can be done about a row. `stamp` names what was installed as it was read. */
export function repairButtons(visit: Frame, stamp: string, row: NotableRow, place?: string): RowButtons | undefined {
  if (!visit.mayManage) return undefined
  const { tenant, package: id, object, key, isShipped } = row
  const other = (name: RepairName, text: string, subject: Subject, about: string): JSX.Element => (
    <RepairButton visit={visit} name={name} subject={subject} place={place} text={text} about={about} />
  )
  const own = (name: RepairName, columns?: string[]): JSX.Element | false => {
    const subject = { tenant, package: id, record: { object, key }, columns, seen: seenOf(stamp, row, columns) }
    return (
      isShipped &&
      other(name, verbOf(name, row, columns), subject, `${columns ? `${columns.join(', ')} of ` : ''}${rowName(row)}`)
    )
  }
  // Nothing can deliver a flag while the row that is to have it is missing.
  const isStuck = row.reasons.some(({ reason, command }) => reason === 'one' && !command)
  const columns = notableCells(row).flatMap(({ column }) => (isStuck && row.flags.includes(column) ? [] : column))
  return {
    row: columns.length > 1 && own('revert', columns),
    cell: ({ column, conflict }) => (
      <>
        {conflict && !row.enforced.includes(column) && own('resolve', [column])}
        {columns.includes(column) && own('revert', [column])}
      </>
    ),
    reason({ reason, command, target, needsSync, needsRun }) {
      if (target) {
        const { isGlobal, package: owner, ...record } = target
        const subject = { tenant: isGlobal ? null : tenant, package: owner, record }
        return other('reseed', 'Reseed that row', subject, rowName(record))
      }
      if (tenant !== null && (reason === 'condition' || needsSync))
        return other('sync', 'Check the conditions…', { tenant, package: id }, rowName(row))
      if (needsRun)
        return (
          <CatchUp visit={visit} tenant={tenant}>
            Preview a run
          </CatchUp>
        )
      return command && ['deleted', 'uncertain', 'key_taken'].includes(reason) && own('reseed')
    },
  }
}
