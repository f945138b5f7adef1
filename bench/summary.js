/** The median and the quartiles. */
export const summary = (samples) => {
  const sorted = samples.toSorted((a, b) => a - b)
  const at = (fraction) => sorted[Math.round(fraction * (sorted.length - 1))]
  return { median: at(0.5), low: at(0.25), high: at(0.75), rounds: sorted.length }
}
