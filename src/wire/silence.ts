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

/**
 * A translator sees every byte of a response, and the model around it only deltas, so the translator takes over the
 * watch. A call is known by its signal. Its function ends the model's watch, and gives the model's limit if it has one.
 */
export const watchHandovers: WeakMap<AbortSignal, () => number | undefined> = new WeakMap()
