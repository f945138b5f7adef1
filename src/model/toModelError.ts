import * as Schema from "effect/Schema"
import { ModelError, ModelFailure, toModelFailure } from "../contract/ModelError.js"

const MAX_MESSAGE_LENGTH = 2_000

const secrets = [
  /(?<=\b(?:bearer|basic) )[\w.~+/=-]{8,}/gi,
  /(?<=(?:key|token|secret|password|authorization)["']? ?[=:] ?["']?)[^\s"'&,]+/gi,
  /(?<=:\/\/)[^\s/@]+(?=@)/g,
  /\b(?:sk-|xai-|gsk_|pplx-|hf_|AIza|org-)[\w*.-]+/g,
  /\b(?=[a-z]*\d)[a-z\d]{32,}\b/gi
]

const withoutSecrets = (text: string): string =>
  secrets.reduce((rest, secret) => rest.replace(secret, "[redacted]"), text.slice(0, MAX_MESSAGE_LENGTH))

const isModelFailure = Schema.is(ModelFailure)

const describe = (thrown: unknown): string => {
  if (thrown instanceof Error) return thrown.message || thrown.name
  return typeof thrown === "string" ? thrown : "The adapter threw something that is not an Error"
}

/** Whatever an adapter threw, with its cause dropped and anything that looks like a key masked. */
export const toModelError = (thrown: unknown): ModelError =>
  isModelFailure(thrown)
    ? new ModelError({ ...toModelFailure(thrown), message: withoutSecrets(thrown.message) })
    : new ModelError({ reason: "unknown", message: withoutSecrets(describe(thrown)), retryable: false })
