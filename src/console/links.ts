export type Query = Record<string, string | readonly string[] | null | undefined>

/** The names and values of a query or a form. What is empty is left out. */
export function pairsOf(query: Query): [name: string, value: string][] {
  return Object.entries(query).flatMap(([name, given]) =>
    [given ?? []]
      .flat()
      .filter(Boolean)
      .map((value): [string, string] => [name, value]),
  )
}

/** The address of one of the console's pages, under the path where it is mounted. */
export function linkTo(base: string, path: string, query: Query = {}): string {
  const search = String(new URLSearchParams(pairsOf(query)))
  const whole = `${base}${path === '/' ? '' : path}` || '/'
  return search ? `${whole}?${search}` : whole
}
