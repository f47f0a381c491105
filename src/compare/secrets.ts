import type { Definition } from '../package/definition.js'
import { SECRET_TYPES } from '../package/field-types.js'
import { looseName } from '../table/names.js'
import type { RenamedField } from './fields.js'

/** A column whose values are never compared or shown. */
export interface Secret {
  object: string
  column: string
}

/** The part of the `tables` setting that names secrets. */
export type SecretSettings = Readonly<
  Record<
    string,
    { secret?: readonly string[]; table?: string; columns?: Readonly<Record<string, { column?: string }>> }
  >
>

/** Under the settings' names and the database's, since a package may use either. */
export function secretsInSettings(tables: SecretSettings = {}): Secret[] {
  return Object.entries(tables).flatMap(([name, { secret = [], table = name, columns = {} }]) => {
    const pairs = Object.entries(columns).map(([alias, { column = alias }]) => [alias, column])
    const others = pairs.filter((pair) => pair.some((one) => secret.map(looseName).includes(looseName(one))))
    return [name, table].flatMap((object) => [...secret, ...others.flat()].map((column) => ({ object, column })))
  })
}

export function declaredSecrets({ objects, extensions }: Definition): Secret[] {
  return [...objects.values(), ...extensions.values()].flatMap(({ name: object, fields }) =>
    [...fields.values()]
      .filter(({ type }) => SECRET_TYPES.includes(type))
      .map(({ name }) => ({ object, column: name })),
  )
}

/**
 * Tells the secret columns of a table that goes by any of `names`. A secret stays one under the name that it had
 * before a rename, and under the one that it gets.
 */
export function secretTest(
  secrets: readonly Secret[],
  names: readonly string[],
  renames: readonly RenamedField[],
): (column: string) => boolean {
  const isOwn = ({ object }: { object: string }): boolean => names.some((name) => mayBeOneTable(name, object))
  const columns = new Set(secrets.filter(isOwn).map(({ column }) => looseName(column)))
  const links = renames.filter(isOwn).map(({ from, to }) => [looseName(from), looseName(to)])
  // The loop also visits what it adds, and so follows a chain of renames.
  for (const column of columns)
    for (const link of links) if (link.includes(column)) for (const name of link) columns.add(name)
  return (column) => columns.has(looseName(column))
}

/** Without a database, `users` may be `public.users`. */
function mayBeOneTable(one: string, other: string): boolean {
  const [a, b] = [looseName(one), looseName(other)]
  return a === b || a.endsWith(`.${b}`) || b.endsWith(`.${a}`)
}
