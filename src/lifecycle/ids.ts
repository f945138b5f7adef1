import type { RunKey } from "../contract/Identity.js"
import type { Json } from "../contract/Json.js"
import { digest } from "./digest.js"
import type { Call } from "./State.js"

/** A checkpoint id names its run and place, and binds the tenant without showing it. It is no secret. */
export const checkpointIdOf = ({ tenantId, runId }: RunKey, sequence: number): string =>
  `cp.${Buffer.from(runId).toString("base64url")}.${sequence}.${digest(tenantId, runId, sequence).slice(0, 16)}`

/** Nothing, unless the id was made for this tenant. */
export const parseCheckpointId = (
  tenantId: string,
  checkpointId: string
): { readonly key: RunKey; readonly sequence: number } | undefined => {
  const [, encodedRunId = "", place] = checkpointId.split(".")
  const key = { tenantId, runId: Buffer.from(encodedRunId, "base64url").toString() }
  const sequence = Number(place)
  const storable = !key.runId.includes("\0")
  return storable && checkpointIdOf(key, sequence) === checkpointId ? { key, sequence } : undefined
}

/** Tells a run from every other, even from one of the same id in another store. */
export interface Identity {
  /** Of its first entry. */
  readonly hash: string
  /** How many of its calls have keys that come from their place alone. See `format.ts`. */
  readonly placeKeyedCalls: number
}

export const callIdAt = (place: number): string => `c${place}`

export const placeOf = (callId: string): number => Number(callId.slice(1))

/** Binds the tenant, the run and the subject, and differs each time that the same thing is asked again. */
export const pendingIdOf = ({ hash }: Identity, sequence: number, ...subject: ReadonlyArray<Json>): string =>
  digest(hash, sequence, ...subject)

/** It covers the tool and the input, since after a restore another call may come to have this one's place. */
export const idempotencyKeyOf = (
  { hash, placeKeyedCalls }: Identity,
  { callId, tool, input, idempotencyKey }: Call
): string =>
  idempotencyKey ?? (placeOf(callId) <= placeKeyedCalls ? digest(hash, callId) : digest(hash, callId, tool, input))
