/** Random choices that depend on the two numbers alone, so that any history can be played again by itself. */
export function randomOf(seed: number, history: number) {
  let state = Math.imul(seed, 0x85ebca6b) ^ Math.imul(history, 0xc2b2ae35)
  const fraction = () => {
    state = (state + 0x9e3779b9) | 0
    const stirred = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    const mixed = Math.imul(stirred ^ (stirred >>> 15), 0x735a2d97)
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32
  }
  const below = (limit) => Math.floor(fraction() * limit)
  return {
    below,
    between: (least, most) => least + below(most - least + 1),
    chance: (odds) => fraction() < odds,
    oneOf: (...items) => items[below(items.length)],
    /** One of the names in `{ name: weight }`. */
    weighted(weights: Record<string, number>) {
      let left = fraction() * Object.values(weights).reduce((sum, weight) => sum + weight)
      return Object.keys(weights).find((name) => {
        left -= weights[name]
        return left < 0
      })
    },
  }
}

/** Steps choose by number among whatever is there when they are played, so they stay valid as a history shrinks. */
export const pick = (items, number) => items[number % items.length]
