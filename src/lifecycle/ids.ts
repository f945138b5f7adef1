import { createHash } from "node:crypto"
import type { RunKey } from "../contract/Identity.js"
import { canonicalJson, type Json } from "../contract/Json.js"

/** 128 bits that bind every part. */
export const digest = (...parts: ReadonlyArray<Json>): string =>
  createHash("sha256").update(canonicalJson(parts)).digest("hex").slice(0, 32)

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
