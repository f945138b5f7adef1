import { createHash } from "node:crypto"
import type { RunKey } from "../contract/Identity.js"

/** What is kept of a deleted run. An id can name a person, so it is not kept itself. */
export const idDigest = ({ tenantId, runId }: RunKey): string =>
  createHash("sha256").update(`${tenantId}\n${runId}`).digest("hex").slice(0, 32)
