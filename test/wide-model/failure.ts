/** A promise that was broken. `check` names it, so that shrinking can hold on to one fault. */
export class Broken extends Error {
  constructor(
    readonly check,
    detail,
  ) {
    super(detail)
  }
}

/** `detail` is a function, since nearly every check passes. */
export function ensure(holds, check, detail) {
  if (!holds) throw new Broken(check, detail())
}

export const show = (value) => JSON.stringify(value)
