/** One look at the server's clock. It was read at some moment between the two monotonic times. */
interface Reading {
  readonly serverTime: number
  readonly askedAt: number
  readonly answeredAt: number
}

const readingLastsMillis = 5_000

/** The least by which this machine's clock can be ahead (above 0) or behind. A slow answer is never taken for skew. */
const skewBy = ({ serverTime, askedAt, answeredAt }: Reading): number => {
  const ahead = Date.now() - serverTime - performance.now()
  return Math.max(0, ahead + askedAt) + Math.min(0, ahead + answeredAt)
}

/**
 * Gives a check that fails while this machine's clock is off from the server's. Leases and expiry are written with one
 * process's time and judged by another's. It looks at the machine's clock, not Effect's, so a `TestClock` passes.
 *
 * A jump of this clock shows at once against the monotonic one, with no query. Drift, or a jump of the server's, shows
 * in the next reading, which is taken in the background unless the clocks seem to differ.
 */
export const makeClockCheck = (readServerTime: () => Promise<number>, maxSkewMillis: number): (() => Promise<void>) => {
  let latest: Reading | undefined
  let next: Promise<Reading> | undefined

  const read = async (): Promise<Reading> => {
    const askedAt = performance.now()
    latest = { askedAt, serverTime: await readServerTime(), answeredAt: performance.now() }
    return latest
  }

  const reread = () =>
    (next ??= read().finally(() => {
      next = undefined
    }))

  return async () => {
    if (latest !== undefined && Math.abs(skewBy(latest)) <= maxSkewMillis) {
      if (performance.now() - latest.askedAt > readingLastsMillis) reread().catch(() => {})
      return
    }
    const skew = skewBy(await reread())
    if (Math.abs(skew) <= maxSkewMillis) return
    throw new Error(
      `this machine's clock is ${(Math.abs(skew) / 1000).toFixed(1)} seconds ${skew > 0 ? "ahead of" : "behind"} the ` +
        `database server's, and maxClockSkew is ${maxSkewMillis} ms. Leases and approvals would expire at the wrong ` +
        "time. Synchronize both clocks, as with NTP"
    )
  }
}
