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
