import { sum } from "./Run.js"

/**
 * The chance that k trials of a case all pass, averaged over the cases: C(passes, k) / C(trials, k) for each.
 * `trials` is one array of booleans per case. Throws a RangeError if a case has fewer than k trials.
 */
export const passHatK = (trials: ReadonlyArray<ReadonlyArray<boolean>>, k: number): number => {
  if (!Number.isInteger(k) || k < 1) throw new RangeError(`k must be a whole number from 1, and is ${k}`)
  if (trials.length === 0) throw new RangeError("pass^k needs at least one case")
  const chances = trials.map((results, index) => {
    const { length } = results
    if (length < k) throw new RangeError(`pass^${k} needs ${k} trials of each case, and case ${index} has ${length}`)
    const passes = results.filter(Boolean).length
    let chance = 1
    for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, passes - drawn) / (length - drawn)
    return chance
  })
  return sum(chances) / trials.length
}

const Z_95 = 1.959963984540054

/** The 95% Wilson score interval. */
export const wilson = (rate: number, samples: number): { readonly low: number; readonly high: number } => {
  const weight = Z_95 ** 2 / samples
  const centre = (rate + weight / 2) / (1 + weight)
  const margin = Math.sqrt(weight * rate * (1 - rate) + weight ** 2 / 4) / (1 + weight)
  return { low: rate === 0 ? 0 : centre - margin, high: rate === 1 ? 1 : centre + margin }
}

/** By nearest rank, so it is always a value that was seen. */
export const percentile = (sorted: ReadonlyArray<number>, percent: number): number =>
  sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? 0

/** The exact two-sided sign test: how often a fair coin splits at least this unevenly. */
export const signTest = (wins: number, losses: number): number => {
  const tosses = wins + losses
  // In logarithms, since 2 to the power of a thousand cases is out of range.
  let logChance = -tosses * Math.LN2
  let tail = 0
  for (let heads = 0; heads <= Math.min(wins, losses); heads++) {
    tail += Math.exp(logChance)
    logChance += Math.log((tosses - heads) / (heads + 1))
  }
  return Math.min(1, 2 * tail)
}
