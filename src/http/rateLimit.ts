import { createHash } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { RateLimited } from "./errors.js"
import { addRetryAfter } from "./headers.js"

const MINUTE = 60_000

interface Bucket {
  readonly left: number
  readonly at: number
}

/** Counts a request against its credential. Each has a bucket of `limit` requests, which fills in a minute. */
export const makeRateLimit = (limit: number): ((token: string) => Effect.Effect<void, RateLimited>) => {
  // A bucket that was left alone for a minute is full, so the older generation can be dropped whole.
  let [recent, older] = [new Map<string, Bucket>(), new Map<string, Bucket>()]
  let turnedAt = 0
  return (token) =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      if (Math.abs(now - turnedAt) >= MINUTE) [recent, older, turnedAt] = [new Map(), recent, now]
      const key = createHash("sha256").update(token).digest("base64")
      const bucket = recent.get(key) ?? older.get(key) ?? { left: limit, at: now }
      const left = Math.min(limit, bucket.left + (Math.max(0, now - bucket.at) * limit) / MINUTE)
      recent.set(key, { left: left >= 1 ? left - 1 : left, at: now })
      if (left >= 1) return Effect.void
      const seconds = Math.ceil(((1 - left) * 60) / limit)
      const message = `This credential has sent more than ${limit} requests a minute. Try again in ${seconds} s`
      return Effect.zipRight(addRetryAfter(seconds), new RateLimited({ limit, message }))
    })
}
