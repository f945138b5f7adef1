import { randomBytes } from "node:crypto"
import * as Schema from "effect/Schema"
import { RunKey } from "../contract/Identity.js"
import { digest } from "../lifecycle/digest.js"

// A token names its run, so that it alone finds its call. Its last part is the secret.

const MAX_LENGTH = 4_096

const encoded = (id: string): string => Buffer.from(id).toString("base64url")

export const newToken = ({ tenantId, runId }: RunKey): string =>
  `cb.${encoded(tenantId)}.${encoded(runId)}.${randomBytes(32).toString("base64url")}`

export const hashOf = (token: string): string => digest("callback", token)

export const runNamedBy = (token: string): RunKey | undefined => {
  if (token.length > MAX_LENGTH) return undefined
  const [, tenantId, runId] = token.split(".").map((part) => Buffer.from(part, "base64url").toString())
  const key = { tenantId, runId }
  return Schema.is(RunKey)(key) ? key : undefined
}

export const withoutToken = (text: string, token: string): string =>
  text.replaceAll(token, "[token]").replaceAll(token.slice(token.lastIndexOf(".") + 1), "[token]")
