import type { Place, Problem } from '../../errors/problem.js'
import { quoted } from '../../errors/wording.js'
import { isJsonObject, type Json, type JsonObject } from '../../table/json.js'
import { itemsIn } from '../bodies.js'
import type { DeclaredObject, Definition, Field } from '../definition.js'

/** What is not honoured, and the way out. */
type Finding = [message: string, hint?: string]

interface Context {
  /** The artifact has records for the object. */
  isSeeded: boolean
  /** ObjectStack built the artifact, so a spelling that both know has ObjectStack's meaning. */
  isBuilt: boolean
}

/** ObjectStack requires a manifest to have a `type`, and Seedkeep has no use for one. */
export function isBuiltByObjectStack({ body }: Definition): boolean {
  return member(body.manifest, 'type') !== undefined
}

/** Advice on the settings of packages, objects and fields that would shape the stored data in ObjectStack, and don't here. */
export function ignoredSettings(definition: Definition, all: readonly Definition[]): Problem[] {
  const advise = (place: Place, findings: (Finding | false)[]): Problem[] =>
    findings.flatMap((found) => (found ? { code: 'SETTING_IGNORED', ...place, message: found[0], hint: found[1] } : []))
  const objects = [...definition.objects.values(), ...definition.extensions.values()].filter(
    ({ external }) => !external,
  )
  return [
    ...advise(definition.place, ofPackage(definition.body)),
    ...objects.flatMap((object) => {
      const isSeeded = all.some(({ datasets }) => datasets.some((dataset) => dataset.object === object.name))
      const context = { isSeeded, isBuilt: isBuiltByObjectStack(definition) }
      const extensions = itemsIn(definition.body, 'objectExtensions').filter(
        (extension) => member(extension, 'extend') === object.name,
      )
      return [
        ...advise(object.place, [...ofObject(object), ...ofParts([object.settings, ...extensions], object, context)]),
        ...[...object.fields.values()].flatMap((field) =>
          advise({ ...object.place, field: field.name }, ofField(field, context)),
        ),
      ]
    }),
  ]
}

function ofPackage(body: JsonObject): (Finding | false)[] {
  const routes = itemsIn(body, 'datasourceMapping').map((rule) => member(rule, 'datasource'))
  return [
    isElsewhere(member(body.manifest, 'defaultDatasource')) && [
      'defaultDatasource is not honoured: every table is in this database',
    ],
    routes.some(isElsewhere) && ['datasourceMapping is not honoured: every table is in this database'],
  ]
}

function ofObject({ settings, global, tenantField }: DeclaredObject): (Finding | false)[] {
  const { datasource, systemFields, managedBy, ownership, lifecycle, tenancy } = settings
  const hasNoTenant = systemFields === false || member(systemFields, 'tenant') === false
  const perTenant = (setting: string): Finding => [
    `${setting} is not honoured: the table has organization_id, and each tenant gets its own rows`,
    'For rows that all tenants share, declare a new object with tenancy: { enabled: false }.',
  ]
  const wanted = member(tenancy, 'tenantField')
  const expiry = ['retention', 'ttl', 'storage', 'archive'].find((name) => member(lifecycle, name) !== undefined)
  return [
    isElsewhere(datasource) && ['datasource is not honoured: the table is in this database'],
    !global && hasNoTenant && perTenant('systemFields'),
    !global && managedBy === 'better-auth' && perTenant('managedBy'),
    (ownership ?? 'user') !== 'user' && [
      'ownership is not honoured: the table has owner_id, and its rows get an owner',
    ],
    expiry !== undefined && [`lifecycle.${expiry} is not honoured: no row expires or is moved`],
    !global &&
      !tenantField &&
      typeof wanted === 'string' &&
      wanted !== 'organization_id' && [
        `tenancy.tenantField is not honoured: ${quoted(wanted)} is no text field of the object's own`,
      ],
  ]
}

/** `parts` are an object's declaration and the package's extensions of it, in the order in which they are folded. */
function ofParts(parts: Json[], { global }: DeclaredObject, { isSeeded, isBuilt }: Context): (Finding | false)[] {
  const listed = (name: string): Json[] => parts.filter(isJsonObject).flatMap((part) => itemsIn(part, name))
  const priorities = new Map<string, number[]>()
  for (const part of parts.slice(1))
    for (const field of Object.keys(member(part, 'fields') ?? {}))
      priorities.set(field, [...(priorities.get(field) ?? []), Number(member(part, 'priority') ?? 200)])
  const [overruled] = [...priorities].find(([, all]) => all.some((one) => one > (all.at(-1) as number))) ?? []
  return [
    isSeeded && listed('validations').length > 0 && ['validations are not run on the records'],
    isBuilt &&
      !global &&
      listed('indexes').some((index) => member(index, 'unique') === true) && [
        'an index with unique: true holds per tenant here, and across tenants in ObjectStack',
        "Write unique: 'organization' or unique: 'global'.",
      ],
    overruled !== undefined && [
      `priority is not honoured: the last extension in the list gives the field ${quoted(overruled)}`,
      'List the extensions by rising priority.',
    ],
  ]
}

function ofField({ settings, type }: Field, { isSeeded }: Context): (Finding | false)[] {
  const { storage, deleteBehavior, summaryOperations, requiredWhen, referenceVia } = settings
  return [
    member(storage, 'notNull') === true && ['storage.notNull is not honoured: the column takes null'],
    type !== 'text' && referenceVia !== undefined && ['referenceVia is honoured only on a text field'],
    isSeeded &&
      deleteBehavior === 'cascade' && [
        "deleteBehavior: 'cascade' is not honoured: a row is never deleted because its target is",
      ],
    isSeeded && summaryOperations !== undefined && ['summaryOperations is not honoured: the field has no column'],
    isSeeded && requiredWhen !== undefined && ['requiredWhen is not checked on the records'],
  ]
}

function isElsewhere(datasource: Json | undefined): boolean {
  return typeof datasource === 'string' && datasource !== 'default'
}

function member(item: Json | undefined, name: string): Json | undefined {
  return isJsonObject(item) ? item[name] : undefined
}
