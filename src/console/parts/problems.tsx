import type { JSX } from 'hono/jsx/jsx-runtime'
import type { Hazard } from '../../errors/hazard.js'
import { formatProblem, type Problem } from '../../errors/problem.js'
import { count, figure } from '../../errors/wording.js'
import type { SiteFailure } from '../../fleet/sites/members.js'
import { failuresInWords } from '../../fleet/sites/wording.js'
import { inConsoleWords } from '../hints.js'
import { type Frame, tenantLink } from '../visit.js'
import { Notice } from './basics.js'

const PROBLEMS_SHOWN = 50
const NEW_HAZARDS = 'It has hazards that the preview did not show. Preview it again.'

/** A message, with what it has between backticks as code. */
export function Words({ text }: { text: string }): JSX.Element {
  const parts = inConsoleWords(text).split(/`([^`\n]+)`/)
  return <>{parts.map((part, at) => (at % 2 === 1 ? <code>{part}</code> : part))}</>
}

interface ProblemsProps {
  problems: readonly (Problem | Hazard)[]
  /** How many there are, where not all are given. */
  total?: number
  /** With it, each tenant is a link. */
  visit?: Frame
}

export function Problems({ problems, total = problems.length, visit }: ProblemsProps): JSX.Element {
  const shown = problems.slice(0, PROBLEMS_SHOWN)
  const who = (tenant: string): JSX.Element | string =>
    visit && visit.level !== 'fleet' ? <a href={tenantLink(visit, undefined, tenant)}>{tenant}</a> : tenant
  return (
    <ul class="problems">
      {shown.map((problem) => (
        <li>
          {'tenant' in problem && problem.tenant && <b>{who(problem.tenant)}: </b>}
          {inConsoleWords('code' in problem ? formatProblem({ ...problem, hint: undefined }) : problem.message)}
          {problem.hint && (
            <small>
              <Words text={problem.hint} />
            </small>
          )}
        </li>
      ))}
      {total > shown.length && <li>…and {figure(total - shown.length)} more</li>}
    </ul>
  )
}

export type AnyFailure = SiteFailure | { tenant: string; error: Problem }

/** Who failed, and why. `total` counts tenants. */
export function Failures(props: { visit: Frame; failures: readonly AnyFailure[]; total?: number }): JSX.Element {
  const { visit, failures, total } = props
  const sites = failures.filter((failure) => 'site' in failure)
  if (sites.length > 0)
    return <Problems problems={failuresInWords(sites).map(({ who, error }) => ({ ...error, tenant: who }))} />
  const tenants = failures.filter((failure) => 'tenant' in failure)
  return <Problems visit={visit} problems={tenants.map(({ tenant, error }) => ({ ...error, tenant }))} total={total} />
}

export function UnreadSites({ visit, failures }: { visit: Frame; failures: readonly SiteFailure[] }): JSX.Element {
  const title = `${count(failures.length, 'site')} could not be read`
  return (
    <>
      {failures.length > 0 && (
        <Notice tone="bad" title={title}>
          <Failures visit={visit} failures={failures} />
        </Notice>
      )}
    </>
  )
}

export function BlindSpots({ problems }: { problems: readonly Problem[] }): JSX.Element {
  return (
    <>
      {problems.length > 0 && (
        <Notice tone="bad" title="Not all that is shipped could be looked at">
          <Problems problems={problems} />
        </Notice>
      )}
    </>
  )
}

export function Failure({ error }: { error: Problem & { problems: readonly Problem[] } }): JSX.Element {
  const { code, message, problems } = error
  const isListed = problems[0]?.message !== message
  const heading = code === 'CONFIRMATION_REQUIRED' ? NEW_HAZARDS : (message.split('\n')[0] as string)
  return (
    <Notice tone="bad" title={<Words text={isListed ? heading : message} />}>
      {isListed && <Problems problems={problems} />}
      <small>{code}</small>
    </Notice>
  )
}
