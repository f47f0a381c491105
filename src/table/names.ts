/** What `invoice_line`, `invoiceLine` and `Invoice Line` have in common. */
export function looseName(name: string): string {
  return name
    .normalize()
    .replace(/[\s_-]/g, '')
    .toLowerCase()
}

/** The items that `wanted` names: the exact match alone, else all that differ from it only in case and in what stands between words. */
export function matchName<T>(wanted: string, items: readonly T[], nameOf: (item: T) => string): T[] {
  const exact = items.filter((item) => nameOf(item) === wanted)
  if (exact.length > 0) return exact
  const loose = looseName(wanted)
  return items.filter((item) => looseName(nameOf(item)) === loose)
}

/** `matchName` for items that may have a second name. One item's name and another's alias both match exactly. */
export function matchNameOrAlias<T>(
  wanted: string,
  items: readonly T[],
  namesOf: (item: T) => readonly (string | undefined)[],
): T[] {
  const named = items.flatMap((item) => namesOf(item).flatMap((name) => (name === undefined ? [] : { item, name })))
  return [...new Set(matchName(wanted, named, ({ name }) => name).map(({ item }) => item))]
}

/** The positions of the columns that `wanted` names, in the database's words or the settings'. */
export function matchColumn(wanted: string, columns: readonly { name: string; alias?: string }[]): number[] {
  return matchNameOrAlias(wanted, columns, ({ name, alias }) => [name, alias]).map((column) => columns.indexOf(column))
}
