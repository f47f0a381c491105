export type Query = Record<string, string | null | undefined>

/** The address of one of the console's pages, under the path where it is mounted. */
export function linkTo(base: string, path: string, query: Query = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]))),
  )
  const whole = `${base}${path === '/' ? '' : path}` || '/'
  return search ? `${whole}?${search}` : whole
}
