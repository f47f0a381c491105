const [BOOL, NAME, INT8, INT2, INT4, TEXT, VARCHAR] = [16, 19, 20, 21, 23, 25, 1043]

/** By type, how Seedkeep reads a result, whatever parsers the app has given its driver. It casts other types to text. */
export const PARSERS: Record<number, (text: string) => unknown> = {
  [BOOL]: (text) => text === 't',
  [INT2]: Number,
  [INT4]: Number,
  [INT8]: String,
  [NAME]: String,
  [TEXT]: String,
  [VARCHAR]: String,
}

/** Whether the server can read a parameter from its plain spelling. Seedkeep's own all are; an app's may be a list or a date. */
export function isScalar(param: unknown): boolean {
  return param === null || (typeof param !== 'object' && param !== undefined)
}
