import * as Duration from "effect/Duration"
import type { ModelError } from "../contract/ModelError.js"
import { modelError } from "./errors.js"

export const DEFAULT_IDLE_MILLIS = 5 * 60_000

export const idleMillisOf = (timeout: Duration.DurationInput): number => {
  const millis = Duration.toMillis(timeout)
  if (millis <= 0) throw new RangeError("streamIdleTimeout must be longer than zero")
  return millis
}

export const fellSilent = (millis: number): ModelError =>
  modelError("timeout", `The server sent nothing for ${millis} ms, which is the streamIdleTimeout`)
