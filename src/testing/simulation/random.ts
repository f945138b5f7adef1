export interface Dice {
  readonly below: (limit: number) => number
  readonly chance: (probability: number) => boolean
  readonly pick: <const A>(options: ReadonlyArray<A>) => A
}

/** From a source of numbers in [0, 1). */
export const diceOf = (next: () => number): Dice => {
  const below = (limit: number): number => Math.floor(next() * limit)
  return {
    below,
    chance: (probability) => next() < probability,
    pick: <A>(options: ReadonlyArray<A>) => options[below(options.length)] as A
  }
}

/** A 32-bit xorshift, with the seed mixed first so that neighbouring seeds share nothing. */
export const seeded = (seed: number): Dice => {
  let state = Math.imul(seed ^ 0x9e3779b9, 0x85ebca6b) || 1
  return diceOf(() => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (Math.imul(state, 0x2c1b3c6d) >>> 0) / 2 ** 32
  })
}
